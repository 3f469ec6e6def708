"""CenterNet's output maps, with functions that draw heatmap targets and read values from maps.

Positions and sizes are (y, x) and (height, width), in units of the maps' cells. A cell's index
counts the cells in row-major order.
"""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops.structures import IntOrTensor, shape_of

STRIDE = 4  # The side of a cell, in pixels.
# The names of the three heads that every CenterNet has.
CENTERS = "object_center"
SIZES = "box/scale"
OFFSETS = "box/offset"
_PEAK_TOLERANCE = 1e-6  # A score this close to its window's maximum counts as a peak.


class CenterNetOutputs(NamedTuple):
    """The output maps of CenterNet's heads for a batch."""

    image_size: tf.Tensor  # int32 [2]: the padded images' height and width.
    true_sizes: tf.Tensor  # int32 [B, 2]: each image's height and width without its padding.
    features: list[tf.Tensor]  # The neck's feature maps.
    centers: tf.Tensor  # [B, h, w, C]: logits of "an object's centre is in this cell".
    sizes: tf.Tensor  # [B, h, w, 2]: the box's height and width.
    offsets: tf.Tensor  # [B, h, w, 2]: from the cell's top-left corner to the box's centre.
    others: Mapping[str, tf.Tensor]  # The mask and keypoint heads' maps [B, h, w, ...], by name.
    # With stacked hourglasses, the outputs of each hourglass before the last.
    earlier: tuple["CenterNetOutputs", ...] = ()

    @classmethod
    def of(
        cls,
        image_size: tf.Tensor,
        true_sizes: tf.Tensor,
        features: list[tf.Tensor],
        by_head: Mapping[str, list[tf.Tensor]],
    ) -> "CenterNetOutputs":
        """Builds the outputs from `by_head`, which maps each head's name to its predictions.

        A head has one prediction for each of the neck's feature maps. The predictions on the last
        feature map become the main outputs. Stacked hourglasses have more feature maps, whose
        predictions go into the field `earlier`.
        """
        stacks = []
        for maps in zip(*by_head.values(), strict=True):
            others = dict(zip(by_head, maps, strict=True))
            centers = others.pop(CENTERS)
            sizes = others.pop(SIZES)
            offsets = others.pop(OFFSETS)
            stacks.append(cls(image_size, true_sizes, features, centers, sizes, offsets, others))
        return stacks[-1]._replace(earlier=tuple(stacks[:-1]))

    @property
    def by_head(self) -> dict[str, tf.Tensor]:
        """Every head's output map, keyed by the head's name."""
        return {CENTERS: self.centers, SIZES: self.sizes, OFFSETS: self.offsets, **self.others}

    @property
    def inside(self) -> tf.Tensor:
        """A bool mask [B, h, w, 1] that is false for cells that lie wholly in the padding."""
        _, height, width, _ = shape_of(self.centers)
        sizes_in_cells = (self.true_sizes + STRIDE - 1) // STRIDE
        rows = tf.sequence_mask(sizes_in_cells[:, 0], height)
        columns = tf.sequence_mask(sizes_in_cells[:, 1], width)
        return (rows[:, :, tf.newaxis] & columns[:, tf.newaxis])[..., tf.newaxis]


def peaks_of(logits: tf.Tensor, window: int) -> tf.Tensor:
    """Converts heatmap logits [B, h, w, C] to scores, and zeroes all but the local maxima.

    A local maximum is the highest score in the `window` x `window` cells around it.
    """
    scores = tf.sigmoid(logits)
    is_peak = tf.nn.max_pool2d(scores, window, 1, "SAME") - scores < _PEAK_TOLERANCE
    return tf.where(is_peak, scores, 0.0)


def corners(places: tf.Tensor, width: IntOrTensor) -> tf.Tensor:
    """Converts row-major cell indices to the cells' top-left corners (y, x), float32 [..., 2]."""
    return tf.cast(tf.stack([places // width, places % width], axis=-1), tf.float32)


def cell_indices(cells: tf.Tensor, maps: tf.Tensor) -> tf.Tensor:
    """Converts cell positions (y, x) [..., 2] to row-major cell indices, `y * w + x`.

    `maps` [B, h, w, channels] supplies the height and width. A position outside that grid gets the
    nearest cell's index. This is the inverse of `corners`.
    """
    _, height, width, _ = shape_of(maps)
    clipped = tf.clip_by_value(tf.cast(cells, tf.int32), 0, tf.stack([height, width]) - 1)
    return clipped[..., 0] * width + clipped[..., 1]


def read(maps: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Gathers the values [B, M, V] of maps [B, h, w, V] at row-major cell indices [B, M]."""
    batch, _, _, num_values = shape_of(maps)
    return tf.gather(tf.reshape(maps, [batch, -1, num_values]), places, batch_dims=1)


def sigmas_of(sizes: tf.Tensor, min_overlap: float) -> tf.Tensor:
    """Returns the standard deviation of each object's heatmap Gaussian, from box sizes [..., 2].

    The formula is CornerNet's radius (Law and Deng 2018) for a minimum IoU of `min_overlap`,
    because the published weights were trained with that formula.
    """
    linear_term = min_overlap * tf.reduce_sum(sizes, axis=-1)
    area = tf.reduce_prod(sizes, axis=-1)
    discriminant = tf.square(linear_term) + 4 * min_overlap * (1 - min_overlap) * area
    radii = tf.sqrt(discriminant) - linear_term
    return (2 * tf.floor(tf.nn.relu(radii)) + 1) / 6


def gaussians(cells: tf.Tensor, sigmas: tf.Tensor, peaks: tf.Tensor, maps: tf.Tensor) -> tf.Tensor:
    """Draws a 2D Gaussian for each position, each on a map of its own. Returns [..., h, w].

    Args:
        cells: [..., 2]: the Gaussians' centres (y, x).
        sigmas: [...]: the standard deviations.
        peaks: [...]: the values at the centres.
        maps: [B, h, w, V]. Only the height and width are used.
    """

    def gaussian_1d(length: IntOrTensor, axis: int) -> tf.Tensor:
        distances = tf.range(length, dtype=tf.float32) - cells[..., axis, tf.newaxis]
        return tf.exp(-tf.square(distances / sigmas[..., tf.newaxis]) / 2)

    _, height, width, _ = shape_of(maps)
    rows = gaussian_1d(height, 0) * peaks[..., tf.newaxis]
    return rows[..., tf.newaxis] * gaussian_1d(width, 1)[..., tf.newaxis, :]


def highest_by_class(planes: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """Merges per-object maps into per-class maps [B, h, w, C] by the element-wise maximum.

    Args:
        planes: [B, N, h, w]: each object's Gaussian or mask.
        classes: [B, N, C]: each object's one-hot class. A class without objects gets zeros.
    """
    batch, _, height, width = shape_of(planes)
    num_classes = classes.shape[2]
    segment_ids = tf.range(batch)[:, tf.newaxis] * num_classes + tf.argmax(classes, 2, tf.int32)
    maxima = tf.nn.relu(tf.math.unsorted_segment_max(planes, segment_ids, batch * num_classes))
    return tf.transpose(tf.reshape(maxima, [batch, num_classes, height, width]), [0, 2, 3, 1])

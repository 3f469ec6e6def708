"""The maps that CenterNet predicts, and how values are drawn into them and read from them.

Positions and sizes are in cells of the maps, y first.
"""

from collections.abc import Mapping
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops.structures import IntOrTensor, shape_of

STRIDE = 4
CENTERS, SIZES, OFFSETS = "object_center", "box/scale", "box/offset"
_SAME_HEIGHT = 1e-6


class CenterNetOutputs(NamedTuple):
    """What CenterNet predicts for a batch."""

    image_size: tf.Tensor  # int32 [2]: the padded images' height and width.
    true_sizes: tf.Tensor
    features: list[tf.Tensor]
    centers: tf.Tensor  # [B, h, w, C]: logits of "an object's centre is in this cell".
    sizes: tf.Tensor  # [B, h, w, 2].
    offsets: tf.Tensor  # [B, h, w, 2]: from the cell's corner to the centre.
    others: Mapping[str, tf.Tensor]  # [B, h, w, ...] by head, for masks and keypoints.
    earlier: tuple["CenterNetOutputs", ...] = ()  # Of the hourglasses before the last.

    @classmethod
    def of(
        cls,
        image_size: tf.Tensor,
        true_sizes: tf.Tensor,
        features: list[tf.Tensor],
        by_head: Mapping[str, list[tf.Tensor]],
    ) -> "CenterNetOutputs":
        """Takes each head's maps, one for each hourglass."""
        stacks = []
        for maps in zip(*by_head.values(), strict=True):
            others = dict(zip(by_head, maps, strict=True))
            centers, sizes, offsets = (others.pop(name) for name in (CENTERS, SIZES, OFFSETS))
            stacks.append(cls(image_size, true_sizes, features, centers, sizes, offsets, others))
        return stacks[-1]._replace(earlier=tuple(stacks[:-1]))

    @property
    def by_head(self) -> dict[str, tf.Tensor]:
        return {CENTERS: self.centers, SIZES: self.sizes, OFFSETS: self.offsets, **self.others}

    @property
    def inside(self) -> tf.Tensor:
        """bool [B, h, w, 1]: the cells that are not only padding."""
        _, height, width, _ = shape_of(self.centers)
        ends = (self.true_sizes + STRIDE - 1) // STRIDE
        rows, columns = tf.sequence_mask(ends[:, 0], height), tf.sequence_mask(ends[:, 1], width)
        return (rows[:, :, tf.newaxis] & columns[:, tf.newaxis])[..., tf.newaxis]


def peaks_of(logits: tf.Tensor, window: int) -> tf.Tensor:
    """Returns the scores [B, h, w, C] that are the highest in their window, and 0 elsewhere."""
    heat = tf.sigmoid(logits)
    return tf.where(tf.nn.max_pool2d(heat, window, 1, "SAME") - heat < _SAME_HEIGHT, heat, 0.0)


def corners(places: tf.Tensor, width: IntOrTensor) -> tf.Tensor:
    """Returns float32 [..., 2] for cells that are numbered row by row."""
    return tf.cast(tf.stack([places // width, places % width], axis=-1), tf.float32)


def places_of(cells: tf.Tensor, maps: tf.Tensor) -> tf.Tensor:
    """Undoes `corners`. A cell outside the maps gets the nearest one's number."""
    _, height, width, _ = shape_of(maps)
    whole = tf.clip_by_value(tf.cast(cells, tf.int32), 0, tf.stack([height, width]) - 1)
    return whole[..., 0] * width + whole[..., 1]


def read(maps: tf.Tensor, places: tf.Tensor) -> tf.Tensor:
    """Takes maps [B, h, w, V] and cells' numbers [B, M]. Returns [B, M, V]."""
    batch, _, _, values = shape_of(maps)
    return tf.gather(tf.reshape(maps, [batch, -1, values]), places, batch_dims=1)


def sigmas_of(sizes: tf.Tensor, min_overlap: float) -> tf.Tensor:
    """From CornerNet's radius (Law and Deng 2018), as published weights were trained with it."""
    linear, area = min_overlap * tf.reduce_sum(sizes, axis=-1), tf.reduce_prod(sizes, axis=-1)
    radii = tf.sqrt(tf.square(linear) + 4 * min_overlap * (1 - min_overlap) * area) - linear
    return (2 * tf.floor(tf.nn.relu(radii)) + 1) / 6


def gaussians(cells: tf.Tensor, sigmas: tf.Tensor, peaks: tf.Tensor, maps: tf.Tensor) -> tf.Tensor:
    """Takes cells [..., 2], and each one's sigma and height. Returns [..., h, w], as the maps."""

    def along(length: IntOrTensor, axis: int) -> tf.Tensor:
        distances = tf.range(length, dtype=tf.float32) - cells[..., axis, tf.newaxis]
        return tf.exp(-tf.square(distances / sigmas[..., tf.newaxis]) / 2)

    _, height, width, _ = shape_of(maps)
    rows = along(height, 0) * peaks[..., tf.newaxis]
    return rows[..., tf.newaxis] * along(width, 1)[..., tf.newaxis, :]


def highest_by_class(planes: tf.Tensor, classes: tf.Tensor) -> tf.Tensor:
    """Takes each object's plane [B, N, h, w] and class [B, N, C]. Returns [B, h, w, C]."""
    (batch, _, height, width), count = shape_of(planes), classes.shape[2]
    groups = tf.range(batch)[:, tf.newaxis] * count + tf.argmax(classes, 2, tf.int32)
    highest = tf.nn.relu(tf.math.unsorted_segment_max(planes, groups, batch * count))
    return tf.transpose(tf.reshape(highest, [batch, count, height, width]), [0, 2, 3, 1])

"""CenterNet's targets and losses. Positions and sizes are in cells of the output map, y first."""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.losses import Loss
from object_detection._src.ops.structures import Labels, Losses, shape_of

STRIDE = 4


class CenterNetOutputs(NamedTuple):
    """The maps that CenterNet predicts for a batch."""

    image_size: tf.Tensor  # int32 [2]: the padded images' height and width.
    true_sizes: tf.Tensor
    features: tf.Tensor
    centers: tf.Tensor  # [B, h, w, C]: logits of "an object's centre is in this cell".
    sizes: tf.Tensor  # [B, h, w, 2].
    offsets: tf.Tensor  # [B, h, w, 2]: from the cell's corner to the centre.

    @property
    def inside(self) -> tf.Tensor:
        """bool [B, h, w, 1]: the cells that are not only padding."""
        _, height, width, _ = shape_of(self.centers)
        ends = (self.true_sizes + STRIDE - 1) // STRIDE
        rows, columns = tf.sequence_mask(ends[:, 0], height), tf.sequence_mask(ends[:, 1], width)
        return (rows[:, :, tf.newaxis] & columns[:, tf.newaxis])[..., tf.newaxis]


@dataclass(frozen=True)
class CenterNetLoss:
    """A loss on the heatmaps, and on the size and offset at each object's centre."""

    center_loss: Loss
    box_loss: Loss
    min_overlap: float
    weights: tuple[float, float, float]  # Of the centres', the sizes' and the offsets' loss.

    def __call__(self, outputs: CenterNetOutputs, labels: Labels) -> Losses:
        batch, height, width, _ = shape_of(outputs.centers)
        extent = tf.cast(tf.tile(outputs.image_size // STRIDE, [2]), tf.float32)
        centers, sizes = box_ops.to_centers(labels.boxes * extent)
        cells = tf.clip_by_value(tf.floor(centers), 0.0, tf.cast([height, width], tf.float32) - 1)
        weights = tf.where(labels.present, labels.weights, 0.0)

        heat = self._heatmaps(cells, sizes, labels.classes * weights[..., tf.newaxis], outputs)
        center_losses = tf.where(outputs.inside, self.center_loss(outputs.centers, heat), 0.0)
        positions = tf.cast(cells[..., 0], tf.int32) * width + tf.cast(cells[..., 1], tf.int32)

        def regression(maps: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
            found = tf.gather(tf.reshape(maps, [batch, -1, 2]), positions, batch_dims=1)
            return tf.reduce_sum(self.box_loss(found - targets, weights[..., tf.newaxis]), [1, 2])

        terms = {
            "Loss/object_center": tf.reduce_sum(center_losses, axis=[1, 2, 3]),
            "Loss/box/scale": regression(outputs.sizes, sizes),
            "Loss/box/offset": regression(outputs.offsets, centers - cells),
        }
        return Losses(
            {tag: factor * terms[tag] for tag, factor in zip(terms, self.weights, strict=True)},
            normalizer=tf.math.count_nonzero(weights, axis=1, dtype=tf.float32),
        )

    def _heatmaps(
        self, cells: tf.Tensor, sizes: tf.Tensor, peaks: tf.Tensor, outputs: CenterNetOutputs
    ) -> tf.Tensor:
        """Returns [B, h, w, C]: each class's highest Gaussian, given their peaks [B, N, C]."""
        batch, height, width, classes = shape_of(outputs.centers)
        sigmas = (2 * tf.floor(self._radii(sizes)) + 1)[..., tf.newaxis] / 6

        def gaussian(length: tf.Tensor, axis: int) -> tf.Tensor:
            distances = tf.range(length, dtype=tf.float32) - cells[..., axis, tf.newaxis]
            return tf.exp(-tf.square(distances / sigmas) / 2)

        rows = gaussian(height, 0) * tf.reduce_max(peaks, axis=2, keepdims=True)
        gaussians = rows[..., tf.newaxis] * gaussian(width, 1)[:, :, tf.newaxis]
        planes = tf.range(batch)[:, tf.newaxis] * classes + tf.argmax(peaks, 2, tf.int32)
        heat = tf.nn.relu(tf.math.unsorted_segment_max(gaussians, planes, batch * classes))
        return tf.transpose(tf.reshape(heat, [batch, classes, height, width]), [0, 2, 3, 1])

    def _radii(self, sizes: tf.Tensor) -> tf.Tensor:
        """CornerNet's radius (Law and Deng 2018), as published weights were trained with it."""
        overlap = self.min_overlap
        linear = overlap * tf.reduce_sum(sizes, axis=2)
        area = tf.reduce_prod(sizes, axis=2)
        return tf.nn.relu(tf.sqrt(tf.square(linear) + 4 * overlap * (1 - overlap) * area) - linear)

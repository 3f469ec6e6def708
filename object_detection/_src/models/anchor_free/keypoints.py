"""Keypoints as offsets from the cell that finds their object."""

import tensorflow as tf

from object_detection._src.models.anchor_free.loss import Assignment
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.structures import Labels, shape_of
from slim.conv import Conv
from slim.style import Style


class KeypointHead(tf.Module):
    """The layers that give each cell's keypoints, and the chance that each is in view."""

    def __init__(
        self,
        count: int,
        channels: int,
        style: Style,
        *,
        offset_weight: float,
        visibility_weight: float,
    ) -> None:
        super().__init__()
        self.count = count
        self.offset_weight, self.visibility_weight = offset_weight, visibility_weight
        self.offsets = Conv("KeypointHead/offsets", (channels, 2 * count), 3, style, bias=0.0)
        self.visibility = Conv("KeypointHead/visibility", (channels, count), 1, style, bias=0.0)

    def decode(self, encodings: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        """Takes [B, A, K * 2] and anchors [..., A, 4]. Returns y, x [B, A, K, 2] in their unit."""
        centers, sides = (tf.expand_dims(x, -2) for x in box_ops.to_centers(anchors))
        return centers + sides * tf.reshape(encodings, [*shape_of(encodings)[:2], self.count, 2])

    def loss(
        self,
        points: tf.Tensor,
        logits: tf.Tensor,
        image_size: tf.Tensor,
        assignment: Assignment,
        labels: Labels,
    ) -> tf.Tensor:
        """Takes every cell's points [B, A, K, 2] and logits [B, A, K]. Returns [B].

        As in OKS, a distance counts in proportion to its object's size.
        """
        pixels = tf.cast(image_size, tf.float32)
        sizes = tf.sqrt(tf.maximum(box_ops.area(labels.boxes) * tf.reduce_prod(pixels), 1.0))
        targets, sizes = map(assignment.of_cells, (labels.keypoints, sizes))
        is_missing = tf.math.is_nan(targets)
        errors = (points - tf.where(is_missing, 0.0, targets)) * pixels
        distances = tf.sqrt(tf.reduce_sum(tf.square(errors), -1) + 0.01) / sizes[..., tf.newaxis]
        in_view = tf.cast(~is_missing[..., 0], tf.float32)
        count = tf.reduce_sum(in_view, -1)
        offset = tf.math.divide_no_nan(tf.reduce_sum(distances * in_view, -1), count)
        # An object without any keypoint was most likely never given them.
        visibility = tf.reduce_mean(losses.sigmoid_cross_entropy(logits, in_view), -1) * tf.sign(
            count
        )
        each = self.offset_weight * offset + self.visibility_weight * visibility
        return tf.reduce_sum(each * assignment.cell_weights, axis=1)

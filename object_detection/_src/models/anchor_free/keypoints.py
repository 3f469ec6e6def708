"""Predicts an object's keypoints as offsets from the feature map cell that detects it."""

import tensorflow as tf

from object_detection._src.models.anchor_free.loss import Assignment
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.structures import Labels, shape_of
from slim.conv import Conv
from slim.style import Style


class KeypointHead(tf.Module):
    """The layers that predict K keypoints, each with a visibility logit, per feature map cell."""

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
        self.offset_weight = offset_weight
        self.visibility_weight = visibility_weight
        self.offsets = Conv("KeypointHead/offsets", (channels, 2 * count), 3, style, bias=0.0)
        self.visibility = Conv("KeypointHead/visibility", (channels, count), 1, style, bias=0.0)

    def decode(self, encodings: tf.Tensor, anchors: tf.Tensor) -> tf.Tensor:
        """Converts predicted keypoint offsets to positions.

        Args:
            encodings: [B, A, K * 2]: for each of A anchors, the (y, x) offsets of K keypoints from
                the anchor's centre, in units of the anchor's height and width.
            anchors: [..., A, 4]: ymin, xmin, ymax, xmax.

        Returns:
            [B, A, K, 2]: the keypoints' y and x, in the same unit as `anchors`.
        """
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
        """Returns each image's keypoint loss [B], a weighted sum of offset and visibility losses.

        As in COCO's object keypoint similarity (OKS), a keypoint's distance from its target is
        divided by the object's size.

        Args:
            points: [B, A, K, 2]: every cell's keypoints, y, x as fractions of the padded image.
            logits: [B, A, K]: every cell's visibility logits.
            image_size: int32 [2]: the padded images' height and width.
            assignment: The object that each cell is matched to.
            labels: The ground truth, with keypoints.
        """
        pixels = tf.cast(image_size, tf.float32)
        areas = box_ops.area(labels.boxes) * tf.reduce_prod(pixels)
        object_sizes = tf.sqrt(tf.maximum(areas, 1.0))
        targets = assignment.per_cell(labels.keypoints)
        sizes = assignment.per_cell(object_sizes)
        is_missing = tf.math.is_nan(targets)
        errors = (points - tf.where(is_missing, 0.0, targets)) * pixels
        distances = tf.sqrt(tf.reduce_sum(tf.square(errors), -1) + 0.01) / sizes[..., tf.newaxis]
        in_view = tf.cast(~is_missing[..., 0], tf.float32)
        num_in_view = tf.reduce_sum(in_view, -1)
        offset_loss = tf.math.divide_no_nan(tf.reduce_sum(distances * in_view, -1), num_in_view)
        visibility_loss = tf.reduce_mean(losses.sigmoid_cross_entropy(logits, in_view), -1)
        # An object with no visible keypoint probably has no keypoint labels, so it adds no loss.
        visibility_loss *= tf.sign(num_in_view)
        cell_losses = self.offset_weight * offset_loss + self.visibility_weight * visibility_loss
        return tf.reduce_sum(cell_losses * assignment.cell_weights, axis=1)

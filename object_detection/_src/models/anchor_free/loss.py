"""The loss of the anchor-free detector, in which predictions choose their own targets.

The assignment is the task-aligned one of Feng et al. 2021. A cell's class target is the quality of
its box (Li et al. 2020), so that NMS keeps the best placed box and not merely the surest.
"""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.box_coder import EdgeCoder
from object_detection._src.ops.structures import Labels, Losses

FIRST_BOX_STRIDES = 4.0  # The side of the box that an untrained cell predicts.
_OVERLAP_POWER = 3  # Half the paper's, which lets more cells learn in a short run.


class Assignment(NamedTuple):
    """Which cell learns which object."""

    rows: tf.Tensor  # int32 [B, A]: each cell's object.
    quality: tf.Tensor  # [B, A]: its target score, which is 0 for the background.
    counts: tf.Tensor  # [B, N]: each object's number of cells.


@dataclass(frozen=True)
class AlignedLoss:
    """GIoU and quality-weighted class losses, over a task-aligned assignment."""

    coder: EdgeCoder
    cells_per_object: int
    box_weight: float
    class_weight: float

    def __call__(
        self, codes: tf.Tensor, logits: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> Losses:
        """Takes codes [B, A, 4], logits [B, A, C], and each cell's first box [A, 4]."""
        boxes = self.coder.decode(codes, anchors)
        rows, quality, counts = self.assign(
            tf.stop_gradient(boxes), tf.stop_gradient(tf.sigmoid(logits)), anchors, labels
        )
        # Small objects have few cells, and a class may be outnumbered. Both would be drowned out.
        shares = self.cells_per_object / tf.maximum(counts, 1.0) * tf.sqrt(_rarity(labels.classes))
        true_boxes, classes, weights = (
            tf.gather(values, rows, batch_dims=1)
            for values in (labels.boxes, labels.classes, labels.weights * shares)
        )
        class_losses = losses.sigmoid(logits, classes * quality[..., tf.newaxis])
        class_losses = tf.reduce_sum(class_losses, axis=2) * tf.where(quality > 0, weights, 1.0)
        box_losses = (1 - box_ops.generalized_iou(boxes, true_boxes)) * quality * weights
        return Losses(
            terms={
                "Loss/localization_loss": self.box_weight * tf.reduce_sum(box_losses, axis=1),
                "Loss/classification_loss": self.class_weight * tf.reduce_sum(class_losses, axis=1),
            },
            normalizer=tf.reduce_sum(quality * weights, axis=1),
        )

    def assign(
        self, boxes: tf.Tensor, scores: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> Assignment:
        overlap = box_ops.iou(labels.boxes[:, :, tf.newaxis], boxes[:, tf.newaxis])
        overlap = tf.where(_within(anchors, labels), overlap, 0.0)
        class_scores = tf.matmul(labels.classes, scores, transpose_b=True)
        fit = tf.sqrt(class_scores) * overlap**_OVERLAP_POWER
        count = tf.minimum(self.cells_per_object, tf.shape(anchors)[0])
        chosen = (fit >= tf.math.top_k(fit, count).values[..., -1:]) & (fit > 0)
        # A cell that several objects chose goes to the one that it overlaps most.
        rows = tf.argmax(tf.where(chosen, overlap, 0.0), axis=1, output_type=tf.int32)
        chosen &= rows[:, tf.newaxis] == tf.range(tf.shape(fit)[1])[:, tf.newaxis]
        fit, overlap = tf.where(chosen, fit, 0.0), tf.where(chosen, overlap, 0.0)
        # An object's best cell aims at the best overlap so far, and the others in proportion.
        shares = tf.math.divide_no_nan(fit, tf.reduce_max(fit, axis=2, keepdims=True))
        quality = tf.reduce_max(shares * tf.reduce_max(overlap, axis=2, keepdims=True), axis=1)
        return Assignment(rows, quality, tf.math.count_nonzero(chosen, axis=2, dtype=tf.float32))


def _rarity(classes: tf.Tensor) -> tf.Tensor:
    """Returns [B, N]: how many times the image's commonest class outnumbers each object's."""
    counts = tf.reduce_sum(classes, axis=1, keepdims=True)
    return tf.reduce_max(counts, axis=2) / tf.maximum(tf.reduce_sum(classes * counts, axis=2), 1.0)


def _within(anchors: tf.Tensor, labels: Labels) -> tf.Tensor:
    """Returns bool [B, N, A]: the cells in each box. A tiny box reaches the nearest ones."""
    cells, first_sizes = box_ops.to_centers(anchors)
    centers, sizes = box_ops.to_centers(labels.boxes)
    reach = tf.maximum(sizes / 2, first_sizes[0] / FIRST_BOX_STRIDES)
    down, across = (
        tf.abs(cells[:, axis] - centers[..., axis, tf.newaxis]) < reach[..., axis, tf.newaxis]
        for axis in range(2)
    )
    return down & across & labels.present[..., tf.newaxis]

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

ANCHOR_SIZE_IN_STRIDES = 4.0  # The side of the box that an untrained cell predicts.
_IOU_EXPONENT = 3  # Half the paper's beta, which lets more cells learn in a short run.


class Assignment(NamedTuple):
    """Which cell learns which object."""

    matched_gt_indices: tf.Tensor  # int32 [B, A]: each cell's object.
    target_scores: tf.Tensor  # [B, A]: from 0, for the background, to 1.
    object_weights: tf.Tensor  # [B, N].

    def of_cells(self, values: tf.Tensor) -> tf.Tensor:
        """Takes the objects' values [B, N, ...]. Returns each cell's object's, [B, A, ...]."""
        return tf.gather(values, self.matched_gt_indices, batch_dims=1)

    @property
    def cell_weights(self) -> tf.Tensor:
        """[B, A]: how much each cell counts in learning where its object is."""
        return self.target_scores * self.of_cells(self.object_weights)

    def best_cells(self, count: int) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each object's best cells [B, N, count], and weights that stand for all of its."""
        objects = tf.range(tf.shape(self.object_weights)[1])[:, tf.newaxis]
        is_own = self.matched_gt_indices[:, tf.newaxis] == objects
        own = tf.where(is_own, self.cell_weights[:, tf.newaxis], 0.0)
        weights, cells = tf.math.top_k(own, tf.minimum(count, tf.shape(own)[2]))
        total, kept = (tf.reduce_sum(x, axis=2, keepdims=True) for x in (own, weights))
        return cells, weights * tf.math.divide_no_nan(total, kept)


@dataclass(frozen=True)
class TaskAlignedLoss:
    """GIoU and quality-weighted class losses, over a task-aligned assignment."""

    coder: EdgeCoder
    cells_per_object: int  # The paper's top k.
    box_weight: float
    class_weight: float

    def __call__(
        self, box_encodings: tf.Tensor, logits: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> Losses:
        """Takes box_encodings [B, A, 4], logits [B, A, C], and each cell's anchor [A, 4]."""
        return self.with_assignment(box_encodings, logits, anchors, labels)[0]

    def with_assignment(
        self, box_encodings: tf.Tensor, logits: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> tuple[Losses, Assignment]:
        boxes = self.coder.decode(box_encodings, anchors)
        assignment = self.assign(
            tf.stop_gradient(boxes), tf.stop_gradient(tf.sigmoid(logits)), anchors, labels
        )
        target_scores = assignment.target_scores
        true_boxes, classes, weights = map(
            assignment.of_cells, (labels.boxes, labels.classes, assignment.object_weights)
        )
        class_targets = classes * target_scores[..., tf.newaxis]
        class_losses = losses.class_losses(
            losses.sigmoid_cross_entropy, logits, class_targets, _ignored_classes(anchors, labels)
        )
        class_losses = tf.reduce_sum(class_losses, axis=2)
        class_losses *= tf.where(target_scores > 0, weights, 1.0)
        box_losses = (1 - box_ops.generalized_iou(boxes, true_boxes)) * target_scores * weights
        terms = {
            "Loss/localization_loss": self.box_weight * tf.reduce_sum(box_losses, axis=1),
            "Loss/classification_loss": self.class_weight * tf.reduce_sum(class_losses, axis=1),
        }
        return Losses(terms, normalizer=tf.reduce_sum(target_scores * weights, axis=1)), assignment

    def assign(
        self, boxes: tf.Tensor, scores: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> Assignment:
        """Gives each object the cells within it whose score and box agree with it best.

        Takes the predicted boxes [B, A, 4] and scores [B, A, C]. The work is on [B, N, A].
        """
        iou = box_ops.iou(labels.boxes[:, :, tf.newaxis], boxes[:, tf.newaxis])
        iou = tf.where(_centers_in_boxes(anchors, labels), iou, 0.0)
        class_scores = tf.matmul(labels.classes, scores, transpose_b=True)
        alignment = tf.sqrt(class_scores) * iou**_IOU_EXPONENT
        top_k = tf.minimum(self.cells_per_object, tf.shape(anchors)[0])
        kth_best = tf.math.top_k(alignment, top_k).values[..., -1:]
        is_positive = (alignment >= kth_best) & (alignment > 0)
        # A cell that several objects chose goes to the one that it overlaps most.
        matched = tf.argmax(tf.where(is_positive, iou, 0.0), axis=1, output_type=tf.int32)
        is_positive &= matched[:, tf.newaxis] == tf.range(tf.shape(iou)[1])[:, tf.newaxis]
        alignment, iou = tf.where(is_positive, alignment, 0.0), tf.where(is_positive, iou, 0.0)
        # An object's best cell aims at the best IoU so far, and the others in proportion.
        normalized_alignment = tf.math.divide_no_nan(
            alignment, tf.reduce_max(alignment, axis=2, keepdims=True)
        )
        best_iou = tf.reduce_max(iou, axis=2, keepdims=True)
        # Small objects have few cells, and a class may be outnumbered. Both would be drowned out.
        positives = tf.math.count_nonzero(is_positive, axis=2, dtype=tf.float32)
        balance = (
            self.cells_per_object / tf.maximum(positives, 1.0) * tf.sqrt(_rarity(labels.classes))
        )
        return Assignment(
            matched_gt_indices=matched,
            target_scores=tf.reduce_max(normalized_alignment * best_iou, axis=1),
            object_weights=labels.weights * balance,
        )


def _rarity(classes: tf.Tensor) -> tf.Tensor:
    """Returns [B, N]: how many times the image's commonest class outnumbers each object's."""
    counts = tf.reduce_sum(classes, axis=1, keepdims=True)
    return tf.reduce_max(counts, axis=2) / tf.maximum(tf.reduce_sum(classes * counts, axis=2), 1.0)


def _ignored_classes(anchors: tf.Tensor, labels: Labels) -> tf.Tensor | None:
    """Returns bool [B, A, C]. A tiny region reaches the nearest cells, as a tiny object does."""
    if labels.ignored is None:
        return None
    cells, anchor_sizes = box_ops.to_centers(anchors)
    regions = labels.ignored.enlarged_to(2 * anchor_sizes[0] / ANCHOR_SIZE_IN_STRIDES)
    # The last cells of a coarse level may lie past the image's edge.
    return regions.classes_at(tf.minimum(cells, 1.0))


def _centers_in_boxes(anchors: tf.Tensor, labels: Labels) -> tf.Tensor:
    """Returns bool [B, N, A]: the cells in each box. A tiny box reaches the nearest ones."""
    cells, anchor_sizes = box_ops.to_centers(anchors)
    centers, sizes = box_ops.to_centers(labels.boxes)
    reach = tf.maximum(sizes / 2, anchor_sizes[0] / ANCHOR_SIZE_IN_STRIDES)
    down, across = (
        tf.abs(cells[:, axis] - centers[..., axis, tf.newaxis]) < reach[..., axis, tf.newaxis]
        for axis in range(2)
    )
    return down & across & labels.present[..., tf.newaxis]

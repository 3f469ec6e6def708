"""The anchor-free detector's loss, including the matching of feature map cells to objects.

Each object is matched to the cells whose current predictions fit that object best. This is the
task-aligned assignment of Feng et al. 2021. A matched cell's class target is not 1, but a score
based on the IoU of the cell's predicted box (Li et al. 2020). NMS therefore keeps the best
localized box, and not merely the box with the most certain class.

Boxes are ymin, xmin, ymax, xmax, as fractions of the padded image. In tensor shapes, B is the
number of images, A of cells, N of objects and C of classes.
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
    """The result of matching feature map cells to ground-truth objects."""

    matched_gt_indices: tf.Tensor  # int32 [B, A]: the index of each cell's object.
    target_scores: tf.Tensor  # [B, A]: each cell's class target, from 0 (background) to 1.
    object_weights: tf.Tensor  # [B, N]: each object's weight in the loss.

    def per_cell(self, values: tf.Tensor) -> tf.Tensor:
        """Returns, for each feature map cell, the value of the object that it is matched to.

        `values` is [B, N, ...] for N objects, and the result is [B, A, ...] for A cells.
        """
        return tf.gather(values, self.matched_gt_indices, batch_dims=1)

    @property
    def cell_weights(self) -> tf.Tensor:
        """Each cell's weight [B, A] in the localization losses, which is 0 for the background."""
        return self.target_scores * self.per_cell(self.object_weights)

    def best_cells(self, count: int) -> tuple[tf.Tensor, tf.Tensor]:
        """Selects, for each object, the `count` matched cells with the highest loss weights.

        Returns:
            The cells' indices and their weights, both [B, N, count]. The selected cells' weights
            are scaled up, so that they sum to the total weight of all the cells that are matched to
            the object.
        """
        objects = tf.range(tf.shape(self.object_weights)[1])[:, tf.newaxis]
        is_matched = self.matched_gt_indices[:, tf.newaxis] == objects
        all_weights = tf.where(is_matched, self.cell_weights[:, tf.newaxis], 0.0)
        weights, cells = tf.math.top_k(all_weights, tf.minimum(count, tf.shape(all_weights)[2]))
        total_weight = tf.reduce_sum(all_weights, axis=2, keepdims=True)
        kept_weight = tf.reduce_sum(weights, axis=2, keepdims=True)
        return cells, weights * tf.math.divide_no_nan(total_weight, kept_weight)


@dataclass(frozen=True)
class TaskAlignedLoss:
    """The anchor-free detector's loss: GIoU for boxes, and sigmoid cross-entropy for classes.

    Feature map cells are matched to objects by task-aligned assignment (Feng et al. 2021), which
    ranks cells by both class score and IoU. The class targets are soft, and based on IoU.
    """

    coder: EdgeCoder
    cells_per_object: int  # The paper's top k.
    box_weight: float
    class_weight: float

    def __call__(
        self, box_encodings: tf.Tensor, logits: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> Losses:
        """Returns each image's box and class losses.

        Args:
            box_encodings: [B, A, 4]: the predicted boxes, before decoding.
            logits: [B, A, C]: the predicted class logits.
            anchors: [A, 4]: each cell's anchor.
            labels: The ground truth.
        """
        return self.with_assignment(box_encodings, logits, anchors, labels)[0]

    def with_assignment(
        self, box_encodings: tf.Tensor, logits: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> tuple[Losses, Assignment]:
        """Returns each image's box and class losses, and the matching of cells to objects."""
        boxes = self.coder.decode(box_encodings, anchors)
        assignment = self.assign(
            tf.stop_gradient(boxes), tf.stop_gradient(tf.sigmoid(logits)), anchors, labels
        )
        target_scores = assignment.target_scores
        true_boxes = assignment.per_cell(labels.boxes)
        classes = assignment.per_cell(labels.classes)
        weights = assignment.per_cell(assignment.object_weights)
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
        normalizer = tf.reduce_sum(target_scores * weights, axis=1)
        return Losses(terms, normalizer=normalizer), assignment

    def assign(
        self, boxes: tf.Tensor, scores: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> Assignment:
        """Matches each object to the feature map cells that currently predict it best.

        Only cells inside the object's box are considered. They are ranked by a product of powers of
        their class score and their predicted box's IoU with the object. The intermediate tensors
        are [B, N, A], with a value for each pair of object and cell.

        Args:
            boxes: [B, A, 4]: the predicted boxes.
            scores: [B, A, C]: the predicted class probabilities.
            anchors: [A, 4]: each cell's anchor.
            labels: The ground truth.
        """
        iou = box_ops.iou(labels.boxes[:, :, tf.newaxis], boxes[:, tf.newaxis])
        iou = tf.where(_centers_in_boxes(anchors, labels), iou, 0.0)
        class_scores = tf.matmul(labels.classes, scores, transpose_b=True)
        alignment = tf.sqrt(class_scores) * iou**_IOU_EXPONENT
        top_k = tf.minimum(self.cells_per_object, tf.shape(anchors)[0])
        kth_best = tf.math.top_k(alignment, top_k).values[..., -1:]
        is_positive = (alignment >= kth_best) & (alignment > 0)
        # A cell that is positive for several objects goes to the object with the highest IoU.
        matched = tf.argmax(tf.where(is_positive, iou, 0.0), axis=1, output_type=tf.int32)
        is_positive &= matched[:, tf.newaxis] == tf.range(tf.shape(iou)[1])[:, tf.newaxis]
        alignment = tf.where(is_positive, alignment, 0.0)
        iou = tf.where(is_positive, iou, 0.0)
        # The target of an object's best-aligned cell is the highest IoU among the object's cells.
        # The other cells' targets are lower, in proportion to their alignment.
        normalized_alignment = tf.math.divide_no_nan(
            alignment, tf.reduce_max(alignment, axis=2, keepdims=True)
        )
        best_iou = tf.reduce_max(iou, axis=2, keepdims=True)
        # Weight up small objects, which have few cells, and objects of a class that is rare in the
        # image. The other objects would otherwise dominate the loss.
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
    """Returns [B, N]: how rare each object's class is within its image. `classes` is one-hot.

    Rarity is the number of objects in the image's most common class, divided by the number of
    objects in this object's class. It is 1 for the most common class.
    """
    counts = tf.reduce_sum(classes, axis=1, keepdims=True)
    largest_count = tf.reduce_max(counts, axis=2)
    class_counts = tf.reduce_sum(classes * counts, axis=2)
    return largest_count / tf.maximum(class_counts, 1.0)


def _ignored_classes(anchors: tf.Tensor, labels: Labels) -> tf.Tensor | None:
    """Returns bool [B, A, C]: whether the loss ignores each class at each feature map cell.

    `labels.ignored` lists regions, such as crowd boxes, in which objects of some classes may be
    unlabelled. The loss ignores those classes at every cell inside such a region. A very small
    region is first enlarged, so that it covers the nearest cells. Returns None if the labels have
    no ignored regions.
    """
    if labels.ignored is None:
        return None
    cells, anchor_sizes = box_ops.to_centers(anchors)
    regions = labels.ignored.enlarged_to(2 * anchor_sizes[0] / ANCHOR_SIZE_IN_STRIDES)
    # The last cells of a coarse level may lie past the image's edge.
    return regions.classes_at(tf.minimum(cells, 1.0))


def _centers_in_boxes(anchors: tf.Tensor, labels: Labels) -> tf.Tensor:
    """Returns bool [B, N, A]: whether each of N object boxes contains each of A cells' centres.

    Each side of a box is first enlarged to at least twice the stride of the finest feature map,
    because a very small box could otherwise miss every cell's centre.
    """
    cells, anchor_sizes = box_ops.to_centers(anchors)
    centers, sizes = box_ops.to_centers(labels.boxes)
    half_sizes = tf.maximum(sizes / 2, anchor_sizes[0] / ANCHOR_SIZE_IN_STRIDES)

    def is_inside_along(axis: int) -> tf.Tensor:
        distances = tf.abs(cells[:, axis] - centers[..., axis, tf.newaxis])
        return distances < half_sizes[..., axis, tf.newaxis]

    return is_inside_along(0) & is_inside_along(1) & labels.present[..., tf.newaxis]

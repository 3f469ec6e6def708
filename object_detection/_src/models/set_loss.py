"""The loss of a set of predictions, in which each object is learnt by one query, or by a few.

A matched query's score aims at its box's IoU (Zhang et al. 2021), so that the best placed box ranks
first.
"""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.queries import to_center_boxes, to_corners, to_scores
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.assignment import UNMATCHED, match_one_to_one
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.ops.structures import AUXILIARY, Labels, Losses

CLASS_LOSS, BOX_LOSS = "Loss/classification_loss", "Loss/localization_loss"
_EARLIER_LAYERS_LOSS = f"{AUXILIARY}earlier_layers"
_BACKGROUND_WEIGHT = 0.1  # Under softmax, as in DETR.
_FOCAL_ALPHA = 0.25
_VARIFOCAL_ALPHA = 0.75
# In one-to-many matching: how much a query's score counts beside its GIoU, and the GIoU that any
# but an object's best query needs.
_SCORE_WEIGHT = 0.25
_MIN_GIOU = 0.5


class QueryTargets(NamedTuple):
    """What each query learns."""

    center_boxes: tf.Tensor  # [B, Q, 4]. Only a matched query's has a meaning.
    classes: tf.Tensor  # [B, Q, C]: one-hot, or zeros for the background.
    is_matched: tf.Tensor  # bool [B, Q].
    weights: tf.Tensor  # [B, Q]: its object's, or 0 for the background.
    ignored: IgnoredRegions | None
    background: tf.Tensor | float = 1.0  # The weight of a query that is not matched.

    @classmethod
    def of(cls, matches: tf.Tensor, labels: Labels) -> "QueryTargets":
        """Takes int32 [B, Q]: each query's object, or `UNMATCHED`."""
        boxes, classes, weights = (
            tf.gather(values, tf.maximum(matches, 0), batch_dims=1)
            for values in (labels.boxes, labels.classes, labels.weights)
        )
        is_matched = matches != UNMATCHED
        return cls(
            center_boxes=to_center_boxes(boxes),
            classes=tf.where(is_matched[..., tf.newaxis], classes, 0.0),
            is_matched=is_matched,
            weights=tf.where(is_matched, weights, 0.0),
            ignored=labels.ignored,
        )

    def ignored_classes(self, center_boxes: tf.Tensor) -> tf.Tensor | None:
        """Returns bool [B, Q, C]: the classes that are ignored at each unmatched query's box."""
        if self.ignored is None:
            return None
        centers = box_ops.to_centers(to_corners(center_boxes))[0]
        is_ignored = self.ignored.classes_at(tf.clip_by_value(centers, 0.0, 1.0))
        return is_ignored & ~self.is_matched[..., tf.newaxis]

    def iou(self, center_boxes: tf.Tensor) -> tf.Tensor:
        """Returns [B, Q], without a gradient."""
        iou = box_ops.iou(to_corners(center_boxes), to_corners(self.center_boxes))
        return tf.stop_gradient(tf.where(self.is_matched, iou, 0.0))


@dataclass(frozen=True)
class SetLoss:
    """Class, L1 and GIoU losses. Matching weighs its costs alike."""

    class_weight: float
    l1_weight: float
    giou_weight: float
    queries_per_object: int = 1

    def __call__(self, center_boxes: tf.Tensor, logits: tf.Tensor, labels: Labels) -> Losses:
        """Takes the boxes [L, B, Q, 4] and logits of L layers. Each layer has its own matching.

        The class and box losses are the last layer's. The other layers' are one auxiliary term.
        """
        layers = logits.shape[0]
        center_boxes, logits = (tf.concat(tf.unstack(x), axis=0) for x in (center_boxes, logits))
        repeated = labels.map(lambda values: tf.concat([values] * layers, axis=0))
        targets = QueryTargets.of(self.match(center_boxes, logits, repeated), repeated)
        class_losses = tf.split(self.class_loss(center_boxes, logits, targets), layers)
        box_losses = tf.split(self.box_loss(center_boxes, targets), layers)
        terms = {CLASS_LOSS: class_losses[-1], BOX_LOSS: box_losses[-1]}
        if layers > 1:
            terms[_EARLIER_LAYERS_LOSS] = tf.add_n([*class_losses[:-1], *box_losses[:-1]])
        if self.queries_per_object > 1:
            last_layers_weights = tf.split(targets.weights, layers)[-1]
            return Losses(terms, normalizer=tf.reduce_sum(last_layers_weights, axis=1))
        return Losses(terms, normalizer=tf.reduce_sum(labels.weights, axis=1))

    def match(self, center_boxes: tf.Tensor, logits: tf.Tensor, labels: Labels) -> tf.Tensor:
        """Returns int32 [B, Q]: each query's object, or `UNMATCHED`."""
        center_boxes, logits = tf.stop_gradient(center_boxes), tf.stop_gradient(logits)
        scores = to_scores(logits, labels.classes.shape[-1])
        if self.queries_per_object > 1:
            return self._match_one_to_many(to_corners(center_boxes), scores, labels)
        by_class = -scores if scores.shape[-1] < logits.shape[-1] else 2 * _focal_cost(scores)
        class_costs = tf.matmul(labels.classes, by_class, transpose_b=True)
        class_costs = tf.where(labels.weights[..., tf.newaxis] > 0, class_costs, 0.0)
        box_costs = self._box_errors(
            center_boxes[:, tf.newaxis], to_center_boxes(labels.boxes)[:, :, tf.newaxis]
        )
        return match_one_to_one(self.class_weight * class_costs + box_costs, labels.present)

    def class_loss(
        self, center_boxes: tf.Tensor, logits: tf.Tensor, targets: QueryTargets
    ) -> tf.Tensor:
        """Returns each image's sum."""
        iou = targets.iou(center_boxes)[..., tf.newaxis]
        wanted = targets.classes * iou
        is_ignored = targets.ignored_classes(center_boxes)
        if wanted.shape[-1] < logits.shape[-1]:
            wanted = tf.concat([1 - iou, wanted], axis=-1)
            each = losses.class_losses(losses.SoftmaxLoss(), logits, wanted, is_ignored)
            background_weight = _BACKGROUND_WEIGHT
        else:  # The varifocal loss.
            negative = _VARIFOCAL_ALPHA * tf.square(tf.stop_gradient(tf.sigmoid(logits)))
            each = losses.class_losses(losses.sigmoid_cross_entropy, logits, wanted, is_ignored)
            each, background_weight = each * (negative * (1 - targets.classes) + wanted), 1.0
        weights = tf.where(
            targets.is_matched, targets.weights, background_weight * targets.background
        )
        return self.class_weight * tf.reduce_sum(each * weights[..., tf.newaxis], axis=[1, 2])

    def box_loss(self, center_boxes: tf.Tensor, targets: QueryTargets) -> tf.Tensor:
        """Returns each image's sum."""
        errors = self._box_errors(center_boxes, targets.center_boxes)
        return tf.reduce_sum(errors * targets.weights, axis=1)

    def _match_one_to_many(self, boxes: tf.Tensor, scores: tf.Tensor, labels: Labels) -> tf.Tensor:
        """Gives each object its best queries. A query that several choose goes to the nearest.

        Takes boxes [B, Q, 4] as ymin, xmin, ymax, xmax, and scores [B, Q, C]. Returns as `match`.
        """
        giou = box_ops.generalized_iou(boxes[:, tf.newaxis], labels.boxes[:, :, tf.newaxis])
        class_scores = tf.matmul(labels.classes, scores, transpose_b=True)
        class_scores = tf.where(labels.weights[..., tf.newaxis] > 0, class_scores, 0.0)
        quality = giou + _SCORE_WEIGHT * tf.sqrt(class_scores)
        best = tf.math.top_k(quality, min(self.queries_per_object, boxes.shape[1])).values
        is_runner_up = (quality >= best[..., -1:]) & (giou > _MIN_GIOU)
        is_chosen = ((quality >= best[..., :1]) | is_runner_up) & labels.present[..., tf.newaxis]
        nearest = tf.argmax(tf.where(is_chosen, giou, -2.0), axis=1, output_type=tf.int32)
        return tf.where(tf.reduce_any(is_chosen, axis=1), nearest, UNMATCHED)

    def _box_errors(self, center_boxes: tf.Tensor, wanted: tf.Tensor) -> tf.Tensor:
        distances = tf.reduce_sum(tf.abs(center_boxes - wanted), axis=-1)
        giou = box_ops.generalized_iou(to_corners(center_boxes), to_corners(wanted))
        return self.l1_weight * distances + self.giou_weight * (1 - giou)


def _focal_cost(scores: tf.Tensor) -> tf.Tensor:
    """How much the focal loss would grow if a score's class were the right one."""
    as_positive = _FOCAL_ALPHA * tf.square(1 - scores) * -tf.math.log(scores + 1e-8)
    as_negative = (1 - _FOCAL_ALPHA) * tf.square(scores) * -tf.math.log(1 - scores + 1e-8)
    return as_positive - as_negative

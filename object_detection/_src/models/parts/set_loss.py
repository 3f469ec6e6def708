"""The set prediction loss of query-based detectors, which matches objects to queries.

Each object is matched to one query, or to a few. A matched query's class target is its box's IoU
with the object (Zhang et al. 2021), so that the best localized box ranks first.

`center_boxes` are centre x, centre y, width and height, as fractions of the padded image. B counts
images, Q queries and C classes.
"""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.parts.queries import to_center_boxes, to_corners, to_scores
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.assignment import UNMATCHED, match_one_to_one
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.ops.structures import AUXILIARY, Labels, Losses

CLASS_LOSS = "Loss/classification_loss"
BOX_LOSS = "Loss/localization_loss"
_EARLIER_LAYERS_LOSS = f"{AUXILIARY}earlier_layers"
_BACKGROUND_WEIGHT = 0.1  # The weight of unmatched queries in the softmax loss, as in DETR.
_FOCAL_ALPHA = 0.25
_VARIFOCAL_ALPHA = 0.75
# One-to-many matching ranks queries by their GIoU plus this weight times the root of their score.
_SCORE_WEIGHT = 0.25
# In one-to-many matching, every query but an object's best must exceed this GIoU.
_MIN_GIOU = 0.5


class QueryTargets(NamedTuple):
    """Each query's training targets, after queries have been matched to objects."""

    center_boxes: tf.Tensor  # [B, Q, 4]: the matched object's box. Arbitrary if there is no match.
    classes: tf.Tensor  # [B, Q, C]: one-hot, or zeros for the background.
    is_matched: tf.Tensor  # bool [B, Q].
    weights: tf.Tensor  # [B, Q]: the matched object's weight, or 0 for the background.
    ignored: IgnoredRegions | None
    background: tf.Tensor | float = 1.0  # The weight of an unmatched query in the class loss.

    @classmethod
    def of(cls, matches: tf.Tensor, labels: Labels) -> "QueryTargets":
        """Builds each query's targets from the ground-truth object that it is matched to.

        `matches` is int32 [B, Q]: the index of each query's object in `labels`, or `UNMATCHED`.
        """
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
        """Returns bool [B, Q, C]: the classes that the loss ignores for each unmatched query.

        A class is ignored if the centre of the query's predicted box lies in a region, such as a
        crowd box, where objects of that class may be unlabelled. Returns None if the labels have no
        such regions.
        """
        if self.ignored is None:
            return None
        centers = box_ops.to_centers(to_corners(center_boxes))[0]
        is_ignored = self.ignored.classes_at(tf.clip_by_value(centers, 0.0, 1.0))
        return is_ignored & ~self.is_matched[..., tf.newaxis]

    def iou(self, center_boxes: tf.Tensor) -> tf.Tensor:
        """Returns each predicted box's IoU with its target [B, Q], without a gradient.

        The IoU of an unmatched query is 0.
        """
        iou = box_ops.iou(to_corners(center_boxes), to_corners(self.center_boxes))
        return tf.stop_gradient(tf.where(self.is_matched, iou, 0.0))


@dataclass(frozen=True)
class SetLoss:
    """DETR's set prediction loss: a weighted sum of class, L1 and GIoU losses.

    The Hungarian (one-to-one) matching of queries to objects minimizes a sum of class, L1 and GIoU
    costs, which uses the same three weights.
    """

    class_weight: float
    l1_weight: float
    giou_weight: float
    queries_per_object: int = 1  # Above 1, matching is one-to-many.

    def __call__(self, center_boxes: tf.Tensor, logits: tf.Tensor, labels: Labels) -> Losses:
        """Returns each image's losses for the predictions of L decoder layers.

        Each layer's predictions are matched to the ground truth separately. The returned class and
        box losses are those of the last layer. The losses of all earlier layers are summed into one
        auxiliary term.

        Args:
            center_boxes: [L, B, Q, 4].
            logits: [L, B, Q, C], or [L, B, Q, 1 + C] with the background first.
            labels: The ground truth.
        """
        layers = logits.shape[0]
        # Treat the layers as one batch of L * B images.
        center_boxes = tf.concat(tf.unstack(center_boxes), axis=0)
        logits = tf.concat(tf.unstack(logits), axis=0)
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
        """Matches queries to objects. Returns int32 [B, Q]: an object's index, or `UNMATCHED`."""
        center_boxes = tf.stop_gradient(center_boxes)
        logits = tf.stop_gradient(logits)
        scores = to_scores(logits, labels.classes.shape[-1])
        if self.queries_per_object > 1:
            return self._match_one_to_many(to_corners(center_boxes), scores, labels)
        has_background = scores.shape[-1] < logits.shape[-1]
        if has_background:
            cost_by_class = -scores
        else:
            cost_by_class = 2 * _focal_cost(scores)
        class_costs = tf.matmul(labels.classes, cost_by_class, transpose_b=True)
        class_costs = tf.where(labels.weights[..., tf.newaxis] > 0, class_costs, 0.0)
        box_costs = self._box_errors(
            center_boxes[:, tf.newaxis], to_center_boxes(labels.boxes)[:, :, tf.newaxis]
        )
        return match_one_to_one(self.class_weight * class_costs + box_costs, labels.present)

    def class_loss(
        self, center_boxes: tf.Tensor, logits: tf.Tensor, targets: QueryTargets
    ) -> tf.Tensor:
        """Returns each image's class loss [B], summed over its queries.

        The loss is softmax cross-entropy if the logits have a background column, and otherwise the
        varifocal loss.
        """
        iou = targets.iou(center_boxes)[..., tf.newaxis]
        target_scores = targets.classes * iou
        is_ignored = targets.ignored_classes(center_boxes)
        has_background = target_scores.shape[-1] < logits.shape[-1]
        if has_background:
            target_scores = tf.concat([1 - iou, target_scores], axis=-1)
            errors = losses.class_losses(losses.SoftmaxLoss(), logits, target_scores, is_ignored)
            background_weight = _BACKGROUND_WEIGHT
        else:  # The varifocal loss.
            negative_weights = _VARIFOCAL_ALPHA * tf.square(tf.stop_gradient(tf.sigmoid(logits)))
            errors = losses.class_losses(
                losses.sigmoid_cross_entropy, logits, target_scores, is_ignored
            )
            errors *= negative_weights * (1 - targets.classes) + target_scores
            background_weight = 1.0
        weights = tf.where(
            targets.is_matched, targets.weights, background_weight * targets.background
        )
        return self.class_weight * tf.reduce_sum(errors * weights[..., tf.newaxis], axis=[1, 2])

    def box_loss(self, center_boxes: tf.Tensor, targets: QueryTargets) -> tf.Tensor:
        """Returns each image's L1 and GIoU loss [B], summed over its matched queries."""
        errors = self._box_errors(center_boxes, targets.center_boxes)
        return tf.reduce_sum(errors * targets.weights, axis=1)

    def _match_one_to_many(self, boxes: tf.Tensor, scores: tf.Tensor, labels: Labels) -> tf.Tensor:
        """Matches each object to its best `queries_per_object` queries, by GIoU and class score.

        A query that several objects choose goes to the object with the highest GIoU.

        Args:
            boxes: [B, Q, 4]: the predicted boxes, as ymin, xmin, ymax, xmax.
            scores: [B, Q, C]: the predicted class probabilities.
            labels: The ground truth.

        Returns:
            int32 [B, Q]: the index of each query's object, or `UNMATCHED`.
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

    def _box_errors(self, center_boxes: tf.Tensor, target_boxes: tf.Tensor) -> tf.Tensor:
        """Returns the weighted sum of the L1 and GIoU losses for each predicted and target box.

        Both arguments are [..., 4], as centre x, centre y, width, height.
        """
        distances = tf.reduce_sum(tf.abs(center_boxes - target_boxes), axis=-1)
        giou = box_ops.generalized_iou(to_corners(center_boxes), to_corners(target_boxes))
        return self.l1_weight * distances + self.giou_weight * (1 - giou)


def _focal_cost(scores: tf.Tensor) -> tf.Tensor:
    """Returns the classification cost for Hungarian matching, for each class probability.

    The cost is the probability's focal loss for a target of 1, minus its focal loss for a target of
    0.
    """
    as_positive = _FOCAL_ALPHA * tf.square(1 - scores) * -tf.math.log(scores + 1e-8)
    as_negative = (1 - _FOCAL_ALPHA) * tf.square(scores) * -tf.math.log(1 - scores + 1e-8)
    return as_positive - as_negative

"""Hard example mining, which trains only on the anchors with the highest loss."""

from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.ops.compiled_nms import without_duplicates
from object_detection._src.ops.graphs import is_compiling
from object_detection._src.ops.matching import NEGATIVE
from object_detection._src.ops.nms import survivors
from object_detection._src.ops.structures import shape_of

# At an IoU threshold this high, NMS removes only duplicates. It is then enough to run NMS on twice
# the allowed number of negatives, plus `_SPARE_NEGATIVES`.
_DUPLICATE_IOU = 0.95
_SPARE_NEGATIVES = 64


@dataclass(frozen=True)
class HardExampleMiner:
    """Selects the anchors with the highest loss in each image.

    The selection runs NMS on the predicted boxes, and uses each anchor's loss as the box's score.
    """

    max_examples: int | None
    iou_threshold: float
    # The weights of the localization and the classification loss in the ranking of anchors.
    loss_weights: tuple[float, float]
    max_negatives_per_positive: int | None
    min_negatives: int = 0

    def __call__(
        self, box_losses: tf.Tensor, class_losses: tf.Tensor, boxes: tf.Tensor, match: tf.Tensor
    ) -> tf.Tensor:
        """Returns float32 [B, A]: 1 for each anchor that is selected, and 0 for the others.

        Args:
            box_losses: [B, A]: each anchor's localization loss.
            class_losses: [B, A]: each anchor's classification loss.
            boxes: [B, A, 4]: the predicted boxes, as ymin, xmin, ymax, xmax.
            match: int32 [B, A]: each anchor's match, as `Matcher` returns it.
        """
        hardness = self.loss_weights[0] * box_losses + self.loss_weights[1] * class_losses
        count = shape_of(tf.convert_to_tensor(hardness))[1]
        order = tf.math.top_k(tf.stop_gradient(hardness), count).indices
        boxes = tf.gather(tf.stop_gradient(boxes), order, batch_dims=1)
        match = tf.gather(match, order, batch_dims=1)
        if tf.is_tensor(count):
            limit = tf.minimum(count, self.max_examples or count)
        else:
            limit = min(count, self.max_examples or count)
        candidates = tf.fill(tf.shape(match), True)
        only_duplicates = self.iou_threshold >= _DUPLICATE_IOU
        if self.max_negatives_per_positive and only_duplicates:
            # Comparing all pairs of anchors would take a tenth of a training step.
            candidates &= tf.range(count) < limit
            candidates = self._limit_negatives(candidates, match, factor=2, spare=_SPARE_NEGATIVES)
        if is_compiling() and only_duplicates:
            chosen = without_duplicates(boxes, candidates, self.iou_threshold)
            chosen &= tf.cumsum(tf.cast(chosen, tf.int32), axis=1) <= limit
        else:
            chosen = survivors(boxes, candidates, limit, self.iou_threshold)
        if self.max_negatives_per_positive:
            chosen = self._limit_negatives(chosen, match)
        return tf.gather(tf.cast(chosen, tf.float32), tf.argsort(order), batch_dims=1)

    def _limit_negatives(
        self, chosen: tf.Tensor, match: tf.Tensor, factor: int = 1, spare: int = 0
    ) -> tf.Tensor:
        """Deselects the negative anchors with the lowest loss, if an image has too many.

        An image's quota of negatives is `max_negatives_per_positive` times its number of selected
        positives, and at least `min_negatives`. All selected positives stay selected.

        Args:
            chosen: bool [B, A], true for the anchors that are selected so far. The anchors are
                sorted by descending loss.
            match: int32 [B, A]: each anchor's result from `Matcher`, in the same order.
            factor: A number by which the quota is multiplied.
            spare: A number that is added to the quota after that multiplication.

        Returns:
            bool [B, A]: `chosen`, with false for the negatives beyond the quota.
        """
        positives = tf.reduce_sum(tf.cast(chosen & (match >= 0), tf.int32), 1, keepdims=True)
        allowed = tf.maximum(self.min_negatives, positives * self.max_negatives_per_positive)
        negatives_so_far = tf.cumsum(tf.cast(chosen & (match == NEGATIVE), tf.int32), axis=1)
        return chosen & ((match >= 0) | (negatives_so_far <= factor * allowed + spare))

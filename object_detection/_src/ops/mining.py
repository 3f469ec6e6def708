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
    """Selects each image's anchors with the highest loss, by NMS with the loss as the score."""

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
        """Drops the lowest-loss negatives from `chosen`, to limit the negatives per positive.

        All chosen positives are kept. An image's quota of negatives is `max_negatives_per_positive`
        times its number of chosen positives, and at least `min_negatives`.

        Args:
            chosen: bool [B, A]: the anchors selected so far, sorted by descending loss. The result
                is a mask of the same shape and order.
            match: int32 [B, A]: each anchor's result from `Matcher`, in the same order.
            factor: Multiplies the quota.
            spare: Is added to the quota after that multiplication.
        """
        positives = tf.reduce_sum(tf.cast(chosen & (match >= 0), tf.int32), 1, keepdims=True)
        allowed = tf.maximum(self.min_negatives, positives * self.max_negatives_per_positive)
        negatives_so_far = tf.cumsum(tf.cast(chosen & (match == NEGATIVE), tf.int32), axis=1)
        return chosen & ((match >= 0) | (negatives_so_far <= factor * allowed + spare))

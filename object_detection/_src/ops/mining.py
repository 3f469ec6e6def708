"""Hard example mining: only the anchors with the highest loss count."""

from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.ops.compiled_nms import without_duplicates
from object_detection._src.ops.graphs import is_compiling
from object_detection._src.ops.matching import NEGATIVE
from object_detection._src.ops.nms import survivors
from object_detection._src.ops.structures import shape_of

# From this IoU on, suppression only removes duplicates, so few negatives need comparing.
_DUPLICATES_ONLY = 0.95
_SPARE_NEGATIVES = 64


@dataclass(frozen=True)
class HardExampleMiner:
    """Chooses each image's anchors of highest loss, by non-maximum suppression on that loss."""

    max_examples: int | None
    iou_threshold: float
    # How much the localization and the classification loss count towards being hard.
    loss_weights: tuple[float, float]
    max_negatives_per_positive: int | None
    min_negatives: int = 0

    def __call__(
        self, box_losses: tf.Tensor, class_losses: tf.Tensor, boxes: tf.Tensor, match: tf.Tensor
    ) -> tf.Tensor:
        """Returns float32 [B, A]: 1 for each chosen anchor. `boxes` are the predicted ones."""
        hardness = self.loss_weights[0] * box_losses + self.loss_weights[1] * class_losses
        count = shape_of(tf.convert_to_tensor(hardness))[1]
        order = tf.math.top_k(tf.stop_gradient(hardness), count).indices
        boxes, match = (tf.gather(x, order, batch_dims=1) for x in (tf.stop_gradient(boxes), match))
        limit = (tf.minimum if tf.is_tensor(count) else min)(count, self.max_examples or count)
        candidates = tf.fill(tf.shape(match), True)
        only_duplicates = self.iou_threshold >= _DUPLICATES_ONLY
        if self.max_negatives_per_positive and only_duplicates:
            # Comparing all pairs of anchors would take a tenth of a training step.
            candidates &= tf.range(count) < limit
            candidates = self._limit_negatives(candidates, match, 2, _SPARE_NEGATIVES)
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
        """Takes and returns bool [B, A], with the hardest anchor first."""
        positives = tf.reduce_sum(tf.cast(chosen & (match >= 0), tf.int32), 1, keepdims=True)
        allowed = tf.maximum(self.min_negatives, positives * self.max_negatives_per_positive)
        negatives_so_far = tf.cumsum(tf.cast(chosen & (match == NEGATIVE), tf.int32), axis=1)
        return chosen & ((match >= 0) | (negatives_so_far <= factor * allowed + spare))

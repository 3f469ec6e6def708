"""Hard example mining: only the anchors with the highest loss count."""

from dataclasses import dataclass

import tensorflow as tf

from object_detection.core.matching import NEGATIVE

# From this IoU on, suppression only removes duplicates, so few negatives need comparing.
_DUPLICATES_ONLY = 0.95
_SPARE_NEGATIVES = 64


@dataclass(frozen=True)
class HardExampleMiner:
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
        return tf.map_fn(
            lambda image: self._choose(*image),
            (tf.stop_gradient(hardness), tf.stop_gradient(boxes), match),
            fn_output_signature=tf.float32,
        )

    def _choose(self, hardness: tf.Tensor, boxes: tf.Tensor, match: tf.Tensor) -> tf.Tensor:
        limit = tf.size(match) if self.max_examples is None else self.max_examples
        candidates = tf.argsort(hardness, direction="DESCENDING", stable=True)
        if self.max_negatives_per_positive and self.iou_threshold >= _DUPLICATES_ONLY:
            # Comparing all pairs of anchors would take a tenth of a training step.
            candidates = self._limit_negatives(candidates[:limit], match, 2, _SPARE_NEGATIVES)
        kept = tf.image.non_max_suppression(
            tf.gather(boxes, candidates), tf.gather(hardness, candidates), limit, self.iou_threshold
        )
        chosen = tf.gather(candidates, kept)
        if self.max_negatives_per_positive:
            chosen = self._limit_negatives(chosen, match)
        return tf.scatter_nd(chosen[:, tf.newaxis], tf.ones(tf.shape(chosen)), tf.shape(match))

    def _limit_negatives(
        self, hardest_first: tf.Tensor, match: tf.Tensor, factor: int = 1, spare: int = 0
    ) -> tf.Tensor:
        match = tf.gather(match, hardest_first)
        positives = tf.reduce_sum(tf.cast(match >= 0, tf.int32))
        allowed = tf.maximum(self.min_negatives, positives * self.max_negatives_per_positive)
        negatives_so_far = tf.cumsum(tf.cast(match == NEGATIVE, tf.int32))
        return hardest_first[(match >= 0) | (negatives_so_far <= factor * allowed + spare)]

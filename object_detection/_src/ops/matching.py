"""Pairs anchors with ground-truth boxes, for a whole padded batch at once."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.box_coder import BoxCoder
from object_detection._src.ops.structures import Labels

NEGATIVE = -1
IGNORED = -2


@dataclass(frozen=True)
class Matcher:
    """Gives each anchor the ground-truth box that is most similar to it, if similar enough."""

    # Similarities under the first are negatives, those under the second ignored. None matches all.
    thresholds: tuple[float, float] | None
    swap_negative_and_ignored: bool = False
    force_match_for_each_box: bool = False

    def __call__(
        self, similarity: tf.Tensor, present: tf.Tensor, can_force: tf.Tensor
    ) -> tf.Tensor:
        """Returns int32 [B, A]: each anchor's box, or NEGATIVE, or IGNORED.

        `similarity` is [B, N, A] with N above 0. The masks are [B, N].
        """
        similarity = tf.where(present[..., tf.newaxis], similarity, tf.float32.min)
        match = tf.argmax(similarity, axis=1, output_type=tf.int32)
        if self.thresholds is not None:
            best = tf.reduce_max(similarity, axis=1)
            low, middle = (
                (IGNORED, NEGATIVE) if self.swap_negative_and_ignored else (NEGATIVE, IGNORED)
            )
            match = tf.where(best < self.thresholds[1], middle, match)
            match = tf.where(best < self.thresholds[0], low, match)
        if self.force_match_for_each_box:
            favourite = tf.argmax(similarity, axis=2, output_type=tf.int32)
            claims = favourite[..., tf.newaxis] == tf.range(tf.shape(similarity)[2])
            claims &= (present & can_force)[..., tf.newaxis]
            # Of several claimants the first wins, not the most similar, as upstream.
            claimant = tf.argmax(claims, axis=1, output_type=tf.int32)
            match = tf.where(tf.reduce_any(claims, axis=1), claimant, match)
        return tf.where(tf.reduce_any(present, axis=1, keepdims=True), match, NEGATIVE)


class Targets(NamedTuple):
    """What each of A anchors should predict, and how much that counts in the loss."""

    match: tf.Tensor  # int32 [B, A].
    classes: tf.Tensor  # float32 [B, A, K].
    class_weights: tf.Tensor  # float32 [B, A].
    box_encodings: tf.Tensor  # float32 [B, A, 4], zero for unmatched anchors.
    code_weights: tf.Tensor  # float32 [B, A].


@dataclass(frozen=True)
class TargetAssigner:
    """Matches anchors to the ground truth, and makes their class and box targets."""

    matcher: Matcher
    coder: BoxCoder
    similarity: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] = box_ops.iou
    negative_weight: float = 1.0

    def __call__(self, anchors: tf.Tensor, labels: Labels, background: tf.Tensor) -> Targets:
        """Takes anchors [A, 4] or [B, A, 4], and [K], the class target of an unmatched anchor."""
        similarity = self.similarity(labels.boxes[:, :, tf.newaxis], anchors[..., tf.newaxis, :, :])
        match = self.matcher(similarity, labels.present, labels.weights > 0)
        matched, rows = match >= 0, tf.maximum(match, 0)
        boxes, classes, weights = (
            tf.gather(values, rows, batch_dims=1)
            for values in (labels.boxes, labels.classes, labels.weights)
        )
        code_weights = tf.where(matched, weights, 0.0)
        return Targets(
            match=match,
            classes=tf.where(matched[..., tf.newaxis], classes, background),
            class_weights=tf.where(match == NEGATIVE, self.negative_weight, code_weights),
            box_encodings=tf.where(
                matched[..., tf.newaxis], self.coder.encode(boxes, anchors), 0.0
            ),
            code_weights=code_weights,
        )

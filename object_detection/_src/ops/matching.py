"""Matches anchors to ground-truth boxes and builds their targets, for a whole padded batch."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.box_coder import BoxCoder
from object_detection._src.ops.structures import Labels

NEGATIVE = -1  # The match of an anchor that is trained as background.
IGNORED = -2  # The match of an anchor that is left out of the loss.


@dataclass(frozen=True)
class Matcher:
    """Matches each anchor to its most similar ground-truth box, if the two are similar enough."""

    # An anchor whose best similarity is below the first threshold is a negative. An anchor between
    # the two thresholds is ignored. With None, every anchor is matched.
    thresholds: tuple[float, float] | None
    swap_negative_and_ignored: bool = False
    force_match_for_each_box: bool = False  # Each box gets its best anchor, however dissimilar.

    def __call__(
        self, similarity: tf.Tensor, present: tf.Tensor, can_force: tf.Tensor
    ) -> tf.Tensor:
        """Returns the index of the ground-truth box that each anchor matches, as int32 [B, A].

        An anchor without a match gets `NEGATIVE` if it is trained as background, or `IGNORED` if it
        is left out of the loss.

        Args:
            similarity: [B, N, A]: the similarity, such as IoU, of each box and anchor. N must be at
                least 1.
            present: bool [B, N], false for the rows that are padding.
            can_force: bool [B, N]: true for a box that is matched to its most similar anchor even
                if the similarity is below the thresholds. This applies only if
                `force_match_for_each_box` is set.
        """
        similarity = tf.where(present[..., tf.newaxis], similarity, tf.float32.min)
        match = tf.argmax(similarity, axis=1, output_type=tf.int32)
        if self.thresholds is not None:
            best = tf.reduce_max(similarity, axis=1)
            if self.swap_negative_and_ignored:
                below_thresholds = IGNORED
                between_thresholds = NEGATIVE
            else:
                below_thresholds = NEGATIVE
                between_thresholds = IGNORED
            match = tf.where(best < self.thresholds[1], between_thresholds, match)
            match = tf.where(best < self.thresholds[0], below_thresholds, match)
        if self.force_match_for_each_box:
            best_anchor = tf.argmax(similarity, axis=2, output_type=tf.int32)
            claims = best_anchor[..., tf.newaxis] == tf.range(tf.shape(similarity)[2])
            claims &= (present & can_force)[..., tf.newaxis]
            # As upstream, the first box that claims an anchor gets it, not the most similar box.
            claimant = tf.argmax(claims, axis=1, output_type=tf.int32)
            match = tf.where(tf.reduce_any(claims, axis=1), claimant, match)
        return tf.where(tf.reduce_any(present, axis=1, keepdims=True), match, NEGATIVE)


class Targets(NamedTuple):
    """The class and box that each of A anchors should predict, with their weights in the loss."""

    match: tf.Tensor  # int32 [B, A]: the row of the matched box, `NEGATIVE` or `IGNORED`.
    classes: tf.Tensor  # float32 [B, A, K]: the target of each of the K class logits.
    class_weights: tf.Tensor  # float32 [B, A]: the weight in the classification loss.
    box_encodings: tf.Tensor  # float32 [B, A, 4], zero for unmatched anchors.
    code_weights: tf.Tensor  # float32 [B, A]: the weight in the localization loss.


@dataclass(frozen=True)
class TargetAssigner:
    """Matches anchors to the ground truth, and makes their class and box targets."""

    matcher: Matcher
    coder: BoxCoder
    similarity: Callable[[tf.Tensor, tf.Tensor], tf.Tensor] = box_ops.iou
    negative_weight: float = 1.0

    def __call__(self, anchors: tf.Tensor, labels: Labels, background: tf.Tensor) -> Targets:
        """Returns the class and box targets of every anchor in a batch.

        Args:
            anchors: [A, 4] or [B, A, 4] as ymin, xmin, ymax, xmax, in the unit of the labels'
                boxes.
            labels: The ground truth. Its `classes` [B, N, K] are the objects' class targets, with
                one value for each of the model's K logits.
            background: [K]: the class target of an unmatched anchor.
        """
        similarity = self.similarity(labels.boxes[:, :, tf.newaxis], anchors[..., tf.newaxis, :, :])
        match = self.matcher(similarity, labels.present, labels.weights > 0)
        matched = match >= 0
        rows = tf.maximum(match, 0)
        boxes = tf.gather(labels.boxes, rows, batch_dims=1)
        classes = tf.gather(labels.classes, rows, batch_dims=1)
        weights = tf.gather(labels.weights, rows, batch_dims=1)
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

"""The second stage's training: which regions it sees, and its losses. Boxes are in pixels."""

from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.faster_rcnn.proposals import CODER, Sampling
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses, regions
from object_detection._src.ops.matching import Matcher, TargetAssigner, Targets
from object_detection._src.ops.sampling import balanced_sample
from object_detection._src.ops.structures import Labels, shape_of

_ASSIGNER = TargetAssigner(Matcher((0.5, 0.5)), CODER)


class Regions(NamedTuple):
    """A batch's regions of interest."""

    boxes: tf.Tensor  # [B, R, 4], in pixels, padded with zeros.
    counts: tf.Tensor  # int32 [B].

    @property
    def present(self) -> tf.Tensor:
        return tf.sequence_mask(self.counts, self.boxes.shape[1])

    def by_image(self, values: tf.Tensor) -> tf.Tensor:
        """Takes [B * R, ...] to [B, R, ...]."""
        return tf.reshape(values, [*shape_of(self.boxes)[:2], *values.shape[1:]])


@dataclass(frozen=True)
class RegionLoss:
    """Samples the regions that the second stage learns from, and gives its losses."""

    sampling: Sampling
    class_loss: losses.Loss

    def sample(self, proposals: Regions, labels: Labels, seed: tf.Tensor) -> Regions:
        """Returns the regions to learn from, positives first.

        The true boxes are candidates too, so that there are positives from the first step on.
        """
        size = self.sampling.size
        spare = tf.fill([shape_of(labels.boxes)[0], size, 4], 0.0)
        boxes = tf.concat([proposals.boxes, labels.boxes, spare], axis=1)
        present = tf.concat([proposals.present, labels.present, spare[..., 0] > 0], axis=1)
        targets = _targets(boxes, labels)
        usable, positive = present & (targets.class_weights > 0), targets.match >= 0
        is_ignored = labels.ignored_at(box_ops.to_centers(boxes)[0])
        if is_ignored is not None:  # A region in a crowd would fill a place, and teach nothing.
            usable &= positive | ~tf.reduce_all(is_ignored, axis=2)
        chosen = balanced_sample(
            usable & positive, usable & ~positive, size, self.sampling.positive_share, seed
        )
        ranks = tf.where(chosen, tf.where(positive, 2, 1), 0)
        ranks, order = tf.math.top_k(ranks, size)
        boxes = tf.where(ranks[..., tf.newaxis] > 0, tf.gather(boxes, order, batch_dims=1), 0.0)
        return Regions(boxes, tf.math.count_nonzero(ranks, axis=1, dtype=tf.int32))

    def __call__(
        self, found: Regions, box_encodings: tf.Tensor, logits: tf.Tensor, labels: Labels
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each image's mean box and class loss, over its R regions.

        Takes box encodings [B, R, 1 or C, 4] and logits [B, R, 1 + C].
        """
        targets = _targets(found.boxes, labels)
        shares = tf.cast(found.present, tf.float32)
        shares /= tf.maximum(tf.reduce_sum(shares, axis=1, keepdims=True), 1.0)
        box_losses = losses.smooth_l1(
            _of_true_class(box_encodings, targets) - targets.box_encodings,
            (shares * targets.code_weights)[..., tf.newaxis],
        )
        is_ignored = labels.ignored_at(box_ops.to_centers(found.boxes)[0])
        class_losses = losses.class_losses(self.class_loss, logits, targets.classes, is_ignored)
        class_losses *= (shares * targets.class_weights)[..., tf.newaxis]
        return tf.reduce_sum(box_losses, axis=[1, 2]), tf.reduce_sum(class_losses, axis=[1, 2])


def mask_loss(found: Regions, logits: tf.Tensor, labels: Labels, frame: tf.Tensor) -> tf.Tensor:
    """Takes logits [B, R, 1 or C, h, w]. Returns each image's mean over its matched regions."""
    targets = _targets(found.boxes, labels)
    batch, objects, height, width = shape_of(labels.masks)
    truth = regions.crop_and_resize(
        [tf.reshape(labels.masks, [-1, height, width, 1])],
        found.boxes / frame,
        tuple(logits.shape[3:]),
        images=tf.range(batch)[:, tf.newaxis] * objects + tf.maximum(targets.match, 0),
    )
    pixels = _of_true_class(tf.reshape(logits, [*shape_of(logits)[:3], -1]), targets)
    means = tf.reduce_mean(
        losses.sigmoid_cross_entropy(pixels, tf.reshape(truth, tf.shape(pixels))), axis=2
    )
    weights = tf.where(found.present, targets.code_weights, 0.0)
    return tf.math.divide_no_nan(tf.reduce_sum(means * weights, 1), tf.reduce_sum(weights, 1))


def _targets(boxes: tf.Tensor, labels: Labels) -> Targets:
    classes = tf.pad(labels.classes, [[0, 0], [0, 0], [1, 0]])
    return _ASSIGNER(boxes, labels._replace(classes=classes), tf.one_hot(0, classes.shape[2]))


def _of_true_class(values: tf.Tensor, targets: Targets) -> tf.Tensor:
    """Takes [B, R, 1 or C, K] to [B, R, K]."""
    if values.shape[2] < targets.classes.shape[2] - 1:
        return values[:, :, 0]
    return tf.reduce_sum(values * targets.classes[:, :, 1:, tf.newaxis], axis=2)

"""Samples the regions that the second stage trains on, and computes the second stage's losses.

Boxes are ymin, xmin, ymax, xmax in pixels.
"""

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
    """A batch's regions of interest (RoIs), padded to R regions per image."""

    boxes: tf.Tensor  # [B, R, 4], in pixels, padded with zeros.
    counts: tf.Tensor  # int32 [B]: each image's number of regions without the padding.

    @property
    def present(self) -> tf.Tensor:
        """A bool mask [B, R] that is true for real regions and false for padding."""
        return tf.sequence_mask(self.counts, self.boxes.shape[1])

    def by_image(self, values: tf.Tensor) -> tf.Tensor:
        """Reshapes per-region values from [B * R, ...] to [B, R, ...]."""
        return tf.reshape(values, [*shape_of(self.boxes)[:2], *values.shape[1:]])


@dataclass(frozen=True)
class RegionLoss:
    """Samples the second stage's training regions, and computes their box and class losses."""

    sampling: Sampling
    class_loss: losses.Loss

    def sample(self, proposals: Regions, labels: Labels, seed: tf.Tensor) -> Regions:
        """Randomly samples the proposals that the second stage trains on.

        The share of positives (regions that match an object) is limited, and the positives come
        first in the result. The ground-truth boxes are added to the proposals before sampling, so
        that there are positives from the first training step.
        """
        size = self.sampling.size
        # The padding ensures that `top_k` below has at least `size` candidates.
        padding = tf.fill([shape_of(labels.boxes)[0], size, 4], 0.0)
        boxes = tf.concat([proposals.boxes, labels.boxes, padding], axis=1)
        present = tf.concat([proposals.present, labels.present, padding[..., 0] > 0], axis=1)
        targets = _assign_targets(boxes, labels)
        is_usable = present & (targets.class_weights > 0)
        is_positive = targets.match >= 0
        centers, _ = box_ops.to_centers(boxes)
        is_ignored = labels.ignored_at(centers)
        if is_ignored is not None:
            # A negative in a crowd region has no loss, so it would waste a place in the sample.
            is_usable &= is_positive | ~tf.reduce_all(is_ignored, axis=2)
        is_sampled = balanced_sample(
            is_usable & is_positive,
            is_usable & ~is_positive,
            size,
            self.sampling.positive_share,
            seed,
        )
        # Sort by priority: 2 for a sampled positive, 1 for a sampled negative, 0 for the rest.
        priorities = tf.where(is_sampled, tf.where(is_positive, 2, 1), 0)
        priorities, order = tf.math.top_k(priorities, size)
        is_filled = priorities[..., tf.newaxis] > 0
        boxes = tf.where(is_filled, tf.gather(boxes, order, batch_dims=1), 0.0)
        return Regions(boxes, tf.math.count_nonzero(priorities, axis=1, dtype=tf.int32))

    def __call__(
        self, found: Regions, box_encodings: tf.Tensor, logits: tf.Tensor, labels: Labels
    ) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns each image's box loss [B] and class loss [B], as means over the image's regions.

        Args:
            found: The regions that the second stage ran on.
            box_encodings: [B, R, 1 or C, 4].
            logits: [B, R, 1 + C], with the background first.
            labels: The ground truth, with boxes in pixels.
        """
        targets = _assign_targets(found.boxes, labels)
        weights = tf.cast(found.present, tf.float32)
        weights /= tf.maximum(tf.reduce_sum(weights, axis=1, keepdims=True), 1.0)
        box_errors = _select_target_class(box_encodings, targets) - targets.box_encodings
        box_weights = (weights * targets.code_weights)[..., tf.newaxis]
        box_losses = losses.smooth_l1(box_errors, box_weights)
        centers, _ = box_ops.to_centers(found.boxes)
        is_ignored = labels.ignored_at(centers)
        class_losses = losses.class_losses(self.class_loss, logits, targets.classes, is_ignored)
        class_losses *= (weights * targets.class_weights)[..., tf.newaxis]
        return tf.reduce_sum(box_losses, axis=[1, 2]), tf.reduce_sum(class_losses, axis=[1, 2])


def mask_loss(found: Regions, logits: tf.Tensor, labels: Labels, frame: tf.Tensor) -> tf.Tensor:
    """Returns each image's mask loss [B]: the mean sigmoid cross-entropy of its positive regions.

    Args:
        found: The regions that the masks were predicted for.
        logits: [B, R, 1 or C, h, w].
        labels: The ground truth, with masks, and with boxes in pixels.
        frame: [4]: the padded images' height, width, height, width.
    """
    targets = _assign_targets(found.boxes, labels)
    batch, num_objects, height, width = shape_of(labels.masks)
    target_masks = regions.crop_and_resize(
        [tf.reshape(labels.masks, [-1, height, width, 1])],
        found.boxes / frame,
        tuple(logits.shape[3:]),
        images=tf.range(batch)[:, tf.newaxis] * num_objects + tf.maximum(targets.match, 0),
    )
    flat_logits = tf.reshape(logits, [*shape_of(logits)[:3], -1])
    pixel_logits = _select_target_class(flat_logits, targets)
    pixel_targets = tf.reshape(target_masks, tf.shape(pixel_logits))
    means = tf.reduce_mean(losses.sigmoid_cross_entropy(pixel_logits, pixel_targets), axis=2)
    weights = tf.where(found.present, targets.code_weights, 0.0)
    return tf.math.divide_no_nan(tf.reduce_sum(means * weights, 1), tf.reduce_sum(weights, 1))


def _assign_targets(boxes: tf.Tensor, labels: Labels) -> Targets:
    """Matches regions [B, R, 4] to the ground truth. The class targets have a background column."""
    classes = tf.pad(labels.classes, [[0, 0], [0, 0], [1, 0]])
    background_target = tf.one_hot(0, classes.shape[2])
    return _ASSIGNER(boxes, labels._replace(classes=classes), background_target)


def _select_target_class(values: tf.Tensor, targets: Targets) -> tf.Tensor:
    """Picks each region's prediction for its ground-truth class.

    `values` is [B, R, C, K], with K values for each of C classes, or [B, R, 1, K] if the prediction
    is class-agnostic. The result is [B, R, K].
    """
    num_classes = targets.classes.shape[2] - 1
    if values.shape[2] < num_classes:  # The prediction is class-agnostic.
        return values[:, :, 0]
    return tf.reduce_sum(values * targets.classes[:, :, 1:, tf.newaxis], axis=2)

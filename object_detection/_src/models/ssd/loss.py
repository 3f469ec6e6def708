"""The loss of an anchor-based one-stage detector."""

from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops import losses
from object_detection._src.ops.ignored_regions import IgnoredRegions, skipping_empty
from object_detection._src.ops.matching import TargetAssigner
from object_detection._src.ops.mining import HardExampleMiner
from object_detection._src.ops.structures import Labels, Losses


@dataclass(frozen=True)
class SsdLoss:
    """Matches objects to anchors, and sums box and class losses for each image."""

    assigner: TargetAssigner
    box_loss: losses.Loss
    class_loss: losses.Loss
    box_weight: float
    class_weight: float
    miner: HardExampleMiner | None
    background_as_zeros: bool  # A negative's target is all zeros, not the background column.
    normalize_by_matches: bool

    def __call__(
        self, box_encodings: tf.Tensor, logits: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> Losses:
        """Takes box encodings [B, A, 4], logits [B, A, C] or [B, A, 1 + C], and anchors [A, 4]."""
        columns = logits.shape[-1]
        background_columns = columns - labels.classes.shape[-1]
        classes = tf.pad(labels.classes, [[0, 0], [0, 0], [background_columns, 0]])
        background = tf.one_hot(0, columns) * (
            0 if self.background_as_zeros else background_columns
        )
        targets = self.assigner(anchors, labels._replace(classes=classes), background)

        weights = targets.code_weights[..., tf.newaxis]
        box_losses = tf.reduce_sum(
            self.box_loss(box_encodings - targets.box_encodings, weights), -1
        )

        def anchor_losses(regions: IgnoredRegions | None) -> tf.Tensor:
            # The last anchors of a coarse level may have their centres past the image's edge.
            centers = tf.clip_by_value(box_ops.to_centers(anchors)[0], 0.0, 1.0)
            is_ignored = None if regions is None else regions.classes_at(centers)
            each = losses.class_losses(self.class_loss, logits, targets.classes, is_ignored)
            return tf.reduce_sum(each, -1)

        class_losses = skipping_empty(labels.ignored, anchor_losses) * targets.class_weights
        if self.miner is not None:
            boxes = self.assigner.coder.decode(box_encodings, anchors)
            chosen = self.miner(box_losses, class_losses, boxes, targets.match)
            box_losses, class_losses = box_losses * chosen, class_losses * chosen

        matches = tf.reduce_sum(targets.code_weights, axis=1)
        return Losses(
            terms={
                "Loss/localization_loss": self.box_weight * tf.reduce_sum(box_losses, axis=1),
                "Loss/classification_loss": self.class_weight * tf.reduce_sum(class_losses, axis=1),
            },
            normalizer=matches if self.normalize_by_matches else tf.zeros_like(matches),
        )

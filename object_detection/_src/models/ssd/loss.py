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
    """Matches ground-truth boxes to anchors, and sums the box and class losses for each image."""

    assigner: TargetAssigner
    box_loss: losses.Loss
    class_loss: losses.Loss
    box_weight: float
    class_weight: float
    miner: HardExampleMiner | None
    # Whether a negative anchor's class target is all zeros, instead of a one-hot background.
    background_as_zeros: bool
    normalize_by_matches: bool  # Whether the losses are divided by the number of matched anchors.

    def __call__(
        self, box_encodings: tf.Tensor, logits: tf.Tensor, anchors: tf.Tensor, labels: Labels
    ) -> Losses:
        """Returns each image's localization loss and classification loss.

        Args:
            box_encodings: [B, A, 4]: the predicted boxes, encoded relative to the A anchors.
            logits: The predicted class logits: [B, A, C], or [B, A, 1 + C] with the background
                first.
            anchors: [A, 4]: ymin, xmin, ymax, xmax, as fractions of the padded image.
            labels: The ground truth, with boxes in the same unit as the anchors.
        """
        num_logits = logits.shape[-1]
        background_columns = num_logits - labels.classes.shape[-1]
        classes = tf.pad(labels.classes, [[0, 0], [0, 0], [background_columns, 0]])
        background_value = 0 if self.background_as_zeros else background_columns
        background_target = tf.one_hot(0, num_logits) * background_value
        targets = self.assigner(anchors, labels._replace(classes=classes), background_target)

        weights = targets.code_weights[..., tf.newaxis]
        box_errors = box_encodings - targets.box_encodings
        box_losses = tf.reduce_sum(self.box_loss(box_errors, weights), -1)

        def anchor_class_losses(regions: IgnoredRegions | None) -> tf.Tensor:
            """Returns each anchor's classification loss [B, A], summed over the classes.

            `regions` are areas, such as crowd boxes, where objects of some classes may be
            unlabelled. If an anchor is matched to no object and its centre lies in a region, the
            anchor is not penalized for predicting that region's classes.
            """
            centers, _ = box_ops.to_centers(anchors)
            # The last anchors of a coarse level may have their centres past the image's edge.
            centers = tf.clip_by_value(centers, 0.0, 1.0)
            is_ignored = None
            if regions is not None:
                is_ignored = regions.classes_at(centers)
            per_class = losses.class_losses(self.class_loss, logits, targets.classes, is_ignored)
            return tf.reduce_sum(per_class, -1)

        class_losses = skipping_empty(labels.ignored, anchor_class_losses) * targets.class_weights
        if self.miner is not None:
            boxes = self.assigner.coder.decode(box_encodings, anchors)
            is_mined = self.miner(box_losses, class_losses, boxes, targets.match)
            box_losses = box_losses * is_mined
            class_losses = class_losses * is_mined

        num_matches = tf.reduce_sum(targets.code_weights, axis=1)
        terms = {
            "Loss/localization_loss": self.box_weight * tf.reduce_sum(box_losses, axis=1),
            "Loss/classification_loss": self.class_weight * tf.reduce_sum(class_losses, axis=1),
        }
        if self.normalize_by_matches:
            return Losses(terms, normalizer=num_matches)
        return Losses(terms, normalizer=tf.zeros_like(num_matches))

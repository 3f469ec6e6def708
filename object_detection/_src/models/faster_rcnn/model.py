"""Faster R-CNN (Ren et al. 2015), R-FCN, and with a mask head Mask R-CNN (He et al. 2017)."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.models.faster_rcnn.heads import CropHead, MaskHead, RegionHead
from object_detection._src.models.faster_rcnn.loss import RegionLoss, Regions, mask_loss
from object_detection._src.models.faster_rcnn.proposals import (
    CODER,
    ProposalNetwork,
    ProposalOutputs,
)
from object_detection._src.models.necks import Neck
from object_detection._src.models.network import DetectionNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import DetectionBatch, Labels, Losses, shape_of
from slim.backbone import Backbone
from slim.layers import pad_to_multiple
from slim.mode import Mode

LOSS_TAGS = (
    "Loss/RPNLoss/localization_loss",
    "Loss/RPNLoss/objectness_loss",
    "Loss/BoxClassifierLoss/localization_loss",
    "Loss/BoxClassifierLoss/classification_loss",
    "Loss/BoxClassifierLoss/mask_loss",
)


class Masks(NamedTuple):
    """Mask logits, with the regions that they fill."""

    regions: Regions
    logits: tf.Tensor  # [B, M, 1 or C, h, w].
    of_detections: bool  # Or else of the sampled regions that may be positive.


class FasterRcnnOutputs(NamedTuple):
    """What both stages predict for a batch."""

    frame: tf.Tensor  # float32 [4]: the padded images' height, width, height, width.
    true_sizes: tf.Tensor
    seed: tf.Tensor  # For the sampling in the loss.
    feature_maps: list[tf.Tensor]
    first_stage: ProposalOutputs
    regions: Regions
    region_features: tf.Tensor  # [B * R, h, w, channels], or in an R-FCN one map for each image.
    box_encodings: tf.Tensor  # [B, R, 1 or C, 4].
    logits: tf.Tensor  # [B, R, 1 + C], with the background first.
    masks: Masks | None = None


@dataclass(frozen=True)
class SecondStage:
    """What turns the second stage's numbers into detections and losses."""

    to_scores: Callable[[tf.Tensor], tf.Tensor]
    nms: NonMaxSuppression
    loss_function: RegionLoss
    loss_weights: tuple[float, ...]  # In the order of LOSS_TAGS.


class FasterRcnn(DetectionNetwork[FasterRcnnOutputs]):
    """Proposes regions, then classifies and refines each."""

    def __init__(
        self,
        num_classes: int,
        backbone: Backbone,
        neck: Neck,
        proposals: ProposalNetwork,
        region_head: RegionHead,
        mask_head: MaskHead | None,
        second_stage: SecondStage,
        size_multiple: int = 1,
    ) -> None:
        super().__init__()
        self.backbone, self.neck, self.proposals = backbone, neck, proposals
        self.region_head, self.mask_head = region_head, mask_head
        self.second_stage, self.size_multiple = second_stage, size_multiple
        self.nms = second_stage.nms
        self.num_classes, self.has_masks = num_classes, mask_head is not None
        self.max_detections = min(second_stage.nms.max_total, second_stage.nms.max_per_class)

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> FasterRcnnOutputs:
        size = shape_of(images)[1:3]
        frame = tf.cast([*size, *size], tf.float32)
        maps = self.neck(self.backbone(pad_to_multiple(images, self.size_multiple), mode), mode)
        first_stage = self.proposals(maps, size, mode)
        regions = Regions(*self.proposals.propose(first_stage, true_sizes, mode))
        if mode.training:
            if labels is None:
                raise UserError("In training, Faster R-CNN needs the ground truth to predict.")
            regions = self.second_stage.loss_function.sample(
                regions, _in_pixels(labels, frame), mode.seed_for("regions")
            )
        features, *per_region = self.region_head(maps, regions.boxes, frame, mode)
        box_encodings, logits = map(regions.by_image, per_region)
        seed = mode.seed_for("anchors") if mode.training else tf.zeros([2], tf.int64)
        outputs = FasterRcnnOutputs(
            frame, true_sizes, seed, maps, first_stage, regions, features, box_encodings, logits
        )
        if self.mask_head is None:
            return outputs
        regions, features = self._mask_inputs(outputs, mode)
        masks = Masks(regions, regions.by_image(self.mask_head(features, mode)), not mode.training)
        return outputs._replace(masks=masks)

    def loss(self, outputs: FasterRcnnOutputs, labels: Labels) -> Losses:
        labels = _in_pixels(labels, outputs.frame)
        terms = [
            *self.proposals.loss(outputs.first_stage, labels, outputs.seed),
            *self.second_stage.loss_function(
                outputs.regions, outputs.box_encodings, outputs.logits, labels
            ),
        ]
        if outputs.masks is not None and labels.masks is not None:
            terms.append(
                mask_loss(outputs.masks.regions, outputs.masks.logits, labels, outputs.frame)
            )
        weighted = zip(LOSS_TAGS, self.second_stage.loss_weights, terms, strict=False)
        return Losses(
            {tag: weight * term for tag, weight, term in weighted}, tf.ones_like(terms[0])
        )

    def anchor_boxes(self, outputs: FasterRcnnOutputs) -> tf.Tensor:
        return outputs.first_stage.anchors / outputs.frame

    def decode(self, outputs: FasterRcnnOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns boxes [B, R, 1 or C, 4] as fractions of the padded image, and all scores."""
        boxes = CODER.decode(outputs.box_encodings, outputs.regions.boxes[:, :, tf.newaxis])
        return boxes / outputs.frame, self.second_stage.to_scores(outputs.logits)

    def postprocess(self, outputs: FasterRcnnOutputs) -> DetectionBatch:
        boxes, scores = self.decode(outputs)
        scores = tf.where(outputs.regions.present[..., tf.newaxis], scores[..., 1:], tf.float32.min)
        windows = box_ops.true_windows(outputs.true_sizes, outputs.frame[:2])
        found = self.second_stage.nms(boxes, scores, windows)
        if outputs.masks is None or not outputs.masks.of_detections:
            return found
        logits = outputs.masks.logits
        own = tf.minimum(found.classes, logits.shape[2] - 1)
        return found._replace(masks=tf.sigmoid(tf.gather(logits, own, batch_dims=2)))

    def _mask_inputs(self, outputs: FasterRcnnOutputs, mode: Mode) -> tuple[Regions, tf.Tensor]:
        if mode.training:  # Only positives have a mask to learn, and they come first.
            sampling = self.second_stage.loss_function.sampling
            most = max(int(sampling.positive_share * sampling.size), 1)
            features = outputs.regions.by_image(outputs.region_features)[:, :most]
            boxes, counts = outputs.regions
            regions = Regions(boxes[:, :most], tf.minimum(counts, most))
            return regions, tf.reshape(features, [-1, *features.shape[2:]])
        found = self.postprocess(outputs)
        extents = tf.cast(tf.tile(outputs.true_sizes, [1, 2]), tf.float32)[:, tf.newaxis]
        regions = Regions(found.boxes * extents, found.counts)
        assert isinstance(self.region_head, CropHead)
        return regions, self.region_head.features(
            outputs.feature_maps, regions.boxes, outputs.frame, mode
        )


def _in_pixels(labels: Labels, frame: tf.Tensor) -> Labels:
    """Scales the boxes of the objects and of the ignored regions by `frame` [4]."""
    ignored = labels.ignored
    if ignored is not None:
        ignored = ignored._replace(boxes=ignored.boxes * frame)
    return labels._replace(boxes=labels.boxes * frame, ignored=ignored)

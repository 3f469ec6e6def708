"""The network of Faster R-CNN (Ren et al. 2015), R-FCN and Mask R-CNN (He et al. 2017)."""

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
from object_detection._src.models.network import DetectionNetwork
from object_detection._src.models.parts.necks import Neck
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
    """The mask head's logits, with the box that each mask was predicted for."""

    regions: Regions
    logits: tf.Tensor  # [B, M, 1 or C, h, w].
    # True in inference, where the boxes are the detections. False in training, where the boxes are
    # the first sampled regions, which include all the positives.
    of_detections: bool


class FasterRcnnOutputs(NamedTuple):
    """The outputs of the region proposal network and of the second stage, for a batch."""

    frame: tf.Tensor  # float32 [4]: the padded images' height, width, height, width.
    true_sizes: tf.Tensor  # int32 [B, 2]: each image's height and width without its padding.
    seed: tf.Tensor  # int64 [2]: the seed with which the RPN's loss samples anchors.
    feature_maps: list[tf.Tensor]
    first_stage: ProposalOutputs
    regions: Regions  # The proposals, or in training the regions sampled for the second stage.
    region_features: tf.Tensor  # [B * R, h, w, channels], or in an R-FCN one map for each image.
    box_encodings: tf.Tensor  # [B, R, 1 or C, 4].
    logits: tf.Tensor  # [B, R, 1 + C], with the background first.
    masks: Masks | None = None


@dataclass(frozen=True)
class SecondStage:
    """The second stage's score converter, NMS and loss, and the weights of both stages' losses."""

    to_scores: Callable[[tf.Tensor], tf.Tensor]
    nms: NonMaxSuppression
    loss_function: RegionLoss
    loss_weights: tuple[float, ...]  # In the order of LOSS_TAGS.


class FasterRcnn(DetectionNetwork[FasterRcnnOutputs]):
    """A two-stage detector, which proposes regions and then classifies and refines each region."""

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
        """Assembles the detector. Images are zero-padded to a multiple of `size_multiple`."""
        super().__init__()
        self.backbone = backbone
        self.neck = neck
        self.proposals = proposals
        self.region_head = region_head
        self.mask_head = mask_head
        self.second_stage = second_stage
        self.size_multiple = size_multiple
        self.nms = second_stage.nms
        self.num_classes = num_classes
        self.has_masks = mask_head is not None
        self.max_detections = min(second_stage.nms.max_total, second_stage.nms.max_per_class)

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> FasterRcnnOutputs:
        size = shape_of(images)[1:3]
        frame = tf.cast([*size, *size], tf.float32)
        padded_images = pad_to_multiple(images, self.size_multiple)
        maps = self.neck(self.backbone(padded_images, mode), mode)
        first_stage = self.proposals(maps, size, mode)
        regions = Regions(*self.proposals.propose(first_stage, true_sizes, mode))
        if mode.training:
            if labels is None:
                raise UserError(
                    "In training, Faster R-CNN needs the ground truth to predict. Call "
                    "provide_groundtruth first."
                )
            regions = self.second_stage.loss_function.sample(
                regions, _in_pixels(labels, frame), mode.seed_for("regions")
            )
        features, box_encodings, logits = self.region_head(maps, regions.boxes, frame, mode)
        box_encodings = regions.by_image(box_encodings)
        logits = regions.by_image(logits)
        seed = mode.seed_for("anchors") if mode.training else tf.zeros([2], tf.int64)
        outputs = FasterRcnnOutputs(
            frame, true_sizes, seed, maps, first_stage, regions, features, box_encodings, logits
        )
        if self.mask_head is None:
            return outputs
        mask_regions, mask_features = self._mask_inputs(outputs, mode)
        mask_logits = mask_regions.by_image(self.mask_head(mask_features, mode))
        masks = Masks(mask_regions, mask_logits, of_detections=not mode.training)
        return outputs._replace(masks=masks)

    def loss(self, outputs: FasterRcnnOutputs, labels: Labels) -> Losses:
        labels = _in_pixels(labels, outputs.frame)
        first_stage_losses = self.proposals.loss(outputs.first_stage, labels, outputs.seed)
        second_stage_losses = self.second_stage.loss_function(
            outputs.regions, outputs.box_encodings, outputs.logits, labels
        )
        terms = [*first_stage_losses, *second_stage_losses]
        if outputs.masks is not None and labels.masks is not None:
            terms.append(
                mask_loss(outputs.masks.regions, outputs.masks.logits, labels, outputs.frame)
            )
        weights = self.second_stage.loss_weights
        weighted_terms = {
            tag: weight * term for tag, weight, term in zip(LOSS_TAGS, weights, terms, strict=False)
        }
        return Losses(weighted_terms, normalizer=tf.ones_like(terms[0]))

    def anchor_boxes(self, outputs: FasterRcnnOutputs) -> tf.Tensor:
        return outputs.first_stage.anchors / outputs.frame

    def decode(self, outputs: FasterRcnnOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns every region's refined boxes and class scores, before NMS.

        Returns:
            Boxes [B, R, 1 or C, 4] as ymin, xmin, ymax, xmax in fractions of the padded image, and
            scores [B, R, 1 + C] with the background first.
        """
        boxes = CODER.decode(outputs.box_encodings, outputs.regions.boxes[:, :, tf.newaxis])
        return boxes / outputs.frame, self.second_stage.to_scores(outputs.logits)

    def postprocess(self, outputs: FasterRcnnOutputs) -> DetectionBatch:
        boxes, scores = self.decode(outputs)
        scores = tf.where(outputs.regions.present[..., tf.newaxis], scores[..., 1:], tf.float32.min)
        windows = box_ops.true_windows(outputs.true_sizes, outputs.frame[:2])
        detections = self.second_stage.nms(boxes, scores, windows)
        if outputs.masks is None or not outputs.masks.of_detections:
            return detections
        logits = outputs.masks.logits
        # A class-agnostic head has one mask, at index 0, for every class.
        mask_indices = tf.minimum(detections.classes, logits.shape[2] - 1)
        masks = tf.sigmoid(tf.gather(logits, mask_indices, batch_dims=2))
        return detections._replace(masks=masks)

    def _mask_inputs(self, outputs: FasterRcnnOutputs, mode: Mode) -> tuple[Regions, tf.Tensor]:
        """Returns the regions that the mask head runs on, and their features [B * M, h, w, ...].

        In inference, an image's M regions are its final detections. In training, they are the first
        M of the proposals that were sampled for the second stage. Those M include every sampled
        proposal that matches an object, because the sampler puts the matching proposals first.
        """
        if mode.training:
            # Only positive regions have a mask target, and the sampler puts the positives first.
            sampling = self.second_stage.loss_function.sampling
            max_positives = max(int(sampling.positive_share * sampling.size), 1)
            features = outputs.regions.by_image(outputs.region_features)[:, :max_positives]
            boxes, counts = outputs.regions
            regions = Regions(boxes[:, :max_positives], tf.minimum(counts, max_positives))
            return regions, tf.reshape(features, [-1, *features.shape[2:]])
        detections = self.postprocess(outputs)
        to_pixels = tf.cast(tf.tile(outputs.true_sizes, [1, 2]), tf.float32)[:, tf.newaxis]
        regions = Regions(detections.boxes * to_pixels, detections.counts)
        assert isinstance(self.region_head, CropHead)
        features = self.region_head.features(
            outputs.feature_maps, regions.boxes, outputs.frame, mode
        )
        return regions, features


def _in_pixels(labels: Labels, frame: tf.Tensor) -> Labels:
    """Converts the boxes in `labels`, including the ignored regions, from normalized to pixels.

    `frame` is [4]: the padded images' height, width, height, width.
    """
    ignored = labels.ignored
    if ignored is not None:
        ignored = ignored._replace(boxes=ignored.boxes * frame)
    return labels._replace(boxes=labels.boxes * frame, ignored=ignored)

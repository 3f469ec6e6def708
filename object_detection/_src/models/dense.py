"""A dense detector: backbone, neck, and heads that predict a box for every anchor."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.heads import Heads
from object_detection._src.models.necks import Neck
from object_detection._src.models.network import OneStageNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.anchors import AnchorGenerator
from object_detection._src.ops.box_coder import BoxCoder, EdgeCoder
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import DetectionBatch, Labels, Losses, shape_of
from slim.backbone import Backbone
from slim.layers import pad_to_multiple
from slim.mode import Mode

# Takes `DenseOutputs`' box_encodings, logits and anchors, and the labels.
LossFunction = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, Labels], Losses]


class DenseOutputs(NamedTuple):
    """What a dense detector predicts for a batch, before decoding."""

    image_size: tf.Tensor  # int32 [2]: the padded images' height and width.
    true_sizes: tf.Tensor
    feature_maps: list[tf.Tensor]  # Finest first.
    anchors: tf.Tensor  # [A, 4], as fractions of the padded image.
    box_encodings: tf.Tensor  # [B, A, 4]: what the box coder turns into boxes.
    logits: tf.Tensor  # [B, A, 1 + C] with the background first, or [B, A, C].
    mask_coefficients: tf.Tensor | None = None  # [B, A, P]: each cell's weights of the prototypes.
    prototypes: tf.Tensor | None = None  # [B, h, w, P].
    keypoint_encodings: tf.Tensor | None = None  # [B, A, K * 2]: y, x from the anchor, in its size.
    keypoint_logits: tf.Tensor | None = None  # [B, A, K].


@dataclass(frozen=True)
class DenseDecoding:
    """How the heads' numbers become boxes and scores."""

    anchors: AnchorGenerator
    coder: BoxCoder | EdgeCoder
    to_scores: Callable[[tf.Tensor], tf.Tensor]
    nms: NonMaxSuppression
    encoding_range: tuple[float, float] | None = None


class DenseNetwork(OneStageNetwork[DenseOutputs]):
    """What SSD and the anchor-free detector share. They differ in anchors, coder and loss."""

    raw_outputs: tuple[str, ...] = ("box_encodings", "logits")

    def __init__(
        self,
        num_classes: int,
        backbone: Backbone,
        neck: Neck,
        heads: Heads,
        decoding: DenseDecoding,
        loss_function: LossFunction,
        size_multiple: int = 1,
    ) -> None:
        super().__init__()
        self.num_classes, self.size_multiple = num_classes, size_multiple
        self.max_detections = min(decoding.nms.max_total, decoding.nms.max_per_class)
        self.backbone, self.neck, self.heads = backbone, neck, heads
        self.decoding, self.loss_function, self.nms = decoding, loss_function, decoding.nms

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> DenseOutputs:
        size = shape_of(images)[1:3]
        maps = self.neck(self.backbone(pad_to_multiple(images, self.size_multiple), mode), mode)
        box_encodings, logits = self.heads(maps, mode)
        if self.decoding.encoding_range is not None:
            box_encodings = tf.clip_by_value(box_encodings, *self.decoding.encoding_range)
        anchors = self.decoding.anchors([shape_of(x)[1:3] for x in maps], size)
        return DenseOutputs(tf.stack(size), true_sizes, maps, anchors, box_encodings, logits)

    def loss(self, outputs: DenseOutputs, labels: Labels) -> Losses:
        return self.loss_function(outputs.box_encodings, outputs.logits, outputs.anchors, labels)

    def decode(self, outputs: DenseOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns every anchor's box [B, A, 4], and its scores in the shape of the logits."""
        boxes = self.decoding.coder.decode(outputs.box_encodings, outputs.anchors)
        return boxes, self.decoding.to_scores(outputs.logits)

    def candidates(self, outputs: DenseOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns boxes [B, A, 4] as fractions of the padded image, and scores [B, A, C]."""
        boxes, scores = self.decode(outputs)
        if scores.shape[-1] == self.num_classes:
            return boxes, scores
        return boxes, tf.split(scores, [1, self.num_classes], axis=-1)[1]  # Less the background.

    def postprocess(self, outputs: DenseOutputs) -> DetectionBatch:
        boxes, scores = self.candidates(outputs)
        windows = box_ops.true_windows(outputs.true_sizes, outputs.image_size)
        return self.decoding.nms(boxes[:, :, tf.newaxis], scores, windows)

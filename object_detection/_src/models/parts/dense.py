"""The base of dense detectors, whose heads predict a box and class scores for every anchor.

Boxes are ymin, xmin, ymax, xmax. B counts images, A anchors, C classes, P prototype masks and
K keypoints.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.network import OneStageNetwork
from object_detection._src.models.parts.heads import Heads
from object_detection._src.models.parts.necks import Neck
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.anchors import AnchorGenerator
from object_detection._src.ops.box_coder import BoxCoder, EdgeCoder
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import DetectionBatch, Labels, Losses, shape_of
from slim.backbone import Backbone
from slim.layers import pad_to_multiple
from slim.mode import Mode

# Computes the losses from the box_encodings, logits and anchors of `DenseOutputs`, and the labels.
LossFunction = Callable[[tf.Tensor, tf.Tensor, tf.Tensor, Labels], Losses]


class DenseOutputs(NamedTuple):
    """A dense detector's raw predictions for a batch, before decoding."""

    image_size: tf.Tensor  # int32 [2]: the padded images' height and width.
    true_sizes: tf.Tensor
    feature_maps: list[tf.Tensor]  # The neck's outputs, from the finest to the coarsest.
    anchors: tf.Tensor  # [A, 4], as fractions of the padded image.
    box_encodings: tf.Tensor  # [B, A, 4]: the boxes before the box coder decodes them.
    logits: tf.Tensor  # [B, A, 1 + C] with the background first, or [B, A, C].
    mask_coefficients: tf.Tensor | None = None  # [B, A, P]: each cell's weight for each prototype.
    prototypes: tf.Tensor | None = None  # [B, h, w, P]: the prototype masks.
    # [B, A, K * 2]: y, x offsets from the anchor's centre, in anchor sizes.
    keypoint_encodings: tf.Tensor | None = None
    keypoint_logits: tf.Tensor | None = None  # [B, A, K]: the keypoints' visibility logits.


@dataclass(frozen=True)
class DenseDecoding:
    """The components, such as the box coder and NMS, that turn raw outputs into detections."""

    anchors: AnchorGenerator
    coder: BoxCoder | EdgeCoder
    to_scores: Callable[[tf.Tensor], tf.Tensor]
    nms: NonMaxSuppression
    encoding_range: tuple[float, float] | None = None  # Box encodings are clipped to this range.


class DenseNetwork(OneStageNetwork[DenseOutputs]):
    """The base class of SSD and the anchor-free detector: a backbone, a neck and heads.

    The two detectors differ in their anchors, box coder and loss.
    """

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
        self.num_classes = num_classes
        self.size_multiple = size_multiple  # Images are padded to a multiple of this many pixels.
        self.max_detections = min(decoding.nms.max_total, decoding.nms.max_per_class)
        self.backbone = backbone
        self.neck = neck
        self.heads = heads
        self.decoding = decoding
        self.loss_function = loss_function
        self.nms = decoding.nms

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> DenseOutputs:
        size = shape_of(images)[1:3]
        padded_images = pad_to_multiple(images, self.size_multiple)
        maps = self.neck(self.backbone(padded_images, mode), mode)
        box_encodings, logits = self.heads(maps, mode)
        if self.decoding.encoding_range is not None:
            box_encodings = tf.clip_by_value(box_encodings, *self.decoding.encoding_range)
        anchors = self.decoding.anchors([shape_of(x)[1:3] for x in maps], size)
        return DenseOutputs(tf.stack(size), true_sizes, maps, anchors, box_encodings, logits)

    def loss(self, outputs: DenseOutputs, labels: Labels) -> Losses:
        return self.loss_function(outputs.box_encodings, outputs.logits, outputs.anchors, labels)

    def decode(self, outputs: DenseOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns every anchor's decoded box [B, A, 4] and its class scores.

        The scores have the same shape as `outputs.logits`, including any background column.
        """
        boxes = self.decoding.coder.decode(outputs.box_encodings, outputs.anchors)
        return boxes, self.decoding.to_scores(outputs.logits)

    def candidates(self, outputs: DenseOutputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns every anchor's box and class scores, before NMS.

        Boxes are [B, A, 4], as fractions of the padded image. Scores are [B, A, C], without the
        background.
        """
        boxes, scores = self.decode(outputs)
        if scores.shape[-1] == self.num_classes:
            return boxes, scores
        _, class_scores = tf.split(scores, [1, self.num_classes], axis=-1)  # Drops the background.
        return boxes, class_scores

    def postprocess(self, outputs: DenseOutputs) -> DetectionBatch:
        boxes, scores = self.candidates(outputs)
        windows = box_ops.true_windows(outputs.true_sizes, outputs.image_size)
        # TensorFlow.js's conversion commands cut an SSD's frozen graph at these two nodes.
        shared_boxes = tf.expand_dims(boxes, 2, name="ExpandDims_1")
        scores = tf.identity(scores, name="Slice")
        return self.decoding.nms(shared_boxes, scores, windows)

"""What every detector offers to training and evaluation."""

import abc
from collections.abc import Sequence
from typing import Any, Generic, TypeVar

import tensorflow as tf

from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import DetectionBatch, Labels, Losses
from slim.backbone import Backbone
from slim.mode import Mode
from slim.quantization import Quantizer

Outputs = TypeVar("Outputs")


class DetectionNetwork(tf.Module, abc.ABC, Generic[Outputs]):
    """A detector's layers, loss and decoding: normalize, predict, then loss or postprocess."""

    backbone: Backbone
    nms: NonMaxSuppression  # What gives the final detections.
    num_classes: int
    max_detections: int
    max_objects = 0  # The most that it can learn in one image, or 0 for any number.
    has_masks = False
    num_keypoints = 0
    quantizer: Quantizer | None = None  # In quantization-aware training.
    pads_after_normalizing = False  # The resizer's padding value counts after `normalize`.
    # Evaluation's loss is the mean of each image's own, as upstream's is at its batch size of 1.
    evaluates_loss_by_image = False

    @property
    def detail_names(self) -> tuple[str, ...]:
        """The optional fields of `DetectionBatch` that `postprocess` fills."""
        return ("masks",) * self.has_masks + ("keypoints", "keypoint_scores") * bool(
            self.num_keypoints
        )

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        """Maps resized RGB images from 0 to 255 to what `predict` takes."""
        return self.backbone.normalize(images)

    def frozen_names(self) -> frozenset[str]:
        """Returns the names of the variables that training leaves alone."""
        return self.backbone.frozen_names

    @abc.abstractmethod
    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> Outputs:
        """Runs the network on normalized images [B, H, W, 3].

        `true_sizes` is int32 [B, 2]: each image's height and width without its padding. In
        training, a two-stage detector needs the labels to choose its regions.
        """

    @abc.abstractmethod
    def loss(self, outputs: Outputs, labels: Labels) -> Losses:
        """Returns the losses, without regularization."""

    def evaluation_losses(self, outputs: Outputs, labels: Labels) -> Losses:
        """Returns losses to sum over a whole data set, and then divide by the summed normalizer.

        That is how a training batch's are normalized. A mean over images would be higher than
        training's loss wherever some images have few objects or none.
        """
        losses = self.loss(outputs, labels)
        if not self.evaluates_loss_by_image:
            return losses
        divisors = tf.maximum(losses.normalizer, 1.0)
        terms = {tag: term / divisors for tag, term in losses.terms.items()}
        return Losses(terms, normalizer=tf.ones_like(divisors))

    def anchor_boxes(self, outputs: Outputs) -> tf.Tensor | None:
        """Returns the anchors [A, 4] as fractions of the padded image, if targets depend on any."""
        return None

    @abc.abstractmethod
    def postprocess(self, outputs: Outputs) -> DetectionBatch:
        """Returns the detections, best first."""


class SplitNetwork(DetectionNetwork[Outputs]):
    """A detector whose `predict` has two halves, so that the frozen half's output can be stored."""

    has_frozen_stages: bool
    reads_pixels = False  # Whether the second half looks at the image too.

    @abc.abstractmethod
    def frozen_features(self, images: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Runs the frozen stages on normalized images [B, H, W, 3], and returns [B, ...]."""

    @abc.abstractmethod
    def predict_from(
        self,
        features: tf.Tensor,
        pixels: tf.Tensor,
        true_sizes: tf.Tensor,
        mode: Mode,
        labels: Labels | None = None,
    ) -> Outputs:
        """Runs the rest of `predict` on what `frozen_features` returned.

        `pixels` are the resized images [B, H, W, 3] before `normalize`, of any type. Unless the
        network `reads_pixels`, only their height and width count, and they may have no channels.
        """


class OneStageNetwork(DetectionNetwork[Outputs]):
    """A detector whose boxes are a fixed function of its outputs, as TFLite and ONNX need."""

    # Whether the network itself ranks candidates and refines the best. A rounding error can then
    # change which are refined, and 8-bit activations cannot hold the crops' coordinates.
    has_proposals = False
    raw_outputs: tuple[str, ...]  # The fields of `Outputs` that `candidates` and `details` read.

    def raw(self, outputs: Outputs) -> dict[str, tf.Tensor]:
        """Returns the tensors that pass from an export's network to its decoding."""
        return {name: getattr(outputs, name) for name in self.raw_outputs}

    def with_raw(self, outputs: Any, raw: Sequence[tf.Tensor]) -> Outputs:
        """Puts others in those tensors' places."""
        return outputs._replace(**dict(zip(self.raw_outputs, raw, strict=True)))

    @abc.abstractmethod
    def candidates(self, outputs: Outputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns boxes [B, A, 4] as fractions of the padded image, and scores [B, A, C]."""

    def details(
        self, outputs: Outputs, sources: tf.Tensor, boxes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns the fields in `detail_names` for some candidates, which are int32 [B, M].

        Their boxes [B, M, 4], and the keypoints, are fractions of the padded image.
        """
        return {}

    def all_candidates(self, outputs: Outputs) -> tuple[tf.Tensor, tf.Tensor]:
        """As `candidates`, with every box that rounding could turn into one."""
        return self.candidates(outputs)

    def top_detections(self, outputs: Outputs, limit: int) -> DetectionBatch:
        """Returns at most `limit` detections for each image, for a graph without TFLite's NMS."""
        found = self.postprocess(outputs)
        boxes, scores, classes, sources = (values[:, :limit] for values in found[:4])
        return DetectionBatch(boxes, scores, classes, sources, tf.minimum(found.counts, limit))

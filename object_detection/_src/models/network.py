"""Defines the interfaces that detectors offer to training, evaluation and export.

Boxes are ymin, xmin, ymax, xmax. B counts images, A candidate boxes, M detections and C classes.
"""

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
    """The base class of every detector: its layers, its loss and its decoding.

    Callers run `normalize`, then `predict`, and then either `loss` or `postprocess`.
    """

    backbone: Backbone
    nms: NonMaxSuppression  # The NMS that selects the final detections.
    num_classes: int
    max_detections: int
    max_objects = 0  # The most objects that training can match in one image, or 0 for no limit.
    has_masks = False
    num_keypoints = 0
    quantizer: Quantizer | None = None  # Set only for quantization-aware training.
    # Whether the resizer's padding value is a value after `normalize`, and not a pixel value.
    pads_after_normalizing = False
    # Whether the evaluation loss is normalized per image and then averaged, as it is upstream,
    # where evaluation has a batch size of 1.
    evaluates_loss_by_image = False

    @property
    def detail_names(self) -> tuple[str, ...]:
        """The names of the optional outputs that this model predicts, besides boxes and scores.

        They are any of "masks", "keypoints" and "keypoint_scores", all fields of `DetectionBatch`.
        """
        names: list[str] = []
        if self.has_masks:
            names.append("masks")
        if self.num_keypoints:
            names += ["keypoints", "keypoint_scores"]
        return tuple(names)

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        """Maps resized RGB images, with values from 0 to 255, to the range that `predict` takes."""
        return self.backbone.normalize(images)

    def frozen_names(self) -> frozenset[str]:
        """Returns the names of the frozen variables, which training does not update."""
        return self.backbone.frozen_names

    @abc.abstractmethod
    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> Outputs:
        """Runs the network, and returns its raw outputs for `loss` or `postprocess`.

        Args:
            images: [B, H, W, 3]: the normalized images.
            true_sizes: int32 [B, 2]: each image's height and width without its padding.
            mode: The settings of the forward pass.
            labels: The ground truth. A two-stage detector samples its training regions from it.
        """

    @abc.abstractmethod
    def loss(self, outputs: Outputs, labels: Labels) -> Losses:
        """Returns each image's loss terms for the outputs of `predict`, without regularization."""

    def evaluation_losses(self, outputs: Outputs, labels: Labels) -> Losses:
        """Returns each image's loss terms and normalizer (such as its object count) for evaluation.

        The caller sums each term over the data set, and divides it by the sum of the normalizers.
        By default, this method returns the same as `loss`, so the data set is treated like one
        large training batch.

        If `evaluates_loss_by_image` is set, this method divides each image's terms by that image's
        normalizer, and returns normalizers of 1. The caller then gets the mean of the per-image
        losses. That mean is higher than the training loss when some images have few objects or
        none.
        """
        losses = self.loss(outputs, labels)
        if not self.evaluates_loss_by_image:
            return losses
        divisors = tf.maximum(losses.normalizer, 1.0)
        terms = {tag: term / divisors for tag, term in losses.terms.items()}
        return Losses(terms, normalizer=tf.ones_like(divisors))

    def anchor_boxes(self, outputs: Outputs) -> tf.Tensor | None:
        """Returns the anchors [A, 4], as fractions of the padded image.

        Returns None if the network's training targets do not depend on anchors.
        """
        return None

    @abc.abstractmethod
    def postprocess(self, outputs: Outputs) -> DetectionBatch:
        """Decodes the outputs of `predict` into detections, sorted by falling score."""


class SplitNetwork(DetectionNetwork[Outputs]):
    """A detector whose forward pass splits into frozen stages and the layers after them.

    Training can then cache the frozen stages' output, and run only the later layers.
    """

    has_frozen_stages: bool
    reads_pixels = False  # Whether `predict_from` reads the images as well as the features.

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
        """Runs the layers after the frozen stages, and returns the same outputs as `predict`.

        Args:
            features: The result of `frozen_features`.
            pixels: [B, H, W, 3]: the resized images before `normalize`, of any dtype. If
                `self.reads_pixels` is false, only their height and width are used, so the last axis
                may have a size of 0.
            true_sizes: int32 [B, 2]: each image's height and width without its padding.
            mode: The settings of the forward pass.
            labels: The ground truth, as for `predict`.
        """


class OneStageNetwork(DetectionNetwork[Outputs]):
    """A detector whose boxes can be decoded from its output tensors without running more layers.

    Export to TFLite and ONNX relies on this to separate the network from the box decoding.
    """

    # Whether the network itself ranks candidates and refines the best. A rounding error can then
    # change which candidates are refined, and 8-bit activations cannot hold the crops' coordinates.
    has_proposals = False
    raw_outputs: tuple[str, ...]  # The fields of `Outputs` that `candidates` and `details` read.

    def raw(self, outputs: Outputs) -> dict[str, tf.Tensor]:
        """Returns the output tensors that box decoding needs, keyed by name.

        They are the fields of `outputs` that `self.raw_outputs` names. In an exported model, they
        are the inputs of the decoding step.
        """
        return {name: getattr(outputs, name) for name in self.raw_outputs}

    def with_raw(self, outputs: Any, raw: Sequence[tf.Tensor]) -> Outputs:
        """Returns a copy of `outputs` with the fields named in `self.raw_outputs` replaced.

        Those fields are the inputs of box decoding. `raw` lists their new values, in that order.
        """
        return outputs._replace(**dict(zip(self.raw_outputs, raw, strict=True)))

    @abc.abstractmethod
    def candidates(self, outputs: Outputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the candidate boxes and their class scores, before NMS.

        Boxes are [B, A, 4], as fractions of the padded image. Scores are [B, A, C].
        """

    def details(
        self, outputs: Outputs, sources: tf.Tensor, boxes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns the masks and keypoints of the selected boxes, if the model predicts them.

        The dict's keys are those of `detail_names`: "masks", "keypoints" and "keypoint_scores".

        Args:
            outputs: The result of `predict`.
            sources: int32 [B, M]: the indices of the selected candidates.
            boxes: [B, M, 4]: the selected candidates' boxes. These and the returned keypoints are
                fractions of the padded image.
        """
        return {}

    def all_candidates(self, outputs: Outputs) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns every predicted box with all its class scores, in the format of `candidates`.

        This is for comparing an exported model with the original. `candidates` is unsuitable for
        that, because in some detectors it keeps only the heatmap peaks or each box's best class,
        and a rounding error can change what is kept.
        """
        return self.candidates(outputs)

    def top_detections(self, outputs: Outputs, limit: int) -> DetectionBatch:
        """Returns each image's `limit` highest-scoring detections, without masks or keypoints.

        TFLite export calls this for a model that does not use TFLite's own NMS op.
        """
        detections = self.postprocess(outputs)
        return DetectionBatch(
            boxes=detections.boxes[:, :limit],
            scores=detections.scores[:, :limit],
            classes=detections.classes[:, :limit],
            sources=detections.sources[:, :limit],
            counts=tf.minimum(detections.counts, limit),
        )

"""Splits a one-stage detector into network, decoding and NMS, for export to TFLite and ONNX.

The exported graphs take images [B, H, W, 3] that are already resized and padded. Their pixel values
run from -1 to 1 for every backbone, because most on-device inference scripts normalize images to
that range.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.export.serving import zeroed_padding
from object_detection._src.inference.resizing import HALF_RANGE
from object_detection._src.loader.resizers import FixedShape
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.families import FAMILIES
from object_detection._src.models.network import OneStageNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.ops.structures import shape_of
from slim.mode import Mode

LEAST_SCORE = 1e-8


class OneStage:
    """Splits a fixed-input-size, one-stage detector into network, decoding and NMS, for export.

    Attributes:
        name: The model's name.
        detector: The model's network.
        image: The spec of the input, [B, H, W, channels]. B is 1, or None for any batch size.
        rounds: Whether the graph includes the fake quantization of quantization-aware training.
        example: The network's outputs for a blank image, which give the shapes and the anchors.
    """

    def __init__(
        self, model: Model, format_name: str, *, rounds: bool = False, dynamic_batch: bool = False
    ) -> None:
        """Checks that the model is a supported one-stage detector, and runs it on a blank image.

        Args:
            model: The model to export.
            format_name: The export format, for error messages.
            rounds: Whether to include a quantization-aware model's fake quantization ops, which
                give the converter the range of each tensor.
            dynamic_batch: Whether the graphs take any number of images, and not only one.

        Raises:
            UserError: If the model has two stages, no fixed input size, or predicts masks and also
                pads its input images.
        """
        detector = model.detector
        size = model.resizer.output_size
        if not isinstance(detector, OneStageNetwork):
            *names, last = (name for family in FAMILIES for name in family.one_stage_models)
            raise UserError(
                f"{format_name} does not support {model.name}, which has two stages. The "
                f"supported models are {', '.join(names)} and {last}. Export a SavedModel, or "
                "ONNX with NMS, instead."
            )
        if size is None:
            raise UserError(
                f"{format_name} needs a fixed input size. Use fixed_shape_resizer, or "
                "keep_aspect_ratio_resizer with pad_to_max_dimension: true. Or export a "
                "SavedModel, or ONNX with NMS."
            )
        if not self.fits(model):
            raise UserError(
                f"{format_name} does not support masks for a model that pads its input images. "
                "Use fixed_shape_resizer, or export ONNX or a SavedModel."
            )
        self.name = model.name
        self.detector: Any = detector
        batch_size = None if dynamic_batch else 1
        self.image = tf.TensorSpec([batch_size, *size, model.resizer.channels], name="image")
        self.rounds = rounds
        self.example = self.predict(tf.zeros([1, *self.image.shape[1:]]))

    @staticmethod
    def fits(model: Model) -> bool:
        """Returns whether `OneStage` supports a model.

        The model must have one stage and a fixed input size. If it predicts masks, it must also
        resize images by stretching them, without padding.
        """
        if model.detector.has_masks:
            has_fixed_size = isinstance(model.resizer, FixedShape)
        else:
            has_fixed_size = bool(model.resizer.output_size)
        return isinstance(model.detector, OneStageNetwork) and has_fixed_size

    @property
    def raw_specs(self) -> list[tf.TensorSpec]:
        """The names and shapes of the network's raw outputs, as `network` returns them.

        `candidates` takes these tensors as its arguments.
        """
        raw = self.detector.raw(self.example)
        return [
            tf.TensorSpec(self.image.shape[:1] + x.shape[1:], name=name) for name, x in raw.items()
        ]

    @property
    def nms(self) -> NonMaxSuppression:
        """The NMS settings for the export: hard, per-class NMS with the config's thresholds.

        The maximum numbers of detections also come from the config.
        """
        nms = self.detector.nms
        threshold = max(nms.score_threshold, LEAST_SCORE)
        return dataclasses.replace(
            nms, score_threshold=threshold, soft_sigma=0.0, classes_per_box=None
        )

    def sigmoid_outputs(self) -> list[str]:
        """Returns the names of the network's outputs that hold logits for a sigmoid.

        Each output is tested by filling it with a very low value, and decoding the scores. After a
        sigmoid all scores are then near 0, whereas after a softmax they are not.
        """

        def best_score(lowered_output: str) -> float:
            raw = (
                tf.fill([1, *spec.shape[1:]], -30.0 if spec.name == lowered_output else 0.0)
                for spec in self.raw_specs
            )
            return float(tf.reduce_max(self.candidates(*raw)["scores"]))

        return [spec.name for spec in self.raw_specs if best_score(spec.name) < LEAST_SCORE]

    def predict(self, normalized: tf.Tensor) -> Any:
        """Runs the detector in inference mode on already normalized images [B, H, W, C]."""
        true_sizes = self._true_sizes(normalized)
        return self.detector.predict(normalized, true_sizes, Mode(False, rounds=self.rounds))

    def network(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        """Runs the network on images [B, H, W, C] from -1 to 1, and returns its raw outputs."""
        outputs = self.predict(_normalize_by_convolution(self.detector.normalize, image))
        return self.detector.raw(outputs)

    def candidates(self, *raw: tf.Tensor) -> dict[str, tf.Tensor]:
        """Decodes the network's raw outputs into the candidates for NMS.

        Returns:
            "boxes" [B, A, 4], as ymin, xmin, ymax, xmax in fractions of the padded image, and
            "scores" [B, A, C].
        """
        boxes, scores = self.detector.candidates(self._outputs(raw))
        return {"boxes": boxes, "scores": scores}

    def details(
        self, raw: Iterable[tf.Tensor], sources: tf.Tensor, boxes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns the masks and keypoints, if the model has any, of the detections that NMS kept.

        Args:
            raw: The network's raw outputs.
            sources: [B, M]: each detection's index among the boxes before NMS.
            boxes: [B, M, 4]: the detections' boxes. An empty box marks a padding row, whose masks
                and keypoints are zeros.
        """
        details = self.detector.details(self._outputs(raw), sources, boxes)
        is_filled = box_ops.area(boxes) > 0
        return {name: zeroed_padding(values, is_filled) for name, values in details.items()}

    def _outputs(self, raw: Iterable[tf.Tensor]) -> Any:
        """Packs a flat list of raw output tensors into the structure that `predict` returns."""
        return self.detector.with_raw(self.example, list(raw))

    def _true_sizes(self, batch: tf.Tensor) -> tf.Tensor:
        """Returns the model's fixed input size (height, width), repeated for each image: [B, 2].

        The result is int32. `batch` is any tensor [B, ...], and only gives the batch size B.
        """
        return tf.tile([self.image.shape.as_list()[1:3]], [shape_of(batch)[0], 1])


def _normalize_by_convolution(
    normalize: Callable[[tf.Tensor], tf.Tensor], image: tf.Tensor
) -> tf.Tensor:
    """Applies the backbone's input normalization, as one 1x1 convolution.

    `image` has values from -1 to 1. `normalize` is the backbone's normalization function, which
    takes values from 0 to 255 and is always affine. The conversion between these ranges and the
    normalization are merged into one op, so that an int8 model incurs the quantization error only
    once.
    """
    channels = image.shape[3]
    probes = tf.concat([tf.zeros([1, channels]), tf.eye(channels)], axis=0)
    mapped = normalize((probes + 1) * HALF_RANGE)
    kernel = (mapped[1:] - mapped[0])[tf.newaxis, tf.newaxis]
    return tf.nn.bias_add(tf.nn.conv2d(image, kernel, 1, "VALID"), mapped[0])

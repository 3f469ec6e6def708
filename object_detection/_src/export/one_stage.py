"""A one-stage detector in the parts that TFLite and ONNX take: network, candidates and NMS.

Their graphs take one image [1, H, W, 3] that is resized and padded already, from -1 to 1, whatever
the backbone's own range. Most scripts for devices scale it so.
"""

import dataclasses
from collections.abc import Callable, Iterable
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.export.serving import zeroed_padding
from object_detection._src.inference.resizing import HALF_RANGE
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.families import FAMILIES
from object_detection._src.models.network import OneStageNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.pipeline.resizers import FixedShape
from slim.mode import Mode

LEAST_SCORE = 1e-8


class OneStage:
    """A one-stage model at one input size. Any other model is refused."""

    def __init__(self, model: Model, format_name: str, *, rounds: bool = False) -> None:
        """With `rounds`, a quantization-aware model states the range of each tensor."""
        detector, size = model.detector, model.resizer.output_size
        if not isinstance(detector, OneStageNetwork):
            *names, last = (name for family in FAMILIES for name in family.one_stage_models)
            raise UserError(
                f"{format_name} cannot hold {model.name}, which has two stages. It takes "
                f"{', '.join(names)} and {last}. A SavedModel, or ONNX with NMS, holds any "
                "model."
            )
        if size is None:
            raise UserError(
                f"{format_name} needs one input size. Use fixed_shape_resizer, or "
                "keep_aspect_ratio_resizer with pad_to_max_dimension: true. Or export a "
                "SavedModel, or ONNX with NMS."
            )
        if not self.fits(model):
            raise UserError(
                f"{format_name} cannot hold the masks of a padded image, as it does not know where "
                "the padding starts. Use fixed_shape_resizer, or export ONNX or a SavedModel."
            )
        self.name = model.name
        self.detector: Any = detector
        self.image = tf.TensorSpec([1, *size, model.resizer.channels], name="image")
        self.rounds = rounds
        self.example = self.predict(tf.zeros(self.image.shape))

    @staticmethod
    def fits(model: Model) -> bool:
        detector, resizer = model.detector, model.resizer
        has_one_size = (
            isinstance(resizer, FixedShape) if detector.has_masks else resizer.output_size
        )
        return isinstance(detector, OneStageNetwork) and bool(has_one_size)

    @property
    def raw_specs(self) -> list[tf.TensorSpec]:
        raw = self.detector.raw(self.example)
        return [tf.TensorSpec(x.shape, name=name) for name, x in raw.items()]

    @property
    def nms(self) -> NonMaxSuppression:
        """The regular kind, with the config's limits."""
        nms = self.detector.nms
        threshold = max(nms.score_threshold, LEAST_SCORE)
        return dataclasses.replace(
            nms, score_threshold=threshold, soft_sigma=0.0, classes_per_box=None
        )

    def sigmoid_outputs(self) -> list[str]:
        """Names the network's outputs that become scores one by one, and not through a softmax."""

        def best_score(low: str) -> float:
            raw = (
                tf.fill(spec.shape, -30.0 if spec.name == low else 0.0) for spec in self.raw_specs
            )
            return float(tf.reduce_max(self.candidates(*raw)["scores"]))

        return [spec.name for spec in self.raw_specs if best_score(spec.name) < LEAST_SCORE]

    def predict(self, normalized: tf.Tensor) -> Any:
        true_sizes = tf.constant([self.image.shape.as_list()[1:3]])
        return self.detector.predict(normalized, true_sizes, Mode(False, rounds=self.rounds))

    def network(self, image: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = self.predict(_in_one_step(self.detector.normalize, image))
        return self.detector.raw(outputs)

    def candidates(self, *raw: tf.Tensor) -> dict[str, tf.Tensor]:
        """Returns boxes [1, A, 4] as fractions of the padded image, and scores [1, A, C]."""
        boxes, scores = self.detector.candidates(self._outputs(raw))
        return {"boxes": boxes, "scores": scores}

    def details(
        self, raw: Iterable[tf.Tensor], sources: tf.Tensor, boxes: tf.Tensor
    ) -> dict[str, tf.Tensor]:
        """Returns any masks and keypoints of the candidates [1, M] that NMS has kept.

        They are zeros for the empty `boxes` [1, M, 4] that pad the list.
        """
        details = self.detector.details(self._outputs(raw), sources, boxes)
        is_filled = box_ops.area(boxes) > 0
        return {name: zeroed_padding(values, is_filled) for name, values in details.items()}

    def _outputs(self, raw: Iterable[tf.Tensor]) -> Any:
        return self.detector.with_raw(self.example, list(raw))


def _in_one_step(normalize: Callable[[tf.Tensor], tf.Tensor], image: tf.Tensor) -> tf.Tensor:
    """Every normalization is affine. As one product, it is rounded only once in int8."""
    channels = image.shape[3]
    probes = tf.concat([tf.zeros([1, channels]), tf.eye(channels)], axis=0)
    mapped = normalize((probes + 1) * HALF_RANGE)
    kernel = (mapped[1:] - mapped[0])[tf.newaxis, tf.newaxis]
    return tf.nn.bias_add(tf.nn.conv2d(image, kernel, 1, "VALID"), mapped[0])

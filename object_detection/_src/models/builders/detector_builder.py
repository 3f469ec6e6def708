"""Builds a detector and its image resizer from a config's `model` block.

The result also says under which key each layer's weights are stored in a checkpoint.
"""

import contextlib
from dataclasses import dataclass, replace
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import SettingError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config import support
from object_detection._src.config.bounds import out_of_bounds
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.settings import Setting, enum_name, require
from object_detection._src.config.watching import Watched
from object_detection._src.loader.resizer_builder import build_resizer, padding_after
from object_detection._src.loader.resizers import Resizer
from object_detection._src.models.families import family_of, field_support
from object_detection._src.models.family import Family
from object_detection._src.models.network import DetectionNetwork
from object_detection._src.models.registered.foreign_network import seeded_initializers
from object_detection._src.models.registered.registry import is_registered
from object_detection._src.weights.layout import Layout
from object_detection.protos import model_pb2
from slim.conv import Conv
from slim.mode import INFERENCE
from slim.weights import initialize, layers_of, placeholder_kernels


@dataclass(frozen=True)
class Model:
    """A built detector, with its image resizer and the mapping of its layers to checkpoint keys.

    `build_model` creates one from a config's `model` block.
    """

    name: str  # The feature extractor's type.
    family: Family
    detector: DetectionNetwork[Any]
    resizer: Resizer
    layout: Layout
    unread: list[Setting]  # The config's settings that the builder never read: they have no effect.

    @property
    def trains_in_bfloat16(self) -> bool:
        """Whether training defaults to bfloat16 on a CPU that has bfloat16 instructions.

        This is false for a model with depthwise convolutions, because those are limited by memory
        bandwidth, and the extra dtype casts cost more time than bfloat16 saves. It is also false
        for quantization-aware training, which must simulate 8-bit rounding exactly.
        """
        has_depthwise = any(conv.is_depthwise for conv in layers_of(self.detector, Conv))
        is_quantized = self.detector.quantizer is not None
        return self.family.trains_in_bfloat16 and not (has_depthwise or is_quantized)

    @property
    def predicts_in_bfloat16(self) -> bool:
        """Whether inference defaults to bfloat16 on a CPU that has bfloat16 instructions."""
        return self.family.predicts_in_bfloat16 and self.trains_in_bfloat16

    def outputs_for(self, image: tf.Tensor) -> Any:
        """Returns the network's raw outputs for one RGB image [H, W, 3], in inference mode.

        The image is resized and normalized first.
        """
        resized, size, _ = self.resizer(image)
        images = self.detector.normalize(resized[tf.newaxis])
        return self.detector.predict(images, size[tf.newaxis], INFERENCE)


def mistakes_in(message: Any, prefix: str = "") -> list[SettingError]:
    """Returns an error for each setting in a config message that is unsupported or out of range.

    The functions that build a model assume that its config has no such errors.

    Args:
        message: Any message of a pipeline config.
        prefix: The message's path in the config, such as "model.", for the errors' field names.
    """
    refused = []
    advice = field_support().refused
    for setting in support.listed_settings(message, advice, prefix):
        field = setting.descriptor
        if field.message_type:
            subject = "this"
        elif field.enum_type:
            subject = f"the value {enum_name(setting.owner, field.name)}"
        else:
            subject = f"the value {setting.value}"
        problem = f"{subject} is not supported. {advice[setting.key]}"
        refused.append(SettingError(setting.path, problem))
    return refused + list(out_of_bounds(message, prefix))


def build_model(
    config: model_pb2.DetectionModel, seed: int | None = None, *, initializes: bool = True
) -> Model:
    """Checks a config's `model` block, and builds its model with randomly initialized weights.

    Args:
        config: The `model` block.
        seed: The seed of the weight initialization, or None for different weights on each call.
        initializes: False skips the initialization, for a caller that loads all weights from a
            checkpoint next.

    Raises:
        SettingError: If a setting is missing, unsupported or out of range.
    """
    mistakes = mistakes_in(config, "model.")
    if mistakes:
        raise mistakes[0]
    family, block = family_of(config)
    watched: Any = Watched(block, f"model.{family.name}.")
    require(
        watched.HasField("feature_extractor"),
        f"model.{family.name}",
        f"there is no feature_extractor. This happens if a script sets "
        f"model.{family.name}.num_classes in a config for another architecture: `model` is a "
        "protobuf oneof, so that assignment deletes the model's settings. Set num_classes under "
        "the config's own architecture.",
    )
    require(
        watched.num_classes, f"{family.name}.num_classes", "set it to the label map's largest id."
    )
    resizer = build_resizer(watched.image_resizer)
    with contextlib.ExitStack() as stack:
        if seed is not None and is_registered(watched.feature_extractor.type):
            stack.enter_context(seeded_initializers(seed))
        if not initializes:
            stack.enter_context(placeholder_kernels())
        detector, layout = family.build(watched, resizer.channels)
    if initializes:
        initialize(detector, seed)
    if detector.pads_after_normalizing:
        resizer = padding_after(detector.normalize, resizer)
    return Model(
        name=watched.feature_extractor.type,
        family=family,
        detector=detector,
        resizer=resizer,
        layout=layout,
        unread=watched.unread(),
    )


def build_for(
    pipeline: Pipeline, findings: Findings, seed: int | None = None, *, initializes: bool = True
) -> Model:
    """Builds the model that a pipeline config describes, with randomly initialized weights.

    If the config's `graph_rewriter` asks for quantization, the model is prepared for
    quantization-aware training. If the model does not support that, a warning for the user is added
    to `findings`. `seed` and `initializes` are as in `build_model`.
    """
    with pipeline.locating_errors():
        model = build_model(pipeline.config.model, seed, initializes=initializes)
    if not pipeline.config.graph_rewriter.HasField("quantization"):
        return model
    ranges = model.family.quantize(model.detector, model.layout, model.resizer.channels)
    if ranges is None:
        problem = (
            "this has no effect: quantization-aware training supports only SSD models other than "
            f"EfficientDet. To quantize another model, export it with {flag('quantize')}."
        )
        findings.warn(pipeline.describe("graph_rewriter", problem))
    return replace(model, layout=[*model.layout, *(ranges or ())])

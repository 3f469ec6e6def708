"""`DetectionModel` to a detector, with its resizer and its checkpoint layout."""

from dataclasses import dataclass
from typing import Any

from object_detection.builders import support
from object_detection.builders.bounds import out_of_bounds
from object_detection.builders.resizer_builder import build_resizer
from object_detection.builders.settings import enum_name, require
from object_detection.builders.ssd_builder import build_ssd
from object_detection.checkpoints.layout import Layout
from object_detection.checkpoints.ssd_layout import ssd_layout
from object_detection.core.errors import SettingError
from object_detection.inputs.resizers import Resizer
from object_detection.models.detector import Detector
from object_detection.protos import model_pb2
from slim.layers import initialize


@dataclass(frozen=True)
class Model:
    name: str  # The feature extractor's type.
    detector: Detector[Any]
    resizer: Resizer
    layout: Layout


def mistakes_in(message: Any, prefix: str = "") -> list[SettingError]:
    """Returns the settings that are unsupported or out of range. Builders assume none."""
    refused = []
    for setting in support.listed_settings(message, support.REFUSED, prefix):
        field = setting.descriptor
        value = enum_name(setting.owner, field.name) if field.enum_type else setting.value
        subject = "this" if field.message_type else f"the value {value}"
        problem = f"{subject} is not supported. {support.REFUSED[setting.key]}"
        refused.append(SettingError(setting.path, problem))
    return refused + list(out_of_bounds(message, prefix))


def build_model(config: model_pb2.DetectionModel, seed: int | None = None) -> Model:
    for mistake in mistakes_in(config, "model."):
        raise mistake
    require(
        config.HasField("ssd"), "model", "the block is missing or empty. It needs an ssd block."
    )
    require(
        config.ssd.HasField("feature_extractor"),
        "model.ssd",
        "the block has no feature_extractor. A script that sets model.ssd.num_classes on another "
        "kind of model erases that model: set num_classes in the block that the config has.",
    )
    resizer = build_resizer(config.ssd.image_resizer)
    detector = build_ssd(config.ssd, resizer.channels)
    initialize(detector, seed)
    return Model(config.ssd.feature_extractor.type, detector, resizer, ssd_layout(detector))

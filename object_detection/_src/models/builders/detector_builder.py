"""`DetectionModel` to a detector, with its resizer and its checkpoint layout."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from object_detection._src.base.errors import SettingError
from object_detection._src.config import support
from object_detection._src.config.bounds import out_of_bounds
from object_detection._src.config.settings import Setting, enum_name, require
from object_detection._src.config.watching import Watched
from object_detection._src.models.anchor_free.builder import build_anchor_free
from object_detection._src.models.builders.feature_types import FEATURE_TYPES
from object_detection._src.models.center_net.builder import build_center_net
from object_detection._src.models.center_net.layout import center_net_layout
from object_detection._src.models.faster_rcnn.builder import build_faster_rcnn
from object_detection._src.models.faster_rcnn.layout import faster_rcnn_layout
from object_detection._src.models.network import DetectionNetwork
from object_detection._src.models.ssd.builder import build_ssd
from object_detection._src.models.ssd.layout import ssd_layout
from object_detection._src.pipeline.resizer_builder import build_resizer, padding_after
from object_detection._src.pipeline.resizers import Resizer
from object_detection._src.weights.layout import Layout
from object_detection.protos import model_pb2
from slim.weights import initialize

_FAMILIES: dict[
    str, tuple[Callable[[Any, int], DetectionNetwork[Any]], Callable[[Any], Layout]]
] = {
    "ssd": (build_ssd, ssd_layout),
    "faster_rcnn": (build_faster_rcnn, faster_rcnn_layout),
    "center_net": (build_center_net, center_net_layout),
    "anchor_free": (build_anchor_free, ssd_layout),
}


@dataclass(frozen=True)
class Model:
    name: str  # The feature extractor's type.
    detector: DetectionNetwork[Any]
    resizer: Resizer
    layout: Layout
    unread: list[Setting]  # What the config sets and this model has no use for.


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
    family = config.WhichOneof("model")
    require(
        family, "model", f"the block is missing or empty. It needs one of {', '.join(_FAMILIES)}."
    )
    watched: Any = Watched(getattr(config, str(family)), f"model.{family}.")
    require(
        watched.HasField("feature_extractor"),
        f"model.{family}",
        f"the block has no feature_extractor. A script that sets model.{family}.num_classes on "
        "another kind of model erases that model: set num_classes in the config's own block.",
    )
    require(watched.num_classes, f"{family}.num_classes", "set it to the label map's largest id.")
    resizer = build_resizer(watched.image_resizer)
    build, lay_out = _FAMILIES[str(family)]
    detector = build(watched, resizer.channels)
    initialize(detector, seed)
    name = watched.feature_extractor.type
    if family == "ssd" and FEATURE_TYPES[name].keras:
        resizer = padding_after(detector.normalize, resizer)
    return Model(name, detector, resizer, lay_out(detector), watched.unread())

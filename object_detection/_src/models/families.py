"""Lists the detector architectures, such as SSD and DETR, each as a `Family` object.

Importing this module does not load TensorFlow.
"""

from __future__ import annotations

from collections.abc import Collection
from dataclasses import replace
from typing import TYPE_CHECKING, Any

from object_detection._src.base.errors import SettingError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.support import SHARED, FieldSupport
from object_detection._src.models.anchor_free.family import AnchorFreeFamily
from object_detection._src.models.center_net.family import CenterNetFamily
from object_detection._src.models.d_fine.family import DFineFamily
from object_detection._src.models.detr.family import DetrFamily
from object_detection._src.models.family import Family
from object_detection._src.models.faster_rcnn.family import FasterRcnnFamily
from object_detection._src.models.owl_vit.family import OwlVitFamily
from object_detection._src.models.ssd.family import SsdFamily

if TYPE_CHECKING:
    from object_detection._src.models.builders.feature_types import FeatureType

FAMILIES: list[Family] = [
    SsdFamily(),
    FasterRcnnFamily(),
    CenterNetFamily(),
    AnchorFreeFamily(),
    DetrFamily(),
    OwlVitFamily(),
    DFineFamily(),
]


def family_of(model: Any) -> tuple[Family, Any]:
    """Returns the architecture that a config's `model` block selects, and its settings.

    For `model { ssd {...} }`, the result is the `SsdFamily` and the `ssd` message.

    Raises:
        SettingError: If the `model` block is missing or empty.
    """
    for family in FAMILIES:
        if family.name == model.WhichOneof("model"):
            return family, getattr(model, family.name)
    names = ", ".join(family.name for family in FAMILIES)
    raise SettingError("model", f"the block is missing or empty. It needs one of {names}.")


def settle(pipeline: Pipeline, keys: Collection[str] | None, findings: Findings) -> None:
    """Updates the config's `model` block, in place, to match its checkpoint and label map.

    For example, a CenterNet's mask settings are removed if the checkpoint has no mask head. See
    `Family.settle` for the arguments. A config without a `model` block is left unchanged, because
    config validation reports that error.
    """
    if pipeline.config.model.WhichOneof("model"):
        family, block = family_of(pipeline.config.model)
        with pipeline.locating_errors():
            family.settle(block, keys, findings)


def field_support() -> FieldSupport:
    """Returns the config fields that are rejected or ignored, across all detector architectures."""
    *names, last = (family.name for family in FAMILIES)
    advice = f"Use {', '.join(names)} or {last}."
    support = SHARED | FieldSupport(refused={"DetectionModel.experimental_model": advice})
    for family in FAMILIES:
        support |= family.support
    return support


def has_mask_head(keys: Collection[str]) -> bool:
    """Returns whether a checkpoint's keys include a mask head of any detector architecture."""
    return any(family.has_mask_head(keys) for family in FAMILIES)


def feature_types() -> dict[str, FeatureType]:
    """Returns a dict from every valid `feature_extractor.type` name to its `FeatureType`."""
    return {name: kind for family in FAMILIES for name, kind in family.feature_types().items()}


def timm_variant_of(name: str) -> str | None:
    """Returns the variant of the feature extractor type `name` that loads timm's weights.

    For example, "faster_rcnn_resnet50_keras" gives "faster_rcnn_resnet50_timm". Returns None if
    `name` is unknown, or has no such variant.
    """
    types = feature_types()
    if name not in types:
        return None
    wanted = replace(types[name], origin="timm")
    return next((other for other, kind in types.items() if kind == wanted), None)

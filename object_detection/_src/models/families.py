"""The table of detector families. Importing it does not load TensorFlow."""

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
    """Returns the family that a config's `model` block holds, and that family's block."""
    for family in FAMILIES:
        if family.name == model.WhichOneof("model"):
            return family, getattr(model, family.name)
    names = ", ".join(family.name for family in FAMILIES)
    raise SettingError("model", f"the block is missing or empty. It needs one of {names}.")


def settle(pipeline: Pipeline, keys: Collection[str] | None, findings: Findings) -> None:
    """See `Family.settle`. A config without a model is left for the checks to name."""
    if pipeline.config.model.WhichOneof("model"):
        family, block = family_of(pipeline.config.model)
        with pipeline.locating_errors():
            family.settle(block, keys, findings)


def field_support() -> FieldSupport:
    """Returns every config field that is refused or ignored."""
    *names, last = (family.name for family in FAMILIES)
    advice = f"Use {', '.join(names)} or {last}."
    support = SHARED | FieldSupport(refused={"DetectionModel.experimental_model": advice})
    for family in FAMILIES:
        support |= family.support
    return support


def has_mask_head(keys: Collection[str]) -> bool:
    """Looks among a checkpoint's keys for any family's mask head."""
    return any(family.has_mask_head(keys) for family in FAMILIES)


def feature_types() -> dict[str, FeatureType]:
    return {name: kind for family in FAMILIES for name, kind in family.feature_types().items()}


def timm_twin(name: str) -> str | None:
    """Returns the type that is the same but for its ResNet, which takes timm's weights."""
    types = feature_types()
    wanted = replace(types[name], origin="timm") if name in types else None
    return next((other for other, kind in types.items() if kind == wanted), None)

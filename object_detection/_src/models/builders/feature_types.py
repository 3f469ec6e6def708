"""The feature extractor types: what each name in a config stands for."""

import itertools
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Literal

from object_detection._src.base.errors import SettingError, did_you_mean

Family = Literal["ssd", "faster_rcnn", "center_net", "anchor_free"]
Network = Literal["mobilenet", "inception", "resnet", "resnet_v2", "efficientnet"]
Origin = Literal["tf1", "tf2", "timm"]


@dataclass(frozen=True)
class FeatureType:
    family: Family
    network: Network
    size: int  # A MobileNet's version, a ResNet's depth, or the N of EfficientNet's BN.
    pyramid: bool
    origin: Origin  # Whose weights fit.

    @property
    def keras(self) -> bool:
        return self.origin != "tf1"


_SUFFIXES: dict[Origin, str] = {"tf1": "", "tf2": "_keras", "timm": "_timm"}


def _types() -> Iterator[tuple[str, FeatureType]]:
    for (origin, suffix), pyramid in itertools.product(_SUFFIXES.items(), (False, True)):
        end = "_fpn" * pyramid + suffix
        for version in (1, 2) if origin != "timm" else ():
            yield (
                f"ssd_mobilenet_v{version}{end}",
                FeatureType("ssd", "mobilenet", version, pyramid, origin),
            )
        for depth in (18, 34, 50, 101, 152) if origin == "timm" else (50, 101, 152):
            resnet = FeatureType("faster_rcnn", "resnet", depth, pyramid, origin)
            if origin != "tf1" or not pyramid:
                yield f"faster_rcnn_resnet{depth}{end}", resnet
            if pyramid:
                yield f"ssd_resnet{depth}_v1{end}", replace(resnet, family="ssd")
    yield "ssd_inception_v2", FeatureType("ssd", "inception", 2, False, "tf1")
    yield "faster_rcnn_inception_v2", FeatureType("faster_rcnn", "inception", 2, False, "tf1")
    for size in range(8):
        yield (
            f"ssd_efficientnet-b{size}_bifpn_keras",
            FeatureType("ssd", "efficientnet", size, True, "tf2"),
        )
    for depth in (18, 34):  # Upstream published no weights for these two.
        yield f"resnet_v1_{depth}_fpn", FeatureType("center_net", "resnet", depth, True, "timm")
    for depth in (50, 101):
        yield f"resnet_v1_{depth}_fpn", FeatureType("center_net", "resnet", depth, True, "tf2")
        yield (
            f"resnet_v1_{depth}_fpn_timm",
            FeatureType("center_net", "resnet", depth, True, "timm"),
        )
        yield f"resnet_v2_{depth}", FeatureType("center_net", "resnet_v2", depth, False, "tf2")
    for name in ("mobilenet_v2_fpn", "mobilenet_v2_fpn_sep_conv"):
        yield name, FeatureType("center_net", "mobilenet", 2, True, "tf2")
    for depth in (18, 34, 50, 101):
        kind = FeatureType("anchor_free", "resnet", depth, True, "timm")
        yield f"anchor_free_resnet{depth}_timm", kind


FEATURE_TYPES = dict(_types())
# For networks that are not supported, by a part of their name.
_ALTERNATIVES = {
    "inception_resnet": "faster_rcnn_resnet101_keras",
    "faster_rcnn_nas": "faster_rcnn_resnet152_keras",
    "faster_rcnn_pnas": "faster_rcnn_resnet152_keras",
    "hourglass": "resnet_v1_101_fpn",
    "mobiledet": "ssd_mobilenet_v2",
    "spaghettinet": "ssd_mobilenet_v2",
    "mobilenet_v3": "ssd_mobilenet_v2",
}


def feature_type(name: str, family: Family) -> FeatureType:
    names = [known for known, kind in FEATURE_TYPES.items() if kind.family == family]
    if name in names:
        return FEATURE_TYPES[name]
    listed = next((other for part, other in _ALTERNATIVES.items() if part in name), name)
    advice = did_you_mean(listed, names).replace("Did you mean", "The closest is").replace("?", ".")
    raise SettingError(
        "feature_extractor.type",
        f"{name!r} is not supported in model.{family}."
        + (advice or f" The types are {', '.join(names)}."),
    )


def timm_twin(name: str) -> str | None:
    """Returns the type that is the same but for its ResNet, which takes timm's weights."""
    wanted = replace(FEATURE_TYPES[name], origin="timm") if name in FEATURE_TYPES else None
    return next((other for other, kind in FEATURE_TYPES.items() if kind == wanted), None)

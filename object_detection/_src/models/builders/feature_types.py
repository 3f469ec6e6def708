"""The feature extractor types: what each name in a config stands for."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal

from object_detection._src.base.errors import SettingError, did_you_mean
from slim.factory import BACKBONES

Origin = Literal["tf1", "tf2", "timm"]


@dataclass(frozen=True)
class FeatureType:
    """A backbone, and the choices that a type's name makes about it."""

    family: str
    network: str  # One that the family's builder knows, such as resnet, or a key of BACKBONES.
    size: int  # A version, a depth, or the N of EfficientNet's BN.
    pyramid: bool
    origin: Origin  # Whose weights fit.
    variant: str = ""  # Such as "ppn", or MobileDet's processor.

    @property
    def keras(self) -> bool:
        return self.origin != "tf1"


SUFFIXES: dict[Origin, str] = {"tf1": "", "tf2": "_keras", "timm": "_timm"}
RESNET_DEPTHS: dict[Origin, tuple[int, ...]] = {
    "tf1": (50, 101, 152),
    "tf2": (50, 101, 152),
    "timm": (18, 34, 50, 101, 152),
}
# For networks that are not supported, by a part of their name.
_ALTERNATIVES = {
    "faster_rcnn_nas": "faster_rcnn_inception_resnet_v2",
    "faster_rcnn_pnas": "faster_rcnn_inception_resnet_v2",
    "pnasnet": "ssd_inception_v3",
    "mnasfpn": "ssd_mobilenet_v2_fpn",
    "spaghettinet": "ssd_mobiledet_edgetpu",
}


def table_types(
    family: str, pattern: str, *, with_resnets: bool = False
) -> Iterator[tuple[str, FeatureType]]:
    """Yields a type for each row of the backbone table, named by `pattern.format(row)`.

    Upstream's families leave out the ResNets, which they name as upstream does.
    """
    resnets = {f"resnet{depth}" for depth in RESNET_DEPTHS["timm"]}
    for name in BACKBONES:
        if with_resnets or name not in resnets:
            yield (
                pattern.format(name),
                FeatureType(family, name, size=0, pyramid=True, origin="timm"),
            )


def feature_type(name: str, named_types: Iterable[tuple[str, FeatureType]]) -> FeatureType:
    """Looks a name up among one family's types."""
    types = dict(named_types)
    if name in types:
        return types[name]
    names, family = list(types), next(iter(types.values())).family
    listed = next((other for part, other in _ALTERNATIVES.items() if part in name), name)
    advice = did_you_mean(listed, names).replace("Did you mean", "The closest is").replace("?", ".")
    raise SettingError(
        "feature_extractor.type",
        f"{name!r} is not supported in model.{family}."
        + (advice or f" The types are {', '.join(names)}."),
    )

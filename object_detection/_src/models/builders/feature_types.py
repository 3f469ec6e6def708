"""Describes the values of `feature_extractor.type`, and looks them up by name."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Literal

from object_detection._src.base.errors import SettingError, did_you_mean
from slim.factory import BACKBONES

Origin = Literal["tf1", "tf2", "timm"]


@dataclass(frozen=True)
class FeatureType:
    """The backbone and options that one value of `feature_extractor.type` selects."""

    family: str  # The detector family, such as "ssd".
    network: str  # A name that the family's builder knows, such as "resnet", or a key of BACKBONES.
    size: int  # The network's version or depth, or the number in a name such as EfficientNet-B3.
    pyramid: bool  # Whether the neck is a feature pyramid.
    origin: Origin  # The source of the pretrained weights that fit the backbone.
    variant: str = ""  # A further choice, such as "ppn" or MobileDet's target processor.
    # Whether a ResNet is built as in `keras.applications`. `timm_variant_of` disregards this.
    is_keras_application: bool = field(default=False, compare=False)

    @property
    def keras(self) -> bool:
        """False for the feature extractors of upstream's TF1 models, and True for all others.

        The others are those of upstream's TF2 (Keras) models, and those with weights from timm.
        """
        return self.origin != "tf1"


SUFFIXES: dict[Origin, str] = {"tf1": "", "tf2": "_keras", "timm": "_timm"}
RESNET_DEPTHS: dict[Origin, tuple[int, ...]] = {
    "tf1": (50, 101, 152),
    "tf2": (50, 101, 152),
    "timm": (18, 34, 50, 101, 152),
}


def timm_backbone_types(
    family: str, pattern: str, *, with_resnets: bool = False
) -> Iterator[tuple[str, FeatureType]]:
    """Yields a `feature_extractor.type` name and its `FeatureType` for each timm backbone.

    The backbones are those in `BACKBONES`. Each type combines its backbone with an FPN.

    Args:
        family: The detector architecture's name, such as "ssd".
        pattern: The template for the `feature_extractor.type` names, with `{}` in place of the
            backbone's name.
        with_resnets: Whether to include the ResNet backbones. Architectures from the original
            Object Detection API, such as SSD, pass False, because they list their ResNet types
            separately, under that API's names.
    """
    resnets = {f"resnet{depth}" for depth in RESNET_DEPTHS["timm"]}
    for name in BACKBONES:
        if with_resnets or name not in resnets:
            yield (
                pattern.format(name),
                FeatureType(family, name, size=0, pyramid=True, origin="timm"),
            )


def feature_type(
    name: str,
    named_types: Iterable[tuple[str, FeatureType]],
    alternatives: Mapping[str, str] | None = None,
) -> FeatureType:
    """Looks up the feature extractor type `name` in `named_types`, a list of (name, type) pairs.

    `alternatives` maps a substring of an unsupported type's name to the supported type that the
    error message should suggest.

    Raises:
        SettingError: If there is no such type. The message suggests the closest name.
    """
    types = dict(named_types)
    if name in types:
        return types[name]
    names = list(types)
    family = next(iter(types.values())).family
    search_name = name
    for substring, alternative in (alternatives or {}).items():
        if substring in name:
            search_name = alternative
            break
    question = did_you_mean(search_name, names)
    if question:
        advice = question.replace("Did you mean", "The closest is").replace("?", ".")
    else:
        advice = f" The types are {', '.join(names)}."
    raise SettingError(
        "feature_extractor.type", f"the type {name!r} is not supported in model.{family}.{advice}"
    )

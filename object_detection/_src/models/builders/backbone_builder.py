"""Choices about backbones that more than one detector makes."""

from dataclasses import replace

from object_detection._src.config.settings import require
from object_detection._src.models.builders.feature_types import FeatureType
from slim import resnet
from slim.backbone import Backbone
from slim.factory import BACKBONES
from slim.resnet import Variant
from slim.style import Style, Width


def default_style(kind: FeatureType) -> Style:
    return resnet.DEFAULT_STYLE if kind.network == "resnet" else BACKBONES[kind.network].style


def build_backbone(
    kind: FeatureType, prefix: str, *, channels: int, style: Style, width: Width = int
) -> Backbone:
    """Builds one of upstream's ResNets or a row of the table, for images of `channels`."""
    if kind.network == "resnet":
        return resnet.ResNet(
            (prefix, prefix), channels, kind.size, resnet_variant(kind), style, width
        )
    return BACKBONES[kind.network].build(prefix, channels, style, width)


def with_decay(style: Style, decay: float) -> Style:
    """Returns the style with another decay for batch norm's averages, if it has batch norm."""
    return replace(style, norm=style.norm and replace(style.norm, decay=decay))


def resnet_variant(kind: FeatureType) -> Variant:
    keras = Variant.APPLICATION if kind.family == "center_net" else Variant.KERAS
    return {"tf1": Variant.SLIM, "tf2": keras, "timm": Variant.TIMM}[kind.origin]


def overridden(default: Style, own: Style, kind: FeatureType) -> Style:
    """Returns the style under override_base_feature_extractor_hyperparams."""
    problem = "it is applied to the backbone too, which needs a batch_norm block."
    require(own.norm, "feature_extractor.conv_hyperparams", problem)
    style = replace(own, force_bias=False)
    if kind.origin != "timm":
        return style
    # Another activation or epsilon would spoil the pretrained weights.
    assert own.norm
    norm = default.norm and replace(default.norm, decay=own.norm.decay, frozen=own.norm.frozen)
    return replace(style, activation=default.activation, norm=norm)


def penalized(style: Style, l2: float) -> Style:
    return replace(
        style,
        kernel=replace(style.kernel, l2=l2),
        depthwise=replace(style.depthwise, l2=l2),
        pointwise=replace(style.pointwise, l2=l2),
    )


def level_channels(backbone: Backbone, min_level: int, max_level: int) -> dict[int, int]:
    """Returns the channels of those levels in a range that the backbone has."""
    require(2 <= min_level <= 5, "min_level", f"it is {min_level}, and must be 2 to 5.")
    levels = range(min_level, min(max_level, 5) + 1)
    require(
        set(levels) <= set(backbone.channels),
        "feature_extractor",
        f"it needs levels {list(levels)}, and the backbone has {list(backbone.channels)}. "
        "Change min_level and max_level, or the type.",
    )
    return {level: backbone.channels[level] for level in levels}

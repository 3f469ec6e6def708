"""Builds backbones, and chooses their hyperparameters, for several detector architectures."""

from dataclasses import replace

from object_detection._src.config.settings import require
from object_detection._src.models.builders.feature_types import FeatureType
from slim import resnet
from slim.backbone import Backbone
from slim.factory import BACKBONES
from slim.resnet import Variant
from slim.style import Style, Width


def default_style(kind: FeatureType) -> Style:
    """Returns the layer hyperparameters that the backbone's published weights were trained with."""
    if kind.network == "resnet":
        return resnet.DEFAULT_STYLE
    return BACKBONES[kind.network].style


def build_backbone(
    kind: FeatureType, prefix: str, *, channels: int, style: Style, width: Width = int
) -> Backbone:
    """Builds the backbone that `kind` names: a ResNet, or a network in the `BACKBONES` registry.

    Args:
        kind: The feature extractor type, which names the network.
        prefix: The prefix of the variables' names.
        channels: The input image's channel count.
        style: The hyperparameters of the convolutions.
        width: A function that scales a layer's channel count by the config's depth multiplier.
    """
    if kind.network == "resnet":
        return resnet.ResNet(
            (prefix, prefix), channels, kind.size, resnet_variant(kind), style, width
        )
    return BACKBONES[kind.network].build(prefix, channels, style, width)


def with_decay(style: Style, decay: float) -> Style:
    """Returns the layer hyperparameters `style` with batch norm's momentum set to `decay`.

    A `style` without batch norm is returned unchanged.
    """
    if style.norm is None:
        return style
    return replace(style, norm=replace(style.norm, decay=decay))


def resnet_variant(kind: FeatureType) -> Variant:
    """Returns which ResNet variant, such as Keras's or timm's, a feature extractor type uses."""
    if kind.is_keras_application:
        return Variant.APPLICATION
    variants = {"tf1": Variant.SLIM, "tf2": Variant.KERAS, "timm": Variant.TIMM}
    return variants[kind.origin]


def overridden(default: Style, own: Style, kind: FeatureType) -> Style:
    """Returns the backbone's layer hyperparameters for a config that replaces the default ones.

    This applies if the config sets `override_base_feature_extractor_hyperparams`. The backbone then
    uses the config's hyperparameters, `own`, except that no bias is forced on its convolutions.

    A backbone from timm keeps the activation and the batch norm settings of `default`, because its
    pretrained weights depend on them. Of the config's batch norm settings, such a backbone takes
    only `decay` and `frozen`.

    Args:
        default: The hyperparameters that the backbone's published weights were trained with.
        own: The config's `conv_hyperparams`, which must include batch norm.
        kind: The feature extractor type, which says whether the backbone is from timm.
    """
    problem = (
        "these hyperparameters also apply to the backbone, which needs batch normalization. Add a "
        "batch_norm block."
    )
    require(own.norm, "feature_extractor.conv_hyperparams", problem)
    style = replace(own, force_bias=False)
    if kind.origin != "timm":
        return style
    # Another activation or epsilon would spoil the pretrained weights.
    assert own.norm
    norm = default.norm
    if norm is not None:
        norm = replace(norm, decay=own.norm.decay, frozen=own.norm.frozen)
    return replace(style, activation=default.activation, norm=norm)


def penalized(style: Style, l2: float) -> Style:
    """Returns the layer hyperparameters `style` with every kernel's L2 weight set to `l2`."""
    return replace(
        style,
        kernel=replace(style.kernel, l2=l2),
        depthwise=replace(style.depthwise, l2=l2),
        pointwise=replace(style.pointwise, l2=l2),
    )


def level_channels(backbone: Backbone, min_level: int, max_level: int) -> dict[int, int]:
    """Returns the backbone's channel count at each level from `min_level` to `max_level`.

    The feature map at level n has a stride of 2**n pixels. Levels above 5 are left out, because the
    neck adds them.

    Raises:
        SettingError: If `min_level` is not 2 to 5, or the backbone lacks one of the levels.
    """
    require(2 <= min_level <= 5, "min_level", f"the value is {min_level}, but must be from 2 to 5.")
    levels = range(min_level, min(max_level, 5) + 1)
    require(
        set(levels) <= set(backbone.channels),
        "feature_extractor",
        f"the feature extractor needs levels {list(levels)}, but the backbone has "
        f"{list(backbone.channels)}. Change min_level and max_level, or feature_extractor.type.",
    )
    return {level: backbone.channels[level] for level in levels}

"""SSD's feature extractor types: each is a backbone and a neck, with one generation's options."""

from dataclasses import dataclass, replace
from typing import Literal

from object_detection.builders.hyperparams_builder import build_style
from object_detection.builders.settings import require
from object_detection.core.errors import SettingError, did_you_mean
from object_detection.models.necks import FeaturePyramid, Neck, SsdNeck
from object_detection.protos.ssd_pb2 import SsdFeatureExtractor
from slim import mobilenet
from slim.backbone import Backbone
from slim.style import GLOROT, Activation, NormStyle, Style


@dataclass(frozen=True)
class FeatureType:
    version: Literal[1, 2]  # Of MobileNet.
    pyramid: bool
    keras: bool  # A TF2 type name.

    @property
    def scope(self) -> str:
        return f"FeatureExtractor/MobilenetV{self.version}"


_VERSIONS: tuple[Literal[1, 2], ...] = (1, 2)
FEATURE_TYPES = {
    f"ssd_mobilenet_v{version}{'_fpn' * pyramid}{'_keras' * keras}": FeatureType(
        version, pyramid, keras
    )
    for version in _VERSIONS
    for pyramid in (False, True)
    for keras in (False, True)
}


def feature_type(config: SsdFeatureExtractor) -> FeatureType:
    if config.type not in FEATURE_TYPES:
        advice = did_you_mean(config.type, FEATURE_TYPES).replace("Did you mean", "The closest is")
        raise SettingError(
            "feature_extractor.type",
            f"{config.type!r} is not supported.{advice.replace('?', '.')} "
            f"The types are {', '.join(FEATURE_TYPES)}.",
        )
    return FEATURE_TYPES[config.type]


def build_features(
    config: SsdFeatureExtractor, channels: int, *, freeze_batch_norm: bool
) -> tuple[Backbone, Neck]:
    """`channels` is the input image's."""
    kind = feature_type(config)
    style = build_style(config.conv_hyperparams, freeze_batch_norm=freeze_batch_norm)
    style = replace(style, explicit_padding=config.use_explicit_padding)
    backbone = _backbone(
        config, kind, channels, _backbone_style(config, kind, style, freeze_batch_norm)
    )
    neck = _pyramid if kind.pyramid else _ssd_neck
    return backbone, neck(config, kind, backbone, style)


def _backbone_style(
    config: SsdFeatureExtractor, kind: FeatureType, style: Style, frozen: bool
) -> Style:
    tf1_v2 = kind.version == 2 and not kind.keras
    if config.override_base_feature_extractor_hyperparams:
        require(
            style.norm,
            "feature_extractor.conv_hyperparams",
            "it is applied to the backbone too, which needs a batch_norm block.",
        )
        activation = Activation.RELU_6 if tf1_v2 else style.activation
        return replace(style, activation=activation, force_bias=False)
    default = mobilenet.DEFAULT_STYLE
    unpenalized = tf1_v2 and not config.conv_hyperparams.regularize_depthwise
    return replace(
        default,
        depthwise=replace(default.depthwise, l2=0.0) if unpenalized else default.depthwise,
        norm=NormStyle(mobilenet.DEFAULT_DECAY, frozen=frozen),
        explicit_padding=style.explicit_padding,
    )


def _backbone(
    config: SsdFeatureExtractor, kind: FeatureType, channels: int, style: Style
) -> Backbone:
    multiplier, minimum = config.depth_multiplier, max(config.min_depth, 1)
    lite_pyramid = kind.pyramid and config.use_depthwise
    if kind.version == 1:
        width = mobilenet.scaled_width(multiplier, minimum)
        return mobilenet.MobileNetV1(
            kind.scope,
            channels,
            style,
            # Upstream's TF2 version applies the multiplier twice, as its checkpoints show.
            (lambda full: width(int(full * multiplier))) if kind.keras else width,
            last_stage=(512, 256) if lite_pyramid else (1024, 1024),
        )
    width = mobilenet.rounded_width(multiplier, minimum)
    top = min(width(1280), 1280) if kind.keras else width(256 if lite_pyramid else 1280)
    return mobilenet.MobileNetV2(
        kind.scope, channels, style, width, top, wide_level_4=not kind.pyramid
    )


def _ssd_neck(
    config: SsdFeatureExtractor, kind: FeatureType, backbone: Backbone, style: Style
) -> Neck:
    require(config.num_layers <= 6, "feature_extractor.num_layers", "it must be at most 6.")
    require(
        not config.HasField("fpn"),
        "feature_extractor.fpn",
        f"{config.type} has no pyramid. Remove the block, or use a type with _fpn in its name.",
    )
    if kind.keras and not config.conv_hyperparams.regularize_depthwise:
        style = replace(style, depthwise=GLOROT)
    return SsdNeck(
        f"{kind.scope}/{'Conv2d_13_pointwise' if kind.version == 1 else 'layer_19'}",
        {level: backbone.channels[level] for level in (4, 5)},
        config.num_layers,
        style,
        mobilenet.scaled_width(config.depth_multiplier, max(config.min_depth, 1)),
        separable=config.use_depthwise,
    )


def _pyramid(
    config: SsdFeatureExtractor, kind: FeatureType, backbone: Backbone, style: Style
) -> Neck:
    fpn = config.fpn
    require(2 <= fpn.min_level <= 5, "fpn.min_level", f"it is {fpn.min_level}, and must be 2 to 5.")
    levels = range(fpn.min_level, min(fpn.max_level, 5) + 1)
    last_layer = 13 if kind.version == 1 else 19
    return FeaturePyramid(
        f"{kind.scope}/fpn",
        {level: backbone.channels[level] for level in levels},
        [f"bottom_up_Conv2d_{last_layer + level - 5}" for level in range(6, fpn.max_level + 1)],
        mobilenet.scaled_width(config.depth_multiplier, config.min_depth)(
            fpn.additional_layer_depth
        ),
        replace(style, pointwise=GLOROT) if kind.keras else style,
        separable=config.use_depthwise,
        pass_down_smoothed=kind.keras,
    )

"""SSD's feature extractors: each is a backbone and a neck, with one generation's options."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from object_detection._src.config.settings import require
from object_detection._src.models.bifpn import BiFpn, Combination
from object_detection._src.models.builders.backbone_builder import (
    build_backbone,
    default_style,
    level_channels,
    overridden,
    penalized,
    resnet_variant,
    with_decay,
)
from object_detection._src.models.builders.feature_types import FeatureType
from object_detection._src.models.builders.hyperparams_builder import build_style
from object_detection._src.models.necks import EXTRAS, FeaturePyramid, Neck, PoolingPyramid, SsdNeck
from object_detection.protos.ssd_pb2 import SsdFeatureExtractor
from slim import efficientnet, inception, mobiledet, mobilenet, resnet, searched_mobilenets
from slim.backbone import Backbone
from slim.inception_v3 import InceptionV3
from slim.layers import block
from slim.style import GLOROT, Activation, Style, Width, rounded_width, scaled_width

_PREFIX = "FeatureExtractor"
_EMBEDDED_EXTRAS = ((512, 3), (256, 3), (256, 2))
_INCEPTION_V3_EXTRAS = ((512, 3), (256, 3), (128, 3))


def build_features(
    config: SsdFeatureExtractor, kind: FeatureType, channels: int, *, freeze_batch_norm: bool
) -> tuple[Backbone, Neck]:
    """`channels` is the input image's."""
    style = build_style(config.conv_hyperparams, freeze_batch_norm=freeze_batch_norm)
    if "mobilenet" in kind.network:
        style = replace(style, explicit_padding=config.use_explicit_padding)
    builder = _Builder(config, kind, channels, style, freeze_batch_norm)
    return {
        "mobilenet": builder.mobilenet_v1 if kind.size == 1 else builder.mobilenet_v2,
        "searched_mobilenet": builder.searched_mobilenet,
        "mobiledet": builder.mobiledet,
        "inception": builder.inception_v2 if kind.size == 2 else builder.inception_v3,
        "resnet": builder.resnet,
        "efficientnet": builder.efficientnet,
    }.get(kind.network, builder.from_table)()


@dataclass(frozen=True)
class _Builder:
    """Has a method for each network, which returns it with its neck."""

    config: SsdFeatureExtractor
    kind: FeatureType
    channels: int
    style: Style  # The config's.
    frozen: bool

    def mobilenet_v1(self) -> tuple[Backbone, Neck]:
        scope, width, multiplier = (
            f"{_PREFIX}/MobilenetV1",
            self._width,
            self.config.depth_multiplier,
        )
        is_embedded = self.kind.variant == "embedded"
        backbone = mobilenet.MobileNetV1(
            scope,
            self.channels,
            (self._tf1_mobilenet_style if is_embedded else self._backbone_style)(
                mobilenet.DEFAULT_STYLE
            ),
            # Upstream's TF2 version applies the multiplier twice, as its checkpoints show.
            (lambda full: width(int(full * multiplier))) if self.kind.keras else width,
            last_stage=(512, 256) if self._is_lite_pyramid else (1024, 1024),
        )
        if self.kind.pyramid:
            return backbone, self._pyramid(backbone, scope, "bottom_up_Conv2d_", 14)
        if self.kind.variant == "ppn":
            return backbone, PoolingPyramid(None, backbone.channels[4], self.config.num_layers)
        extras = _EMBEDDED_EXTRAS if is_embedded else EXTRAS
        return backbone, self._extra_layers(backbone, f"{scope}/Conv2d_13_pointwise", extras)

    def mobilenet_v2(self) -> tuple[Backbone, Neck]:
        config, scope, default = self.config, f"{_PREFIX}/MobilenetV2", mobilenet.DEFAULT_STYLE
        width = rounded_width(config.depth_multiplier, max(config.min_depth, 1))
        if self.kind.keras:
            style, top = self._backbone_style(default), min(width(1280), 1280)
        else:
            style = replace(self._tf1_mobilenet_style(default), activation=Activation.RELU_6)
            top = width(256 if self._is_lite_pyramid else 1280)
        level_4 = mobilenet.Level4.LATE if self.kind.pyramid else mobilenet.Level4.EXPANDED
        unraised = rounded_width(config.depth_multiplier, 8) if self.kind.keras else None
        backbone = mobilenet.MobileNetV2(scope, self.channels, style, width, top, level_4, unraised)
        if self.kind.pyramid:
            return backbone, self._pyramid(backbone, scope, "bottom_up_Conv2d_", 20)
        return backbone, self._extra_layers(backbone, f"{scope}/layer_19")

    def searched_mobilenet(self) -> tuple[Backbone, Neck]:
        config, network = self.config, searched_mobilenets.NETWORKS[self.kind.variant]
        scope = f"{_PREFIX}/{network.scope}"
        backbone = searched_mobilenets.searched_mobilenet(
            self.kind.variant,
            scope,
            self.channels,
            self._tf1_mobilenet_style(with_decay(mobilenet.DEFAULT_STYLE, 0.97)),
            rounded_width(config.depth_multiplier, max(config.min_depth, 1)),
        )
        count = 1 + len(backbone.units) + len(backbone.top)
        return backbone, self._extra_layers(backbone, f"{scope}/layer_{count}")

    def mobiledet(self) -> tuple[Backbone, Neck]:
        processor, style = self.kind.variant, self._backbone_style(mobiledet.DEFAULT_STYLE)
        scope = f"{_PREFIX}/{mobiledet.NETWORKS[processor].scope}"
        backbone = mobiledet.mobiledet(
            processor, scope, self.channels, style, self.config.depth_multiplier
        )
        return backbone, self._extra_layers(backbone, f"{scope}/C5")

    def inception_v3(self) -> tuple[Backbone, Neck]:
        scope, style = f"{_PREFIX}/InceptionV3", self._backbone_style(inception.DEFAULT_STYLE)
        backbone = InceptionV3(scope, self.channels, style, self._width)
        return backbone, self._extra_layers(backbone, f"{scope}/Mixed_7c", _INCEPTION_V3_EXTRAS, 3)

    def inception_v2(self) -> tuple[Backbone, Neck]:
        scope, style = f"{_PREFIX}/InceptionV2", self._backbone_style(inception.DEFAULT_STYLE)
        backbone = inception.InceptionV2((scope, scope), self.channels, style, self._width, "4c")
        return backbone, self._extra_layers(backbone, f"{scope}/Mixed_5c")

    def resnet(self) -> tuple[Backbone, Neck]:
        variant, depth = resnet_variant(self.kind), self.kind.size
        default = penalized(resnet.DEFAULT_STYLE, 2e-4 if self.kind.keras else 1e-4)
        is_ppn = self.kind.variant == "ppn"
        # Upstream's PPN keeps the ResNet's own style, whatever the config says.
        style = default.frozen_if(self.frozen) if is_ppn else self._backbone_style(default)
        backbone = resnet.ResNet((_PREFIX,) * 2, self.channels, depth, variant, style, self._width)
        scope = f"{_PREFIX}/{variant.value}_{depth}"
        if not is_ppn:
            return backbone, self._pyramid(backbone, scope, "bottom_up_block", 5)
        base = block(f"{scope}/Base_Conv2d_1x1_1024", (backbone.channels[4], 1024), 1, self.style)
        return backbone, PoolingPyramid(base, backbone.channels[4], self.config.num_layers)

    def from_table(self) -> tuple[Backbone, Neck]:
        style = self._backbone_style(default_style(self.kind))
        backbone = build_backbone(
            self.kind, _PREFIX, channels=self.channels, style=style, width=self._width
        )
        return backbone, self._pyramid(backbone, _PREFIX, "bottom_up_block", 5)

    def efficientnet(self) -> tuple[Backbone, Neck]:
        config, style = self.config.bifpn, efficientnet.DEFAULT_STYLE.frozen_if(self.frozen)
        if self.config.override_base_feature_extractor_hyperparams:
            style = replace(penalized(style, 0.0), bias_l2=0.0)  # All that upstream overrides here.
        backbone = efficientnet.EfficientNet(_PREFIX, self.channels, self.kind.size, style)
        require(
            config.num_filters and config.num_iterations,
            "feature_extractor.bifpn",
            "set its num_filters and num_iterations. D0 has 64 and 3.",
        )
        require(config.min_level < config.max_level, "bifpn.max_level", "it must exceed min_level.")
        methods = get_args(Combination)
        problem = f"{config.combine_method!r} is not known. Use one of {', '.join(methods)}."
        require(config.combine_method in methods, "bifpn.combine_method", problem)
        return backbone, BiFpn(
            f"{_PREFIX}/bifpn",
            level_channels(backbone, config.min_level, config.max_level),
            config.max_level,
            config.num_filters,
            config.num_iterations,
            methods[methods.index(config.combine_method)],
            self.style,
        )

    @property
    def _width(self) -> Width:
        return scaled_width(self.config.depth_multiplier, max(self.config.min_depth, 1))

    @property
    def _is_lite_pyramid(self) -> bool:
        return self.kind.pyramid and self.config.use_depthwise

    def _backbone_style(self, default: Style) -> Style:
        if self.config.override_base_feature_extractor_hyperparams:
            return overridden(default, self.style, self.kind)
        return replace(default.frozen_if(self.frozen), explicit_padding=self.style.explicit_padding)

    def _tf1_mobilenet_style(self, default: Style) -> Style:
        if not self.config.conv_hyperparams.regularize_depthwise:
            default = replace(default, depthwise=replace(default.depthwise, l2=0.0))
        return self._backbone_style(default)

    def _extra_layers(
        self,
        backbone: Backbone,
        scope: str,
        extras: Sequence[tuple[int, int]] = EXTRAS,
        min_level: int = 4,
    ) -> Neck:
        config, style = self.config, self.style
        require(config.num_layers <= 6, "feature_extractor.num_layers", "it must be at most 6.")
        if self.kind.keras and not config.conv_hyperparams.regularize_depthwise:
            style = replace(style, depthwise=GLOROT)
        return SsdNeck(
            scope,
            level_channels(backbone, min_level, 5),
            config.num_layers,
            style,
            self._width,
            separable=config.use_depthwise,
            extras=extras,
        )

    def _pyramid(self, backbone: Backbone, scope: str, coarse_stem: str, first: int) -> Neck:
        fpn, keras = self.config.fpn, self.kind.keras
        return FeaturePyramid(
            f"{scope}/fpn",
            level_channels(backbone, fpn.min_level, fpn.max_level),
            [f"{coarse_stem}{first + n}" for n in range(fpn.max_level - 5)],
            self._width(fpn.additional_layer_depth),
            replace(self.style, pointwise=GLOROT) if keras else self.style,
            separable=self.kind.network == "mobilenet" and self.config.use_depthwise,
            pass_down_smoothed=keras,
        )

"""Builds SSD's feature extractors, each of which is a backbone and a neck.

Depending on its type, a feature extractor reproduces upstream's TF1 or TF2 implementation.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import get_args

from object_detection._src.config.settings import require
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
from object_detection._src.models.parts.bifpn import BiFpn, Combination
from object_detection._src.models.parts.necks import (
    EXTRAS,
    FeaturePyramid,
    Neck,
    PoolingPyramid,
    SsdNeck,
)
from object_detection.protos.ssd_pb2 import SsdFeatureExtractor
from slim import efficientnet, inception, mobiledet, mobilenet, resnet, searched_mobilenets
from slim.backbone import Backbone
from slim.inception_v3 import InceptionV3
from slim.layers import block
from slim.style import GLOROT, Activation, Style, Width, rounded_width, scaled_width

_PREFIX = "FeatureExtractor"
# The channel count and kernel size of each extra feature map, where they differ from `EXTRAS`.
_EMBEDDED_EXTRAS = ((512, 3), (256, 3), (256, 2))
_INCEPTION_V3_EXTRAS = ((512, 3), (256, 3), (128, 3))


def build_features(
    config: SsdFeatureExtractor, kind: FeatureType, channels: int, *, freeze_batch_norm: bool
) -> tuple[Backbone, Neck]:
    """Builds an SSD's backbone and neck for input images with `channels` channels."""
    style = build_style(config.conv_hyperparams, freeze_batch_norm=freeze_batch_norm)
    if "mobilenet" in kind.network:
        style = replace(style, explicit_padding=config.use_explicit_padding)
    builder = _FeatureExtractorBuilder(config, kind, channels, style, freeze_batch_norm)
    match kind.network:
        case "mobilenet" if kind.size == 1:
            return builder.mobilenet_v1()
        case "mobilenet":
            return builder.mobilenet_v2()
        case "searched_mobilenet":
            return builder.searched_mobilenet()
        case "mobiledet":
            return builder.mobiledet()
        case "inception" if kind.size == 2:
            return builder.inception_v2()
        case "inception":
            return builder.inception_v3()
        case "resnet":
            return builder.resnet()
        case "efficientnet":
            return builder.efficientnet()
    return builder.timm_backbone()


@dataclass(frozen=True)
class _FeatureExtractorBuilder:
    """Builds a backbone and its neck, with one method for each backbone architecture."""

    config: SsdFeatureExtractor
    kind: FeatureType
    channels: int  # The input image's channel count.
    style: Style  # The style from the config's `conv_hyperparams`.
    freeze_batch_norm: bool

    def mobilenet_v1(self) -> tuple[Backbone, Neck]:
        """Builds MobileNet v1 with an FPN, a pooling pyramid or SSD's extra layers."""
        scope = f"{_PREFIX}/MobilenetV1"
        width = self._width
        multiplier = self.config.depth_multiplier
        is_embedded = self.kind.variant == "embedded"
        if is_embedded:
            style = self._tf1_mobilenet_style(mobilenet.DEFAULT_STYLE)
        else:
            style = self._backbone_style(mobilenet.DEFAULT_STYLE)

        def backbone_width(channels: int) -> int:
            if self.kind.keras:
                # Upstream's TF2 version applies the multiplier twice, as its checkpoints show.
                channels = int(channels * multiplier)
            return width(channels)

        last_stage = (512, 256) if self._is_lite_pyramid else (1024, 1024)
        backbone = mobilenet.MobileNetV1(
            scope, self.channels, style, backbone_width, last_stage=last_stage
        )
        if self.kind.pyramid:
            return backbone, self._pyramid(backbone, scope, "bottom_up_Conv2d_", 14)
        if self.kind.variant == "ppn":
            return backbone, PoolingPyramid(None, backbone.channels[4], self.config.num_layers)
        extras = _EMBEDDED_EXTRAS if is_embedded else EXTRAS
        return backbone, self._extra_layers(backbone, f"{scope}/Conv2d_13_pointwise", extras)

    def mobilenet_v2(self) -> tuple[Backbone, Neck]:
        """Builds MobileNet v2 with an FPN or SSD's extra layers."""
        config = self.config
        scope = f"{_PREFIX}/MobilenetV2"
        width = rounded_width(config.depth_multiplier, max(config.min_depth, 1))
        width_without_min_depth = None
        if self.kind.keras:
            style = self._backbone_style(mobilenet.DEFAULT_STYLE)
            top_channels = min(width(1280), 1280)
            width_without_min_depth = rounded_width(config.depth_multiplier, 8)
        else:
            style = self._tf1_mobilenet_style(mobilenet.DEFAULT_STYLE)
            style = replace(style, activation=Activation.RELU_6)
            base_top_channels = 256 if self._is_lite_pyramid else 1280
            top_channels = width(base_top_channels)
        level_4 = mobilenet.Level4.LATE if self.kind.pyramid else mobilenet.Level4.EXPANDED
        backbone = mobilenet.MobileNetV2(
            scope, self.channels, style, width, top_channels, level_4, width_without_min_depth
        )
        if self.kind.pyramid:
            return backbone, self._pyramid(backbone, scope, "bottom_up_Conv2d_", 20)
        return backbone, self._extra_layers(backbone, f"{scope}/layer_19")

    def searched_mobilenet(self) -> tuple[Backbone, Neck]:
        """Builds a MobileNet found by architecture search, such as v3, with SSD's extra layers."""
        config = self.config
        network = searched_mobilenets.NETWORKS[self.kind.variant]
        scope = f"{_PREFIX}/{network.scope}"
        backbone = searched_mobilenets.searched_mobilenet(
            self.kind.variant,
            scope,
            self.channels,
            self._tf1_mobilenet_style(with_decay(mobilenet.DEFAULT_STYLE, 0.97)),
            rounded_width(config.depth_multiplier, max(config.min_depth, 1)),
        )
        num_layers = 1 + len(backbone.units) + len(backbone.top)
        return backbone, self._extra_layers(backbone, f"{scope}/layer_{num_layers}")

    def mobiledet(self) -> tuple[Backbone, Neck]:
        """Builds the MobileDet variant for CPU, DSP, Edge TPU or GPU, with SSD's extra layers."""
        processor = self.kind.variant
        style = self._backbone_style(mobiledet.DEFAULT_STYLE)
        scope = f"{_PREFIX}/{mobiledet.NETWORKS[processor].scope}"
        backbone = mobiledet.mobiledet(
            processor, scope, self.channels, style, self.config.depth_multiplier
        )
        return backbone, self._extra_layers(backbone, f"{scope}/C5")

    def inception_v3(self) -> tuple[Backbone, Neck]:
        """Builds Inception v3 with SSD's extra layers."""
        scope = f"{_PREFIX}/InceptionV3"
        style = self._backbone_style(inception.DEFAULT_STYLE)
        backbone = InceptionV3(scope, self.channels, style, self._width)
        neck = self._extra_layers(backbone, f"{scope}/Mixed_7c", _INCEPTION_V3_EXTRAS, min_level=3)
        return backbone, neck

    def inception_v2(self) -> tuple[Backbone, Neck]:
        """Builds Inception v2 with SSD's extra layers."""
        scope = f"{_PREFIX}/InceptionV2"
        style = self._backbone_style(inception.DEFAULT_STYLE)
        backbone = inception.InceptionV2((scope, scope), self.channels, style, self._width, "4c")
        return backbone, self._extra_layers(backbone, f"{scope}/Mixed_5c")

    def resnet(self) -> tuple[Backbone, Neck]:
        """Builds a ResNet with an FPN or a pooling pyramid (PPN)."""
        variant = resnet_variant(self.kind)
        depth = self.kind.size
        l2 = 2e-4 if self.kind.keras else 1e-4
        default = penalized(resnet.DEFAULT_STYLE, l2)
        is_ppn = self.kind.variant == "ppn"
        if is_ppn:
            # Upstream's PPN keeps the ResNet's default style, whatever the config says.
            style = default.frozen_if(self.freeze_batch_norm)
        else:
            style = self._backbone_style(default)
        backbone = resnet.ResNet(
            (_PREFIX, _PREFIX), self.channels, depth, variant, style, self._width
        )
        scope = f"{_PREFIX}/{variant.value}_{depth}"
        if not is_ppn:
            return backbone, self._pyramid(backbone, scope, "bottom_up_block", 5)
        base = block(f"{scope}/Base_Conv2d_1x1_1024", (backbone.channels[4], 1024), 1, self.style)
        return backbone, PoolingPyramid(base, backbone.channels[4], self.config.num_layers)

    def timm_backbone(self) -> tuple[Backbone, Neck]:
        """Builds one of the timm backbones that `BACKBONES` lists, with an FPN as its neck."""
        style = self._backbone_style(default_style(self.kind))
        backbone = build_backbone(
            self.kind, _PREFIX, channels=self.channels, style=style, width=self._width
        )
        return backbone, self._pyramid(backbone, _PREFIX, "bottom_up_block", 5)

    def efficientnet(self) -> tuple[Backbone, Neck]:
        """Builds an EfficientNet with a BiFPN, as in EfficientDet."""
        config = self.config.bifpn
        style = efficientnet.DEFAULT_STYLE.frozen_if(self.freeze_batch_norm)
        if self.config.override_base_feature_extractor_hyperparams:
            # For EfficientNet, upstream's override only turns off L2 regularization.
            style = replace(penalized(style, 0.0), bias_l2=0.0)
        backbone = efficientnet.EfficientNet(_PREFIX, self.channels, self.kind.size, style)
        require(
            config.num_filters and config.num_iterations,
            "feature_extractor.bifpn",
            "set bifpn's num_filters and num_iterations. EfficientDet D0 uses 64 and 3.",
        )
        require(
            config.min_level < config.max_level,
            "bifpn.max_level",
            "max_level must exceed min_level.",
        )
        methods = get_args(Combination)
        problem = (
            f"the method {config.combine_method!r} is not known. Use one of {', '.join(methods)}."
        )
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
        """The function that applies `depth_multiplier` and `min_depth` to a channel count."""
        return scaled_width(self.config.depth_multiplier, max(self.config.min_depth, 1))

    @property
    def _is_lite_pyramid(self) -> bool:
        """Whether the neck is FPN-Lite: an FPN with depthwise separable convolutions."""
        return self.kind.pyramid and self.config.use_depthwise

    def _backbone_style(self, default: Style) -> Style:
        """Returns the hyperparameters of the backbone's layers.

        Normally the result is based on `default`, the hyperparameters that the backbone's published
        weights were trained with. If the config sets
        `override_base_feature_extractor_hyperparams`, the result is based on the config's
        `conv_hyperparams` instead.
        """
        if self.config.override_base_feature_extractor_hyperparams:
            return overridden(default, self.style, self.kind)
        style = default.frozen_if(self.freeze_batch_norm)
        return replace(style, explicit_padding=self.style.explicit_padding)

    def _tf1_mobilenet_style(self, default: Style) -> Style:
        """Returns the hyperparameters of the backbone's layers for a TF1 MobileNet.

        This is `_backbone_style(default)` with one difference: depthwise kernels get no L2
        regularization, unless the config sets `regularize_depthwise`.
        """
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
        """Builds SSD's neck, which adds convolutions that make coarser feature maps.

        The neck returns the backbone's maps from level `min_level` to level 5 (stride 32), followed
        by the added maps. `extras` gives each added map's channel count and kernel size.
        """
        config = self.config
        style = self.style
        require(
            config.num_layers <= 6, "feature_extractor.num_layers", "the value must be at most 6."
        )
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

    def _pyramid(
        self, backbone: Backbone, scope: str, coarse_prefix: str, first_number: int
    ) -> Neck:
        """Builds a feature pyramid network (FPN) on the backbone.

        The layers that add levels coarser than stride 32 are named `<coarse_prefix><n>`, where n
        counts up from `first_number`.
        """
        fpn = self.config.fpn
        style = self.style
        if self.kind.keras:
            style = replace(style, pointwise=GLOROT)
        return FeaturePyramid(
            f"{scope}/fpn",
            level_channels(backbone, fpn.min_level, fpn.max_level),
            [f"{coarse_prefix}{first_number + n}" for n in range(fpn.max_level - 5)],
            self._width(fpn.additional_layer_depth),
            style,
            separable=self.kind.network == "mobilenet" and self.config.use_depthwise,
            pass_down_smoothed=self.kind.keras,
        )

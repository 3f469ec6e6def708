"""The ResNet v1 (He et al. 2015) and ResNet v2 backbones.

ResNet v1 has four variants, each of which matches one source of pretrained weights.
"""

import enum
import re
from collections.abc import Sequence
from dataclasses import replace

import tensorflow as tf

from slim.backbone import BackboneSpec, StagedBackbone, Weights, standardized
from slim.batch_norm import BatchNorm
from slim.conv import Conv
from slim.layers import Layer, MaxPool, block, chain, subsample
from slim.mode import Mode
from slim.style import HE, Activation, NormStyle, Style, Width

DEFAULT_STYLE = Style.plain(HE, Activation.RELU, NormStyle(0.997, epsilon=1.001e-5))
# The number of residual units in each of the four stages, by the network's depth.
UNITS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}
_BASE_CHANNELS = (64, 128, 256, 512)
_MEAN_RGB = (123.68, 116.779, 103.939)


class Variant(enum.Enum):
    """The variants of ResNet v1, which differ mainly in where they downsample.

    A member's value is the variant's name in variable scopes.
    """

    SLIM = "resnet_v1"  # Downsamples at the end of a stage.
    KERAS = "resnet_keras"  # Downsamples in a stage's first 1x1 layer.
    APPLICATION = "resnet_application"  # As KERAS, with biases, zero-padded pooling and BGR input.
    TIMM = "resnet_timm"  # Downsamples in a stage's first 3x3 layer, and pools with zero padding.


class ResidualUnit(tf.Module):
    """A basic or bottleneck residual block."""

    def __init__(
        self,
        scope: str,
        channels: Sequence[int],
        strides: Sequence[int],
        dilation: int,
        style: Style,
        activation: Activation,
        *,
        projects: bool = False,
    ) -> None:
        """Creates a basic block if `strides` has two entries, or a bottleneck block if three.

        Args:
            scope: The prefix of the variables' names.
            channels: The input's channel count, and then each layer's.
            strides: Each layer's stride.
            dilation: The dilation rate of the 3x3 layers.
            style: The convolutions' initializers, regularizers, batch norm and activation.
            activation: The activation after the sum with the shortcut.
            projects: Whether the shortcut is a convolution even if the channel count is unchanged.
        """
        super().__init__()
        self.scope = scope
        self.activation = activation
        self.halves = max(strides) > 1
        kernel_sizes = [3, 3]
        if len(strides) == 3:
            kernel_sizes = [1, 3, 1]
        blocks = [
            block(
                f"{scope}/conv{index + 1}",
                (channels[index], channels[index + 1]),
                size,
                style,
                stride=strides[index],
                dilation=dilation if size > 1 else 1,
                linear=index == len(strides) - 1,
            )
            for index, size in enumerate(kernel_sizes)
        ]
        # The order of these attributes decides the checkpoint keys.
        *self.first, last = blocks
        self.shortcut = None
        if channels[0] != channels[-1] or projects:
            shortcut_channels = (channels[0], channels[-1])
            self.shortcut = block(
                f"{scope}/shortcut", shortcut_channels, 1, style, stride=max(strides), linear=True
            )
        self.last = last
        if last.norm and last.norm.style.scale:
            # Goyal et al. 2017: a unit that starts as the identity keeps a deep network finite.
            last.norm.gamma.assign(tf.zeros([channels[-1]]))

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        y = self.last(chain(self.first, x, mode), mode)
        if self.shortcut is not None:
            x = self.shortcut(x, mode)
        elif self.halves:
            x = subsample(x, mode)
        if mode.for_cpu and not mode.training:
            # oneDNN fuses `+` into the convolution only if the image's size is known while tracing.
            total = tf.add_n([y, x])
        else:
            total = x + y
        return mode.quantized(self.activation(total), self.scope)


class ResNet(StagedBackbone):
    """The ResNet v1 backbone, without its classifier."""

    def __init__(
        self,
        prefixes: tuple[str, str],
        inputs: int,
        depth: int,
        variant: Variant,
        style: Style,
        width: Width = int,
        region_stride: int | None = None,
    ) -> None:
        """Creates the stem and the four residual stages.

        Args:
            prefixes: Two prefixes for variable names: one for the layers before the last stage, and
                one for the last stage.
            inputs: The number of channels in an image.
            depth: The number of layers: 18, 34, 50, 101 or 152.
            variant: The variant that the pretrained weights belong to.
            style: The convolutions' initializers, regularizers, batch norm and activation.
            width: A function that applies the width multiplier to a channel count.
            region_stride: Set only for Faster R-CNN: the stride of the level 4 feature map, 8 or
                16. The other levels are then unusable. The last stage is built to run on region
                proposals that are cropped from level 4.
        """
        super().__init__()
        self.variant = variant
        is_slim = variant is Variant.SLIM
        if variant in (Variant.SLIM, Variant.TIMM):  # Their weights must not load as Keras's.
            self.key_prefix = f"{variant.value}/"
        main_scope, last_stage_scope = (f"{prefix}/{variant.value}_{depth}" for prefix in prefixes)
        style = replace(style, explicit_padding=True, force_bias=variant is Variant.APPLICATION)
        if is_slim:
            channels = 64
            activation = Activation.RELU
        else:
            channels = width(64)
            activation = style.activation
        # A unit that downsamples does so in its first layer, or else in its bottleneck's 3x3 layer.
        strided_layer = 0
        if variant in (Variant.SLIM, Variant.TIMM) and depth >= 50:
            strided_layer = 1
        self.add_stage(
            [block(f"{main_scope}/conv1", (inputs, channels), 7, style, stride=2)], channels
        )
        layers: list[Layer] = [MaxPool(zero_padded=variant in (Variant.APPLICATION, Variant.TIMM))]
        for stage, (base, count) in enumerate(zip(_BASE_CHANNELS, UNITS[depth], strict=True)):
            widths = [width(base)] * 2
            if depth >= 50:
                if is_slim:
                    widths.append(4 * width(base))
                else:
                    widths.append(width(4 * base))
            if is_slim and stage > 0 and region_stride is None:
                # Downsample here, so that the previous stage's level keeps its full resolution.
                layers.append(subsample)
            scope = last_stage_scope if stage == 3 else main_scope
            dilation = 1
            if region_stride == 8 and stage == 2:
                dilation = 2
            for unit in range(count):
                strides = [1] * len(widths)
                if self._downsamples(stage, unit, count, region_stride):
                    strides[strided_layer] = 2
                name = f"{scope}/block{stage + 1}/unit_{unit + 1}/bottleneck_v1"
                layers.append(
                    ResidualUnit(name, [channels, *widths], strides, dilation, style, activation)
                )
                channels = widths[-1]
            self.add_stage(layers, channels)
            layers = []

    def _downsamples(self, stage: int, unit: int, count: int, region_stride: int | None) -> bool:
        """Returns whether a residual unit has a stride of 2.

        `stage` and `unit` count from 0, and `count` is the number of units in the stage.
        `region_stride` is the stride of Faster R-CNN's feature map, or None for other detectors.
        """
        if self.variant is not Variant.SLIM:
            is_dilated = stage == 2 and region_stride == 8
            return unit == 0 and stage > 0 and not is_dilated
        if region_stride is None:
            return False
        stride_after_stage = 8 * 2**stage
        return unit == count - 1 and stride_after_stage <= region_stride

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        if images.shape[-1] != 3:
            return images
        if self.variant is Variant.TIMM:
            return standardized(images)
        centered = images - _MEAN_RGB
        if self.variant is Variant.APPLICATION:
            return centered[..., ::-1]  # RGB to BGR.
        return centered


class PreactivationUnit(tf.Module):
    """ResNet v2's bottleneck block, which has batch norm and ReLU before its convolutions."""

    def __init__(self, scope: str, inputs: int, base: int, stride: int, style: Style) -> None:
        super().__init__()
        assert style.norm
        self.halves = stride > 1
        self.norm = BatchNorm(f"{scope}/preact", inputs, style.norm)
        self.first = [
            block(f"{scope}/conv1", (inputs, base), 1, style),
            block(f"{scope}/conv2", (base, base), 3, style, stride=stride),
        ]
        self.shortcut = None
        if inputs != 4 * base:
            self.shortcut = Conv(f"{scope}/shortcut", (inputs, 4 * base), 1, style, bias=0.0)
        self.last = Conv(f"{scope}/conv3", (base, 4 * base), 1, style, bias=0.0)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        activated = tf.nn.relu(self.norm(x, mode))
        if self.shortcut is not None:
            x = self.shortcut(activated, mode)
        elif self.halves:
            x = subsample(x, mode)
        return x + self.last(chain(self.first, activated, mode), mode)


class ResNetV2(StagedBackbone):
    """The ResNet v2 backbone (He et al. 2016), with pre-activation units.

    Its stages downsample in their last unit. The feature map of level n therefore has a stride of
    2^(n+1) for levels 2 to 4, not the usual 2^n. Level 5 has the usual stride of 32.
    """

    def __init__(self, prefix: str, inputs: int, depth: int, style: Style) -> None:
        super().__init__()
        scope = f"{prefix}/resnet_v2_{depth}"
        channels = 64
        style = replace(style, explicit_padding=True)
        self.add_stage([Conv(f"{scope}/conv1", (inputs, 64), 7, style, stride=2, bias=0.0)], 64)
        layers: list[Layer] = [MaxPool(zero_padded=True)]
        for stage, (base, count) in enumerate(
            zip(_BASE_CHANNELS, UNITS[depth], strict=True), start=1
        ):
            for unit in range(1, count + 1):
                stride = 1
                if unit == count and stage < 4:
                    stride = 2
                name = f"{scope}/block{stage}/unit_{unit}/bottleneck_v2"
                layers.append(PreactivationUnit(name, channels, base, stride, style))
                channels = 4 * base
            self.add_stage(layers, channels)
            layers = []


_TIMM_NORM_NAMES = {
    "weight": "BatchNorm/gamma",
    "bias": "BatchNorm/beta",
    "running_mean": "BatchNorm/moving_mean",
    "running_var": "BatchNorm/moving_variance",
}
# The groups are the stage, the unit, the layer's number within the unit, and the weight's name.
_TIMM_KEY = re.compile(r"(?:layer(\d)\.(\d+)\.)?(?:(?:conv|bn)(\d)|downsample\.[01])\.(\w+)")


def timm_resnet(depth: int) -> BackboneSpec:
    """Returns the `BackboneSpec` of timm's plain ResNet with `depth` layers."""

    def build(prefix: str, inputs: int, style: Style, width: Width) -> ResNet:
        return ResNet((prefix, prefix), inputs, depth, Variant.TIMM, style, width)

    return BackboneSpec(
        build=build,
        style=replace(DEFAULT_STYLE, norm=NormStyle(0.997, epsilon=1e-5)),
        convert=lambda weights: _from_timm(weights, depth),
    )


def _from_timm(weights: Weights, depth: int) -> Weights | None:
    """Converts timm's ResNet weights to this package's variable names and axis order.

    Returns None unless the weights belong to a standard ResNet with `depth` layers.
    """
    weights = {k: v for k, v in weights.items() if not re.match(r"fc\.|.*num_batches_tracked", k)}
    matches = [_TIMM_KEY.fullmatch(key) for key in weights]
    units = tuple(
        len({match[2] for match in matches if match and match[1] == stage}) for stage in "1234"
    )
    has_bottlenecks = "layer1.0.conv3.weight" in weights
    is_plain = all(match and match[4] in _TIMM_NORM_NAMES for match in matches)
    if not is_plain or units != UNITS[depth] or has_bottlenecks != (depth >= 50):
        return None
    values = {}
    for match in filter(None, matches):
        stage, unit, number, leaf = match.groups()
        scope = f"{Variant.TIMM.value}_{depth}"
        if stage:
            scope += f"/block{stage}/unit_{int(unit) + 1}/bottleneck_v1"
        if number:
            scope += f"/conv{number}"
        else:
            scope += "/shortcut"
        value = weights[match[0]]
        if value.ndim == 4:  # PyTorch's order is outputs, inputs, height, width.
            values[f"{scope}/kernel"] = value.transpose(2, 3, 1, 0)
        else:
            values[f"{scope}/{_TIMM_NORM_NAMES[leaf]}"] = value
    return values

"""ResNet v1 (He et al. 2015), in the four ways that published weights were trained, and v2."""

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
UNITS = {
    18: (2, 2, 2, 2),
    34: (3, 4, 6, 3),
    50: (3, 4, 6, 3),
    101: (3, 4, 23, 3),
    152: (3, 8, 36, 3),
}
_BASES = (64, 128, 256, 512)
_MEAN_RGB = (123.68, 116.779, 103.939)


class Variant(enum.Enum):
    """The values name the variant in variables' scopes."""

    SLIM = "resnet_v1"  # Halves the map at the end of a stage.
    KERAS = "resnet_keras"  # Halves it in a stage's first 1x1 layer.
    APPLICATION = "resnet_application"  # As KERAS, with biases, zero-padded pooling and BGR input.
    TIMM = "resnet_timm"  # Halves it in a stage's first 3x3 layer, and pools with zero padding.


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
        """`channels` holds the input's, then each layer's. `activation` follows the sum.

        The shortcut is a convolution if the channels change, or else if it `projects`.
        """
        super().__init__()
        self.scope, self.activation, self.halves = scope, activation, max(strides) > 1
        *self.first, last = (
            block(
                f"{scope}/conv{index + 1}",
                (channels[index], channels[index + 1]),
                size,
                style,
                stride=strides[index],
                dilation=dilation if size > 1 else 1,
                linear=index == len(strides) - 1,
            )
            for index, size in enumerate((1, 3, 1) if len(strides) == 3 else (3, 3))
        )
        self.shortcut = None
        if (ends := (channels[0], channels[-1]))[0] != ends[1] or projects:
            self.shortcut = block(
                f"{scope}/shortcut", ends, 1, style, stride=max(strides), linear=True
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
        return mode.quantized(self.activation(x + y), self.scope)


class ResNet(StagedBackbone):
    """ResNet v1 without its classifier."""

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
        """The second prefix is the last stage's.

        With `region_stride`, 8 or 16, only level 4 is of use and has that stride, and the last
        stage is made to run on regions of it.
        """
        super().__init__()
        self.variant, is_slim = variant, variant is Variant.SLIM
        if variant in (Variant.SLIM, Variant.TIMM):  # Their weights must not load as Keras's.
            self.key_prefix = f"{variant.value}/"
        scopes = [f"{prefix}/{variant.value}_{depth}" for prefix in prefixes]
        style = replace(style, explicit_padding=True, force_bias=variant is Variant.APPLICATION)
        channels = 64 if is_slim else width(64)
        self.add_stage(
            [block(f"{scopes[0]}/conv1", (inputs, channels), 7, style, stride=2)], channels
        )
        layers: list[Layer] = [MaxPool(zero_padded=variant in (Variant.APPLICATION, Variant.TIMM))]
        for stage, (base, count) in enumerate(zip(_BASES, UNITS[depth], strict=True)):
            widths = [width(base)] * 2
            if depth >= 50:
                widths.append(4 * width(base) if is_slim else width(4 * base))
            if is_slim and stage and region_stride is None:
                layers.append(subsample)  # After the stage before, whose whole map is a level.
            for unit in range(count):
                strides = [1] * len(widths)
                if self._halves(stage, unit, count, region_stride):
                    strides[variant in (Variant.SLIM, Variant.TIMM) and depth >= 50] = 2
                layers.append(
                    ResidualUnit(
                        f"{scopes[stage == 3]}/block{stage + 1}/unit_{unit + 1}/bottleneck_v1",
                        [channels, *widths],
                        strides,
                        2 if region_stride == 8 and stage == 2 else 1,
                        style,
                        Activation.RELU if is_slim else style.activation,
                    )
                )
                channels = widths[-1]
            self.add_stage(layers, channels)
            layers = []

    def _halves(self, stage: int, unit: int, count: int, region_stride: int | None) -> bool:
        if self.variant is not Variant.SLIM:
            return unit == 0 and stage > 0 and (stage, region_stride) != (2, 8)
        return region_stride is not None and unit == count - 1 and 8 << stage <= region_stride

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        if images.shape[-1] != 3:
            return images
        if self.variant is Variant.TIMM:
            return standardized(images)
        centered = images - _MEAN_RGB
        return centered[..., ::-1] if self.variant is Variant.APPLICATION else centered


class PreactivationUnit(tf.Module):
    """A bottleneck block with batch norm and ReLU ahead of its convolutions."""

    def __init__(self, scope: str, inputs: int, base: int, stride: int, style: Style) -> None:
        super().__init__()
        assert style.norm
        self.halves, ends = stride > 1, (inputs, 4 * base)
        self.norm = BatchNorm(f"{scope}/preact", inputs, style.norm)
        self.first = [
            block(f"{scope}/conv1", (inputs, base), 1, style),
            block(f"{scope}/conv2", (base, base), 3, style, stride=stride),
        ]
        self.shortcut = None
        if inputs != 4 * base:
            self.shortcut = Conv(f"{scope}/shortcut", ends, 1, style, bias=0.0)
        self.last = Conv(f"{scope}/conv3", (base, 4 * base), 1, style, bias=0.0)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        activated = tf.nn.relu(self.norm(x, mode))
        if self.shortcut is not None:
            x = self.shortcut(activated, mode)
        elif self.halves:
            x = subsample(x, mode)
        return x + self.last(chain(self.first, activated, mode), mode)


class ResNetV2(StagedBackbone):
    """He et al. 2016. Stages halve the map at their end, so only the top level is true to name."""

    def __init__(self, prefix: str, inputs: int, depth: int, style: Style) -> None:
        super().__init__()
        scope, channels = f"{prefix}/resnet_v2_{depth}", 64
        style = replace(style, explicit_padding=True)
        self.add_stage([Conv(f"{scope}/conv1", (inputs, 64), 7, style, stride=2, bias=0.0)], 64)
        layers: list[Layer] = [MaxPool(zero_padded=True)]
        for stage, (base, count) in enumerate(zip(_BASES, UNITS[depth], strict=True), start=1):
            for unit in range(1, count + 1):
                stride = 2 if unit == count and stage < 4 else 1
                name = f"{scope}/block{stage}/unit_{unit}/bottleneck_v2"
                layers.append(PreactivationUnit(name, channels, base, stride, style))
                channels = 4 * base
            self.add_stage(layers, channels)
            layers = []


_TIMM_LEAVES = {
    "weight": "BatchNorm/gamma",
    "bias": "BatchNorm/beta",
    "running_mean": "BatchNorm/moving_mean",
    "running_var": "BatchNorm/moving_variance",
}
_TIMM_KEY = re.compile(r"(?:layer(\d)\.(\d+)\.)?(?:(?:conv|bn)(\d)|downsample\.[01])\.(\w+)")


def timm_resnet(depth: int) -> BackboneSpec:
    """Returns the backbone table's row for one of timm's plain ResNets."""

    def build(prefix: str, inputs: int, style: Style, width: Width) -> ResNet:
        return ResNet((prefix, prefix), inputs, depth, Variant.TIMM, style, width)

    return BackboneSpec(
        build=build,
        style=replace(DEFAULT_STYLE, norm=NormStyle(0.997, epsilon=1e-5)),
        convert=lambda weights: _from_timm(weights, depth),
    )


def _from_timm(weights: Weights, depth: int) -> Weights | None:
    weights = {k: v for k, v in weights.items() if not re.match(r"fc\.|.*num_batches_tracked", k)}
    matches = [_TIMM_KEY.fullmatch(key) for key in weights]
    units = tuple(
        len({match[2] for match in matches if match and match[1] == stage}) for stage in "1234"
    )
    is_deep = "layer1.0.conv3.weight" in weights
    is_plain = all(match and match[4] in _TIMM_LEAVES for match in matches)
    if not is_plain or (units, is_deep) != (UNITS[depth], depth >= 50):
        return None
    values = {}
    for match in filter(None, matches):
        stage, unit, number, leaf = match.groups()
        scope = f"{Variant.TIMM.value}_{depth}"
        scope += f"/block{stage}/unit_{int(unit) + 1}/bottleneck_v1" if stage else ""
        scope += f"/conv{number}" if number else "/shortcut"
        value = weights[match[0]]
        if value.ndim == 4:  # PyTorch's order is outputs, inputs, height, width.
            values[f"{scope}/kernel"] = value.transpose(2, 3, 1, 0)
        else:
            values[f"{scope}/{_TIMM_LEAVES[leaf]}"] = value
    return values

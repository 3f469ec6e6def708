"""HGNet v2, the backbone of RT-DETR and D-FINE, from PaddleClas."""

from dataclasses import dataclass, replace
from typing import NamedTuple

import tensorflow as tf

from slim.backbone import StagedBackbone
from slim.conv import Kind
from slim.layers import Layer, block, chain
from slim.mode import Mode
from slim.style import HE, Activation, NormStyle, Style

DEFAULT_STYLE = Style.plain(HE, Activation.RELU, NormStyle(0.9, epsilon=1e-5))


class HgNetSize(NamedTuple):
    """The channel and layer counts of one HGNet v2 variant.

    `hidden`, `outputs` and `units` each have one value for each of the network's four stages.
    """

    stem: tuple[int, int]  # The stem's hidden and output channel counts.
    hidden: tuple[int, int, int, int]  # The channel count within a unit.
    outputs: tuple[int, int, int, int]  # The output channel count.
    units: tuple[int, int, int, int]  # The number of units.
    layers: int  # The number of layers in each unit.
    has_affine: bool  # The small variants learn a scale and a shift after each activation.


SIZES = {
    0: HgNetSize((16, 16), (16, 32, 64, 128), (64, 256, 512, 1024), (1, 1, 2, 1), 3, True),
    2: HgNetSize((24, 32), (32, 64, 128, 256), (96, 384, 768, 1536), (1, 1, 3, 1), 4, True),
    4: HgNetSize((32, 48), (48, 96, 192, 384), (128, 512, 1024, 2048), (1, 1, 3, 1), 6, False),
    5: HgNetSize((32, 64), (64, 128, 256, 512), (128, 512, 1024, 2048), (1, 2, 5, 2), 6, False),
}


class LearntAffine(tf.Module):
    """Applies a learnt scalar scale and a learnt scalar bias, which all channels share."""

    def __init__(self, scope: str) -> None:
        super().__init__()
        self.scope = scope
        self.scale = tf.Variable([1.0], name=f"{scope}/scale")
        self.bias = tf.Variable([0.0], name=f"{scope}/bias")

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        return x * tf.cast(self.scale, x.dtype) + tf.cast(self.bias, x.dtype)


@dataclass(frozen=True)
class _Convolutions:
    """Builds convolution blocks, each followed by a `LearntAffine` if `has_affine` is set.

    A kernel size of 5 gives a depthwise convolution. Other sizes give an ordinary convolution.
    """

    style: Style
    has_affine: bool

    def __call__(
        self, scope: str, channels: tuple[int, int], size: int, *, stride: int = 1
    ) -> list[Layer]:
        kind = Kind.DEPTHWISE if size == 5 else Kind.FULL
        layers: list[Layer] = [block(scope, channels, size, self.style, kind=kind, stride=stride)]
        if self.has_affine:
            layers.append(LearntAffine(f"{scope}/lab"))
        return layers


class Fork(tf.Module):
    """The part of HGNet's stem that has two parallel branches, whose outputs are concatenated.

    One branch is 2x2 max pooling, and the other is two 2x2 convolutions.
    """

    def __init__(self, scope: str, channels: int, conv: _Convolutions) -> None:
        super().__init__()
        self.layers = [
            *conv(f"{scope}/stem2a", (channels, channels // 2), 2),
            *conv(f"{scope}/stem2b", (channels // 2, channels), 2),
        ]

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        pooled = tf.nn.max_pool2d(tf.pad(x, [[0, 0], [0, 1], [0, 1], [0, 0]]), 2, 1, "VALID")
        return tf.concat([pooled, chain(self.layers, x, mode)], axis=3)


class AggregationUnit(tf.Module):
    """HGNet's basic block, which aggregates the outputs of a chain of convolution layers.

    The block's input and every layer's output are concatenated, and then merged by two 1x1
    convolutions.
    """

    def __init__(
        self,
        scope: str,
        channels: tuple[int, int, int],
        conv: _Convolutions,
        *,
        num_layers: int,
        is_light: bool,
    ) -> None:
        """Creates the block's chain of layers, and the 1x1 convolutions that merge their outputs.

        Args:
            scope: The prefix of the variables' names.
            channels: The input, hidden and output channel counts.
            conv: Builds the convolutions.
            num_layers: The length of the chain.
            is_light: Whether each layer is a 1x1 and then a depthwise 5x5 convolution, in place of
                one 3x3 convolution.
        """
        super().__init__()
        inputs, hidden, outputs = channels
        self.has_shortcut = inputs == outputs
        self.layers: list[list[Layer]] = []
        for index in range(num_layers):
            name = f"{scope}/layers/{index}"
            layer_inputs = hidden if index else inputs
            if is_light:
                pointwise = block(
                    f"{name}/conv1", (layer_inputs, hidden), 1, conv.style, linear=True
                )
                self.layers.append([pointwise, *conv(f"{name}/conv2", (hidden, hidden), 5)])
            else:
                self.layers.append(conv(name, (layer_inputs, hidden), 3))
        self.merge = [
            *conv(f"{scope}/aggregation/0", (inputs + num_layers * hidden, outputs // 2), 1),
            *conv(f"{scope}/aggregation/1", (outputs // 2, outputs), 1),
        ]

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        maps = [x]
        for layers in self.layers:
            maps.append(chain(layers, maps[-1], mode))
        y = chain(self.merge, tf.concat(maps, axis=3), mode)
        if self.has_shortcut:
            return x + y
        return y


class HgNetV2(StagedBackbone):
    """The HGNet v2 backbone. It expects pixel values from 0 to 1, which `normalize` produces."""

    def __init__(self, prefix: str, inputs: int, size: HgNetSize, style: Style) -> None:
        super().__init__()
        style = replace(style, explicit_padding=True)
        conv = _Convolutions(style, size.has_affine)
        stem = f"{prefix}/hgnet_v2/embedder"
        hidden, channels = size.stem
        self.add_stage(conv(f"{stem}/stem1", (inputs, hidden), 3, stride=2), hidden)
        layers: list[Layer] = [
            Fork(stem, hidden, conv),
            *conv(f"{stem}/stem3", (2 * hidden, hidden), 3, stride=2),
            *conv(f"{stem}/stem4", (hidden, channels), 1),
        ]
        for stage in range(4):
            scope = f"{prefix}/hgnet_v2/stages/{stage}"
            if stage:
                downsample = block(
                    f"{scope}/downsample",
                    (channels, channels),
                    3,
                    style,
                    kind=Kind.DEPTHWISE,
                    stride=2,
                    linear=True,
                )
                layers = [downsample]
            for unit in range(size.units[stage]):
                layers.append(
                    AggregationUnit(
                        f"{scope}/blocks/{unit}",
                        (channels, size.hidden[stage], size.outputs[stage]),
                        conv,
                        num_layers=size.layers,
                        is_light=stage >= 2,
                    )
                )
                channels = size.outputs[stage]
            self.add_stage(layers, channels)

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        return images / 255.0

"""The layers that predict a box code and class logits for every anchor."""

import abc
import itertools
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.ops.structures import shape_of
from slim.conv import Conv, Kind
from slim.layers import Block, block, chain, depthwise_block, dropout
from slim.mode import Mode
from slim.style import Style

CODE_SIZE = 4


@dataclass(frozen=True)
class HeadOptions:
    """The shape of the heads' last layers."""

    num_logits: int  # Per anchor, with the background's if there is one.
    kernel_size: int
    separable: bool
    class_bias: float
    has_dropout: bool  # Ahead of the class logits.
    keep_probability: float


class Heads(tf.Module, abc.ABC):
    """Predicts box encodings and class logits from feature maps."""

    def __init__(self, options: HeadOptions) -> None:
        super().__init__()
        self.options = options

    @abc.abstractmethod
    def _predict(self, index: int, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns one feature map's box encodings and logits, as [B, h, w, anchors * values]."""

    def __call__(self, maps: Sequence[tf.Tensor], mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns box encodings [B, A, 4] and class logits [B, A, num_logits]."""
        box_encodings, logits = zip(
            *(self._predict(i, x, mode) for i, x in enumerate(maps)), strict=True
        )
        return by_anchor(box_encodings, CODE_SIZE), by_anchor(logits, self.options.num_logits)

    def _dropout(self, x: tf.Tensor, index: int, mode: Mode) -> tf.Tensor:
        if not self.options.has_dropout:
            return x
        return dropout(x, self.options.keep_probability, mode, f"class_head_{index}")


class Output(tf.Module):
    """One map's box or class layer. In SSDLite a depthwise block comes first."""

    def __init__(
        self, scope: str, channels: tuple[int, int], options: HeadOptions, style: Style, bias: float
    ) -> None:
        super().__init__()
        size = options.kernel_size
        self.before = []
        if options.separable:
            self.before, size = [depthwise_block(f"{scope}_depthwise", channels[0], size, style)], 1
        self.conv = Conv(scope, channels, size, style, bias=bias)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        return self.conv(chain(self.before, x, mode), mode)


class SeparateHeads(Heads):
    """SSD's heads: each feature map has weights of its own."""

    def __init__(
        self,
        channels: Sequence[int],
        anchors_per_location: Sequence[int],
        hidden_channels: Sequence[Sequence[int]],
        options: HeadOptions,
        style: Style,
        root: str = "BoxPredictor",
    ) -> None:
        """`hidden_channels` gives, for each map, the 1x1 layers that both its outputs share."""
        super().__init__(options)
        self.hidden: list[list[Block]] = []
        self.box_outputs: list[Output] = []
        self.class_outputs: list[Output] = []
        for index, (inputs, anchors) in enumerate(zip(channels, anchors_per_location, strict=True)):
            self.hidden.append([])
            for layer, outputs in enumerate(hidden_channels[index]):
                scope = f"{root}/SharedConvolutions_{index}/Conv2d_{layer}_1x1_{outputs}"
                self.hidden[-1].append(block(scope, (inputs, outputs), 1, style))
                inputs = outputs
            scope = f"{root}/ConvolutionalBoxHead_{index}/BoxEncodingPredictor"
            self.box_outputs.append(
                Output(scope, (inputs, anchors * CODE_SIZE), options, style, 0.0)
            )
            scope = f"{root}/ConvolutionalClassHead_{index}/ClassPredictor"
            logits = anchors * options.num_logits
            self.class_outputs.append(
                Output(scope, (inputs, logits), options, style, options.class_bias)
            )

    def _predict(self, index: int, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        x = chain(self.hidden[index], x, mode)
        logits = self.class_outputs[index](self._dropout(x, index, mode), mode)
        return self.box_outputs[index](x, mode), logits


class Tower(tf.Module):
    """Convolutions that all levels share, each level with batch norm of its own."""

    def __init__(
        self,
        scope: str,
        channels: Sequence[int],
        num_levels: int,
        options: HeadOptions,
        style: Style,
    ) -> None:
        """`channels` holds the input's, then each layer's."""
        super().__init__()
        self.scope = scope
        self.convs = [
            Conv(
                f"{scope}/conv2d_{layer}",
                pair,
                options.kernel_size,
                style,
                kind=Kind.SEPARABLE if options.separable else Kind.FULL,
                bias=0.0 if style.has_bias else None,
            )
            for layer, pair in enumerate(itertools.pairwise(channels))
        ]
        self.levels = [
            [Block(conv, style, f"{conv.scope}/BatchNorm/feature_{level}") for conv in self.convs]
            for level in range(num_levels)
        ]


class SharedHeads(Heads):
    """RetinaNet's heads: the same convolutions on every level of a pyramid."""

    SCOPE = "WeightSharedConvolutionalBoxPredictor"

    def __init__(
        self,
        channels: Sequence[int],
        num_levels: int,
        anchors_per_location: int,
        options: HeadOptions,
        tower_style: Style,
        output_style: Style,
        *,
        share_tower: bool,
    ) -> None:
        """`channels` holds the pyramid's, then those of each layer in a tower."""
        super().__init__(options)
        names = (
            ["PredictionTower"] if share_tower else ["BoxPredictionTower", "ClassPredictionTower"]
        )
        self.towers = [
            Tower(f"{self.SCOPE}/{name}", channels, num_levels, options, tower_style)
            for name in names
        ]

        def output(name: str, values: int, bias: float) -> Conv:
            return Conv(
                f"{self.SCOPE}/WeightSharedConvolutional{name}Head/{name}Predictor",
                (channels[-1], anchors_per_location * values),
                options.kernel_size,
                output_style,
                kind=Kind.SEPARABLE if options.separable else Kind.FULL,
                bias=bias,
            )

        self.box_output = output("Box", CODE_SIZE, 0.0)
        self.class_output = output("Class", options.num_logits, options.class_bias)

    def _predict(self, index: int, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        tops = [chain(tower.levels[index], x, mode) for tower in self.towers]
        logits = self.class_output(self._dropout(tops[-1], index, mode), mode)
        return self.box_output(tops[0], mode), logits


def by_anchor(maps: Sequence[tf.Tensor], values: int) -> tf.Tensor:
    """Joins maps [B, h, w, anchors * values] into float32 [B, A, values]."""
    rows = []
    for x in maps:
        batch, height, width, channels = shape_of(x)
        rows.append(tf.reshape(x, [batch, height * width * (channels // values), values]))
    return tf.cast(tf.concat(rows, axis=1), tf.float32)

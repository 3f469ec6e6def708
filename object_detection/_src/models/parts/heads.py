"""The heads that predict a box encoding and class logits for every anchor."""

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

CODE_SIZE = 4  # The number of values in a box encoding.


@dataclass(frozen=True)
class HeadOptions:
    """The settings of the heads' convolutions and dropout."""

    num_logits: int  # The class logits per anchor, including the background's if there is one.
    kernel_size: int
    separable: bool  # Whether the convolutions are depthwise separable.
    class_bias: float  # The initial bias of the class logits.
    has_dropout: bool  # Whether dropout comes before the class output layer.
    keep_probability: float  # The probability that dropout keeps a value.


class Heads(tf.Module, abc.ABC):
    """Predicts box encodings and class logits from feature maps."""

    def __init__(self, options: HeadOptions) -> None:
        super().__init__()
        self.options = options

    @abc.abstractmethod
    def _predict(self, index: int, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the box encodings and the class logits for `x`, the feature map at `index`.

        Both are [B, h, w, anchors per location * values per anchor].
        """

    def __call__(self, maps: Sequence[tf.Tensor], mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns box encodings [B, A, 4] and class logits [B, A, num_logits] for all A anchors."""
        predictions = [self._predict(index, x, mode) for index, x in enumerate(maps)]
        box_encodings, logits = zip(*predictions, strict=True)
        return by_anchor(box_encodings, CODE_SIZE), by_anchor(logits, self.options.num_logits)

    def _dropout(self, x: tf.Tensor, index: int, mode: Mode) -> tf.Tensor:
        """Applies dropout to `x`, the class head's input, if the head's options ask for dropout.

        `index` says which feature map `x` comes from, so that each map gets its own random seed.
        """
        if not self.options.has_dropout:
            return x
        return dropout(x, self.options.keep_probability, mode, f"class_head_{index}")


class Output(tf.Module):
    """The box or class output layer for one feature map.

    In SSDLite the layer is a depthwise block followed by a 1x1 convolution.
    """

    def __init__(
        self, scope: str, channels: tuple[int, int], options: HeadOptions, style: Style, bias: float
    ) -> None:
        """Creates the layer.

        `channels` is the pair of input and output channel counts, and `bias` is the initial bias.
        """
        super().__init__()
        size = options.kernel_size
        self.before: list[Block] = []
        if options.separable:
            self.before = [depthwise_block(f"{scope}_depthwise", channels[0], size, style)]
            size = 1
        self.conv = Conv(scope, channels, size, style, bias=bias)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        return self.conv(chain(self.before, x, mode), mode)


class SeparateHeads(Heads):
    """SSD's heads, which have separate weights for each feature map."""

    def __init__(
        self,
        channels: Sequence[int],
        anchors_per_location: Sequence[int],
        hidden_channels: Sequence[Sequence[int]],
        options: HeadOptions,
        style: Style,
        root: str = "BoxPredictor",
    ) -> None:
        """Creates the layers for each feature map.

        Args:
            channels: The channel count of each feature map.
            anchors_per_location: The number of anchors in a cell of each feature map.
            hidden_channels: For each feature map, the channel counts of the 1x1 convolutions that
                its box output and class output share.
            options: The settings of the output layers.
            style: The hyperparameters of the convolutions.
            root: The prefix of the variables' names.
        """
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
            box_channels = (inputs, anchors * CODE_SIZE)
            self.box_outputs.append(Output(scope, box_channels, options, style, bias=0.0))
            scope = f"{root}/ConvolutionalClassHead_{index}/ClassPredictor"
            class_channels = (inputs, anchors * options.num_logits)
            self.class_outputs.append(
                Output(scope, class_channels, options, style, bias=options.class_bias)
            )

    def _predict(self, index: int, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        x = chain(self.hidden[index], x, mode)
        logits = self.class_outputs[index](self._dropout(x, index, mode), mode)
        return self.box_outputs[index](x, mode), logits


class Tower(tf.Module):
    """A stack of convolutions that all pyramid levels share, with a batch norm for each level."""

    def __init__(
        self,
        scope: str,
        channels: Sequence[int],
        num_levels: int,
        options: HeadOptions,
        style: Style,
    ) -> None:
        """Creates the shared convolutions, and a batch norm for each pyramid level.

        `channels` lists the input's channel count, followed by each convolution's output count.
        """
        super().__init__()
        self.scope = scope
        kind = Kind.SEPARABLE if options.separable else Kind.FULL
        bias = 0.0 if style.has_bias else None
        self.convs = [
            Conv(f"{scope}/conv2d_{layer}", pair, options.kernel_size, style, kind=kind, bias=bias)
            for layer, pair in enumerate(itertools.pairwise(channels))
        ]
        self.levels = [
            [Block(conv, style, f"{conv.scope}/BatchNorm/feature_{level}") for conv in self.convs]
            for level in range(num_levels)
        ]


class SharedHeads(Heads):
    """RetinaNet's heads, which apply the same convolutions to every level of a pyramid."""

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
        """Creates the towers (stacks of hidden convolutions) and the box and class output layers.

        Args:
            channels: The pyramid's channel count, then the channel count of each tower layer.
            num_levels: The number of pyramid levels.
            anchors_per_location: The number of anchors in a cell, at every level.
            options: The settings of the convolutions and dropout.
            tower_style: The hyperparameters of the towers.
            output_style: The hyperparameters of the output layers.
            share_tower: Whether boxes and classes use one tower, instead of a tower each.
        """
        super().__init__(options)
        if share_tower:
            names = ["PredictionTower"]
        else:
            names = ["BoxPredictionTower", "ClassPredictionTower"]
        self.towers = [
            Tower(f"{self.SCOPE}/{name}", channels, num_levels, options, tower_style)
            for name in names
        ]
        kind = Kind.SEPARABLE if options.separable else Kind.FULL

        def output_layer(name: str, values_per_anchor: int, bias: float) -> Conv:
            return Conv(
                f"{self.SCOPE}/WeightSharedConvolutional{name}Head/{name}Predictor",
                (channels[-1], anchors_per_location * values_per_anchor),
                options.kernel_size,
                output_style,
                kind=kind,
                bias=bias,
            )

        self.box_output = output_layer("Box", CODE_SIZE, 0.0)
        self.class_output = output_layer("Class", options.num_logits, options.class_bias)

    def _predict(self, index: int, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        tower_outputs = [chain(tower.levels[index], x, mode) for tower in self.towers]
        logits = self.class_output(self._dropout(tower_outputs[-1], index, mode), mode)
        return self.box_output(tower_outputs[0], mode), logits


def by_anchor(maps: Sequence[tf.Tensor], values: int) -> tf.Tensor:
    """Flattens and concatenates per-level predictions into one row for each of the A anchors.

    Args:
        maps: Each level's predictions [B, h, w, anchors per location * values].
        values: The number of values that are predicted for an anchor.

    Returns:
        float32 [B, A, values].
    """
    flattened = []
    for x in maps:
        batch, height, width, channels = shape_of(x)
        num_anchors = height * width * (channels // values)
        flattened.append(tf.reshape(x, [batch, num_anchors, values]))
    return tf.cast(tf.concat(flattened, axis=1), tf.float32)

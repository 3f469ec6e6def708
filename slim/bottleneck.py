"""The bottleneck block of MobileNet and MobileDet, and a backbone built from such blocks."""

from collections.abc import Sequence

import tensorflow as tf

from slim.backbone import Backbone
from slim.conv import Conv
from slim.layers import Block, Layer, chain
from slim.mode import SUM, Mode
from slim.style import Activation, Style


class SqueezeExcite(tf.Module):
    """A squeeze-and-excitation layer (Hu et al. 2018).

    It multiplies each channel by a gate, which is computed from the globally average-pooled input.
    """

    def __init__(
        self,
        scope: str,
        names: tuple[str, str],
        channels: tuple[int, int],
        style: Style,
        hard_slope: float | None = None,
    ) -> None:
        """Creates the two 1x1 convolutions that compute the gate.

        Args:
            scope: The prefix of the variables' names.
            names: The names of the squeeze and the excite convolution within `scope`.
            channels: The channel counts of the feature map and of the hidden layer.
            style: Gives the initializer, the regularizer and the hidden layer's activation.
            hard_slope: If set, the gate is the hard sigmoid `relu6(x + 3) * hard_slope`. Otherwise
                it is a sigmoid.
        """
        super().__init__()
        self.scope = scope
        self.hard_slope = hard_slope
        squeeze = Conv(f"{scope}/{names[0]}", channels, 1, style, bias=0.0)
        self.squeeze = Block(squeeze, Style.plain(style.kernel, style.activation, None))
        self.excite = Conv(f"{scope}/{names[1]}", channels[::-1], 1, style, bias=0.0)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        means = mode.quantized(tf.reduce_mean(x, [1, 2], keepdims=True), self.scope, "mean_quant")
        logits = self.excite.apply(self.squeeze(means, mode), mode)
        logits = mode.quantized(logits, self.excite.scope, "conv_quant")
        if self.hard_slope:
            gate = mode.quantized(Activation.RELU_6(logits + 3.0), self.scope) * self.hard_slope
            gate = mode.quantized(gate, self.excite.scope, "mul/activation_Mul_quant")
        else:
            gate = tf.sigmoid(logits)
        return mode.quantized(x * gate, self.scope, "mul/activation_Mul_quant")


class Bottleneck(tf.Module):
    """A sequence of layers, with an optional residual shortcut around them."""

    def __init__(self, scope: str, layers: Sequence[Layer], *, has_shortcut: bool) -> None:
        super().__init__()
        self.scope = scope
        self.layers = list(layers)
        self.has_shortcut = has_shortcut

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        return self.with_expanded(x, mode)[0]

    def with_expanded(self, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the block's output, and also the output of the block's first layer.

        The first layer is usually the 1x1 convolution that expands the channels.
        """
        expanded = self.layers[0](x, mode)
        y = chain(self.layers[1:], expanded, mode)
        if self.has_shortcut:
            y = mode.quantized(x + y, self.scope, SUM)
        return y, expanded


class BottleneckBackbone(Backbone):
    """A backbone made of a stem convolution and a sequence of bottleneck blocks.

    It outputs the feature maps of levels 4 and 5, which have strides of 16 and 32 pixels.
    """

    def __init__(
        self, stem: Block, units: Sequence[Bottleneck], top: Sequence[Block], tap: tuple[int, bool]
    ) -> None:
        """Assembles the backbone from its layers.

        Args:
            stem: The first convolution.
            units: The bottleneck units, in order.
            top: The layers after the last unit, if any. Level 5 is the network's final output.
            tap: Where the level 4 feature map is taken, as (unit index, flag). If the flag is true,
                the map is the output of that unit's expansion layer. Otherwise it is the unit's
                output.
        """
        super().__init__()
        self.stem = stem
        self.units = list(units)
        self.top = list(top)
        self._tap = tap
        index, is_expanded = tap
        if is_expanded:
            tapped = units[index].layers[0]
        else:
            tapped = units[index].layers[-1]
        last = units[-1].layers[-1]
        if top:
            last = top[-1]
        assert isinstance(tapped, Block) and isinstance(last, Block)
        self.channels = {4: tapped.channels, 5: last.channels}

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        x = self.stem(images, mode)
        outputs = []
        expansions = []
        for unit in self.units:
            x, expanded = unit.with_expanded(x, mode)
            outputs.append(x)
            expansions.append(expanded)
        index, is_expanded = self._tap
        if is_expanded:
            level_4 = expansions[index]
        else:
            level_4 = outputs[index]
        return {4: level_4, 5: chain(self.top, x, mode)}

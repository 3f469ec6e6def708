"""The unit that searched mobile networks are made of, and a backbone that is a row of them."""

from collections.abc import Sequence

import tensorflow as tf

from slim.backbone import Backbone
from slim.conv import Conv
from slim.layers import Block, Layer, chain
from slim.mode import SUM, Mode
from slim.style import Activation, Style


class SqueezeExcite(tf.Module):
    """Weighs a map's channels by their means (Hu et al. 2018)."""

    def __init__(
        self,
        scope: str,
        names: tuple[str, str],
        channels: tuple[int, int],
        style: Style,
        hard_slope: float | None = None,
    ) -> None:
        """`channels` are the map's and the hidden layer's.

        The gate is a sigmoid, or with `hard_slope` the hard one: relu6(x + 3) times that.
        """
        super().__init__()
        self.scope, self.hard_slope = scope, hard_slope
        squeeze = Conv(f"{scope}/{names[0]}", channels, 1, style, bias=0.0)
        self.squeeze = Block(squeeze, Style.plain(style.kernel, style.activation, None))
        self.excite = Conv(f"{scope}/{names[1]}", channels[::-1], 1, style, bias=0.0)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        means = mode.quantized(tf.reduce_mean(x, [1, 2], keepdims=True), self.scope, "mean_quant")
        last, logits = self.excite.scope, self.excite.apply(self.squeeze(means, mode), mode)
        logits = mode.quantized(logits, last, "conv_quant")
        if self.hard_slope:
            gate = mode.quantized(Activation.RELU_6(logits + 3.0), self.scope) * self.hard_slope
            gate = mode.quantized(gate, last, "mul/activation_Mul_quant")
        else:
            gate = tf.sigmoid(logits)
        return mode.quantized(x * gate, self.scope, "mul/activation_Mul_quant")


class Bottleneck(tf.Module):
    """Some layers in a row, with or without a shortcut around them."""

    def __init__(self, scope: str, layers: Sequence[Layer], *, has_shortcut: bool) -> None:
        super().__init__()
        self.scope, self.layers, self.has_shortcut = scope, list(layers), has_shortcut

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        return self.with_expanded(x, mode)[0]

    def with_expanded(self, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the output, and that of the first layer."""
        expanded = self.layers[0](x, mode)
        y = chain(self.layers[1:], expanded, mode)
        return mode.quantized(x + y, self.scope, SUM) if self.has_shortcut else y, expanded


class BottleneckBackbone(Backbone):
    """Gives levels 4 and 5. The first is one unit's output, or its `expanded` input."""

    def __init__(
        self, stem: Block, units: Sequence[Bottleneck], top: Sequence[Block], tap: tuple[int, bool]
    ) -> None:
        """`tap` is that unit's index, and whether the level is taken after its expansion."""
        super().__init__()
        self.stem, self.units, self.top, self._tap = stem, list(units), list(top), tap
        tapped, last = units[tap[0]].layers[0 if tap[1] else -1], [units[-1].layers[-1], *top][-1]
        assert isinstance(tapped, Block) and isinstance(last, Block)
        self.channels = {4: tapped.channels, 5: last.channels}

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        x, outputs = self.stem(images, mode), []
        for unit in self.units:
            outputs.append(unit.with_expanded(x, mode))
            x = outputs[-1][0]
        index, is_expanded = self._tap
        return {4: outputs[index][is_expanded], 5: chain(self.top, x, mode)}

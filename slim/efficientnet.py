"""EfficientNet B0 to B7 (Tan and Le 2019)."""

import math
from dataclasses import replace

import tensorflow as tf

from slim.backbone import StagedBackbone, standardized
from slim.conv import Conv, Kind
from slim.layers import Block, Layer, block, chain, depthwise_block, dropout
from slim.mode import Mode
from slim.style import (
    HE,
    Activation,
    KernelStyle,
    NormStyle,
    Style,
    rounded_width,
    variance_scaling,
)

_KERNEL = KernelStyle(variance_scaling(2.0, "out", uniform=False), l2=1e-5)
DEFAULT_STYLE = Style(
    kernel=_KERNEL,
    depthwise=replace(_KERNEL, l2=0),
    pointwise=HE,
    activation=Activation.SWISH,
    norm=NormStyle(0.99),
    bias_l2=1e-5,
)

# The width and depth multipliers of B0 to B7.
SCALING = ((1, 1), (1, 1.1), (1.1, 1.2), (1.2, 1.4), (1.4, 1.8), (1.6, 2.2), (1.8, 2.6), (2, 3.1))
# Each group's output channels, number of units, kernel size and first stride.
_GROUPS = (
    (16, 1, 3, 1),
    (24, 2, 3, 2),
    (40, 2, 5, 2),
    (80, 3, 3, 2),
    (112, 3, 5, 1),
    (192, 4, 5, 2),
    (320, 1, 3, 1),
)
# The group and unit whose output is each level. Upstream uses B0's indices for deeper sizes too.
_LEVEL_ENDS = ((0, 0), (1, 1), (2, 1), (4, 2), (6, 0))
_LAST_DROP_RATE = 0.2  # Stochastic depth: a unit's drop rate rises linearly from 0 towards this.


class MBConv(tf.Module):
    """An inverted residual block with squeeze-and-excitation."""

    def __init__(
        self,
        scope: str,
        channels: tuple[int, int, int],
        size: int,
        stride: int,
        drop_rate: float,
        style: Style,
    ) -> None:
        """Creates the block's layers.

        Args:
            scope: The prefix of the variables' names.
            channels: The input, expanded and output channel counts.
            size: The depthwise convolution's kernel size.
            stride: The depthwise convolution's stride.
            drop_rate: The probability of dropping the residual branch in training (stochastic
                depth).
            style: The convolutions' initializers, regularizers, batch norm and activation.
        """
        super().__init__()
        inputs, hidden, outputs = channels
        self.scope = scope
        self.drop_rate = drop_rate
        self.has_shortcut = stride == 1 and inputs == outputs
        self.first: list[Block] = []
        if hidden > inputs:
            self.first.append(block(f"{scope}/expand", (inputs, hidden), 1, style))
        self.first.append(depthwise_block(f"{scope}/depthwise", hidden, size, style, stride))
        squeezed = max(inputs // 4, 1)
        self.squeeze = Conv(f"{scope}/se_reduce", (hidden, squeezed), 1, style, bias=0.0)
        self.excite = Conv(f"{scope}/se_expand", (squeezed, hidden), 1, style, bias=0.0)
        self.project = block(f"{scope}/project", (hidden, outputs), 1, style, linear=True)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        y = chain(self.first, x, mode)
        squeezed = self.squeeze(tf.reduce_mean(y, axis=[1, 2], keepdims=True), mode)
        gate = tf.sigmoid(self.excite(Activation.SWISH(squeezed), mode))
        y = self.project(y * gate, mode)
        if not self.has_shortcut:
            return y
        return x + dropout(y, 1 - self.drop_rate, mode, self.scope, whole_images=True)


class EfficientNet(StagedBackbone):
    """The EfficientNet backbone. `size` is from 0 to 7, for B0 to B7."""

    def __init__(self, prefix: str, inputs: int, size: int, style: Style) -> None:
        super().__init__()
        scope = f"{prefix}/efficientnet-b{size}"
        width_multiplier, depth_multiplier = SCALING[size]
        width = rounded_width(width_multiplier, 8)
        units = [
            (group, index, width(outputs), kernel, 1 if index else stride)
            for group, (outputs, count, kernel, stride) in enumerate(_GROUPS)
            for index in range(math.ceil(count * depth_multiplier))
        ]
        channels = width(32)
        layers: list[Layer] = [block(f"{scope}/stem", (inputs, channels), 3, style, stride=2)]
        for number, (group, index, outputs, kernel, stride) in enumerate(units):
            expansion = 6 if group else 1
            widths = (channels, channels * expansion, outputs)
            rate = _LAST_DROP_RATE * number / len(units)
            name = f"{scope}/stack_{group}/block_{index}"
            layers.append(MBConv(name, widths, kernel, stride, rate, style))
            channels = outputs
            if (group, index) in _LEVEL_ENDS:
                self.add_stage(layers, channels)
                layers = []
        # The remaining layers are never run. They exist because upstream's checkpoints and
        # regularization loss include the whole classifier.
        top = block(f"{scope}/top", (channels, width(1280)), 1, style)
        logits = Conv(f"{scope}/logits", (top.channels, 1000), 1, style, kind=Kind.DENSE, bias=0.0)
        self.unused = [*layers, top, logits]

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        if images.shape[-1] == 3:
            return standardized(images)
        return images

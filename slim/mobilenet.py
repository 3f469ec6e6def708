"""MobileNet v1 (Howard et al. 2017) and v2 (Sandler et al. 2018)."""

import enum

import tensorflow as tf

from slim.backbone import Backbone, StagedBackbone
from slim.bottleneck import Bottleneck
from slim.layers import block, depthwise_block
from slim.mode import Mode
from slim.style import Activation, KernelStyle, NormStyle, Style, Width, truncated_normal

DEFAULT_STYLE = Style.plain(
    KernelStyle(truncated_normal(0.09), l2=4e-5), Activation.RELU_6, NormStyle(0.9997)
)


class MobileNetV1(StagedBackbone):
    """The MobileNet v1 backbone, a stack of depthwise separable convolutions.

    `last_stage` gives the output channel counts of the last stage's two convolutions, before
    `width` scales them.
    """

    def __init__(
        self, scope: str, inputs: int, style: Style, width: Width, last_stage: tuple[int, int]
    ) -> None:
        super().__init__()
        blocks = [block(f"{scope}/Conv2d_0", (inputs, width(32)), 3, style, stride=2)]
        channels = width(32)
        index = 1
        for stage in [(64,), (128, 128), (256, 256), (512,) * 6, last_stage]:
            for outputs in map(width, stage):
                name = f"{scope}/Conv2d_{index}"
                stride = 1 if blocks else 2  # A stage's first layer halves the feature map.
                blocks += [
                    depthwise_block(f"{name}_depthwise", channels, 3, style, stride),
                    block(f"{name}_pointwise", (channels, outputs), 1, style),
                ]
                channels = outputs
                index += 1
            self.add_stage(blocks, channels)
            blocks = []


def _inverted_residual(
    scope: str, channels: tuple[int, int], expansion: int, stride: int, style: Style
) -> Bottleneck:
    """Builds MobileNet v2's unit: a 1x1 expansion, a depthwise 3x3 and a linear 1x1 projection."""
    inputs, outputs = channels
    hidden = inputs * expansion
    layers = []
    if expansion > 1:
        layers.append(block(f"{scope}/expand", (inputs, hidden), 1, style))
    layers.append(depthwise_block(f"{scope}/depthwise", hidden, 3, style, stride))
    layers.append(block(f"{scope}/project", (hidden, outputs), 1, style, linear=True))
    return Bottleneck(scope, layers, has_shortcut=stride == 1 and inputs == outputs)


class Level4(enum.Enum):
    """The layer of MobileNet v2 whose output is used as the level 4 (stride 16) feature map.

    Each value is (unit index, flag). If the flag is true, the feature map is the output of that
    inverted residual unit's expansion layer. Otherwise it is the unit's input.
    """

    EARLY = (10, False)
    LATE = (13, False)
    EXPANDED = (13, True)


class MobileNetV2(Backbone):
    """The MobileNet v2 backbone, a stack of inverted residual units."""

    # Each group's output channels, number of units and first stride.
    _GROUPS = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))

    def __init__(
        self,
        scope: str,
        inputs: int,
        style: Style,
        width: Width,
        top_channels: int,
        level_4: Level4,
        unraised_width: Width | None = None,
    ) -> None:
        """Builds the network.

        Args:
            scope: The prefix of the variables' names.
            inputs: The image's channel count.
            style: The convolutions' initializers, regularizers, batch norm and activation.
            width: A function that applies the width multiplier to a channel count.
            top_channels: The channel count of the final 1x1 convolution, which gives level 5.
            level_4: The layer whose output is the level 4 feature map.
            unraised_width: The same as `width`, but without the configured minimum channel count.
                If given, a unit has no residual shortcut when the minimum increased its output
                channel count.
        """
        super().__init__()
        # Where levels 1 to 4 are taken, in the form of `Level4`'s values.
        self._taps = ((1, False), (3, False), (6, False), level_4.value)
        self.stem = block(f"{scope}/Conv", (inputs, width(32)), 3, style, stride=2)
        self.units: list[Bottleneck] = []
        channels = self.stem.channels
        input_channels = []
        for outputs, count, first_stride in self._GROUPS:
            for stride in [first_stride] + [1] * (count - 1):
                index = len(self.units)
                if index == 0:
                    name = f"{scope}/expanded_conv"
                    expansion = 1
                else:
                    name = f"{scope}/expanded_conv_{index}"
                    expansion = 6
                unit = _inverted_residual(
                    name, (channels, width(outputs)), expansion, stride, style
                )
                if unraised_width is not None and width(outputs) != unraised_width(outputs):
                    unit.has_shortcut = False
                self.units.append(unit)
                input_channels.append(channels)
                channels = width(outputs)
        self.top = block(f"{scope}/Conv_1", (channels, top_channels), 1, style)
        tapped = []
        for index, is_expanded in self._taps:
            if is_expanded:
                tapped.append(6 * input_channels[index])
            else:
                tapped.append(input_channels[index])
        self.channels = dict(enumerate([*tapped, top_channels], start=1))

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        x = self.stem(images, mode)
        inputs = []
        expansions = []
        for unit in self.units:
            inputs.append(x)
            x, expanded = unit.with_expanded(x, mode)
            expansions.append(expanded)
        tapped = []
        for index, is_expanded in self._taps:
            if is_expanded:
                tapped.append(expansions[index])
            else:
                tapped.append(inputs[index])
        return dict(enumerate([*tapped, self.top(x, mode)], start=1))

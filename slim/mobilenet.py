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
    """A stack of depthwise separable convolutions."""

    def __init__(
        self, scope: str, inputs: int, style: Style, width: Width, last_stage: tuple[int, int]
    ) -> None:
        super().__init__()
        blocks = [block(f"{scope}/Conv2d_0", (inputs, width(32)), 3, style, stride=2)]
        channels, index = width(32), 1
        for stage in [(64,), (128, 128), (256, 256), (512,) * 6, last_stage]:
            for outputs in map(width, stage):
                name = f"{scope}/Conv2d_{index}"
                blocks += [
                    depthwise_block(f"{name}_depthwise", channels, 3, style, 1 if blocks else 2),
                    block(f"{name}_pointwise", (channels, outputs), 1, style),
                ]
                channels, index = outputs, index + 1
            self.add_stage(blocks, channels)
            blocks = []


def _inverted_residual(
    scope: str, channels: tuple[int, int], expansion: int, stride: int, style: Style
) -> Bottleneck:
    """MobileNet v2's unit: expand, filter depthwise, project."""
    inputs, outputs = channels
    hidden = inputs * expansion
    layers = [block(f"{scope}/expand", (inputs, hidden), 1, style)] if expansion > 1 else []
    layers.append(depthwise_block(f"{scope}/depthwise", hidden, 3, style, stride))
    layers.append(block(f"{scope}/project", (hidden, outputs), 1, style, linear=True))
    return Bottleneck(scope, layers, has_shortcut=stride == 1 and inputs == outputs)


class Level4(enum.Enum):
    """Where MobileNet v2's level 4 is taken: at the input of a unit, or after its expansion."""

    EARLY = (10, False)
    LATE = (13, False)
    EXPANDED = (13, True)


class MobileNetV2(Backbone):
    """A stack of inverted residuals."""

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
        """Given the widths without their minimum, a unit that this widened has no shortcut."""
        super().__init__()
        self._taps = ((1, False), (3, False), (6, False), level_4.value)
        self.stem = block(f"{scope}/Conv", (inputs, width(32)), 3, style, stride=2)
        self.units: list[Bottleneck] = []
        channels, widths = self.stem.channels, []
        for outputs, count, first_stride in self._GROUPS:
            for stride in [first_stride] + [1] * (count - 1):
                index = len(self.units)
                name = f"{scope}/expanded_conv" + (f"_{index}" if index else "")
                unit = _inverted_residual(
                    name, (channels, width(outputs)), 6 if index else 1, stride, style
                )
                unit.has_shortcut &= width(outputs) == (unraised_width or width)(outputs)
                self.units.append(unit)
                widths.append((channels, 6 * channels))
                channels = width(outputs)
        self.top = block(f"{scope}/Conv_1", (channels, top_channels), 1, style)
        tapped = [widths[index][expanded] for index, expanded in self._taps]
        self.channels = dict(enumerate([*tapped, top_channels], start=1))

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        x, inputs = self.stem(images, mode), []
        for unit in self.units:
            y, expanded = unit.with_expanded(x, mode)
            inputs.append((x, expanded))
            x = y
        tapped = [inputs[index][expanded] for index, expanded in self._taps]
        return dict(enumerate([*tapped, self.top(x, mode)], start=1))

"""MobileNet v1 (Howard et al. 2017) and v2 (Sandler et al. 2018)."""

from collections.abc import Callable

import tensorflow as tf

from slim.backbone import Backbone
from slim.layers import Block, block, chain, depthwise_block
from slim.mode import Mode
from slim.style import Activation, KernelStyle, NormStyle, Style, truncated_normal

_KERNEL = KernelStyle(truncated_normal(0.09), l2=4e-5)
DEFAULT_DECAY = 0.9997
DEFAULT_STYLE = Style(_KERNEL, _KERNEL, _KERNEL, Activation.RELU_6, NormStyle(DEFAULT_DECAY))

# Maps a layer's channel count in the full-size network to its count in this one.
Width = Callable[[int], int]


def scaled_width(multiplier: float, minimum: int) -> Width:
    return lambda channels: max(int(channels * multiplier), minimum)


def rounded_width(multiplier: float, minimum: int) -> Width:
    """As `scaled_width`, to the nearest multiple of 8 that loses no more than a tenth."""

    def width(channels: int) -> int:
        exact = channels * multiplier
        nearest = max(int(exact + 4) // 8 * 8, minimum)
        return nearest + 8 if nearest < 0.9 * exact else nearest

    return width


class MobileNet(Backbone):
    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        return images * (2.0 / 255.0) - 1.0


class MobileNetV1(MobileNet):
    def __init__(
        self, scope: str, inputs: int, style: Style, width: Width, last_stage: tuple[int, int]
    ) -> None:
        super().__init__()
        self.stem = block(f"{scope}/Conv2d_0", (inputs, width(32)), 3, style, stride=2)
        self.stages: list[list[Block]] = []
        self.channels = {}
        channels, index = self.stem.channels, 1
        stages = [(64,), (128, 128), (256, 256), (512,) * 6, last_stage]
        for level, stage in enumerate(stages, start=1):
            blocks = []
            for position, outputs in enumerate(map(width, stage)):
                name = f"{scope}/Conv2d_{index}"
                stride = 2 if position == 0 and level > 1 else 1
                blocks += [
                    depthwise_block(f"{name}_depthwise", channels, 3, style, stride),
                    block(f"{name}_pointwise", (channels, outputs), 1, style),
                ]
                channels, index = outputs, index + 1
            self.stages.append(blocks)
            self.channels[level] = channels

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        x = self.stem(images, mode)
        levels = {}
        for level, stage in enumerate(self.stages, start=1):
            levels[level] = x = chain(stage, x, mode)
        return levels


class InvertedResidual(tf.Module):
    def __init__(
        self, scope: str, channels: tuple[int, int], expansion: int, stride: int, style: Style
    ) -> None:
        super().__init__()
        inputs, outputs = channels
        self.has_shortcut = stride == 1 and inputs == outputs
        self.hidden = hidden = inputs * expansion
        self.expand = (
            block(f"{scope}/expand", (inputs, hidden), 1, style) if expansion > 1 else None
        )
        self.depthwise = depthwise_block(f"{scope}/depthwise", hidden, 3, style, stride)
        self.project = block(f"{scope}/project", (hidden, outputs), 1, style, linear=True)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the output, and the expanded input."""
        expanded = x if self.expand is None else self.expand(x, mode)
        y = self.project(self.depthwise(expanded, mode), mode)
        return x + y if self.has_shortcut else y, expanded


class MobileNetV2(MobileNet):
    # Each group's output channels, number of units and first stride.
    _GROUPS = ((16, 1, 1), (24, 2, 2), (32, 3, 2), (64, 4, 2), (96, 3, 1), (160, 3, 2), (320, 1, 1))

    def __init__(
        self,
        scope: str,
        inputs: int,
        style: Style,
        width: Width,
        top_channels: int,
        *,
        wide_level_4: bool,
    ) -> None:
        """With `wide_level_4`, that level is taken after the next unit's expansion, as in SSD."""
        super().__init__()
        self.wide_level_4 = wide_level_4
        self.stem = block(f"{scope}/Conv", (inputs, width(32)), 3, style, stride=2)
        self.units: list[InvertedResidual] = []
        self.channels = {}
        channels, level = self.stem.channels, 1
        for outputs, count, first_stride in self._GROUPS:
            for stride in [first_stride] + [1] * (count - 1):
                index = len(self.units)
                name = f"{scope}/expanded_conv" + (f"_{index}" if index else "")
                unit = InvertedResidual(
                    name, (channels, width(outputs)), 6 if index else 1, stride, style
                )
                if stride == 2:
                    self.channels[level] = unit.hidden if self._is_wide(level) else channels
                    level += 1
                self.units.append(unit)
                channels = width(outputs)
        self.top = block(f"{scope}/Conv_1", (channels, top_channels), 1, style)
        self.channels[level] = top_channels

    def _is_wide(self, level: int) -> bool:
        return self.wide_level_4 and level == 4

    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        x = self.stem(images, mode)
        maps: list[tf.Tensor] = []
        for unit in self.units:
            y, expanded = unit(x, mode)
            if unit.depthwise.conv.stride == 2:
                maps.append(expanded if self._is_wide(len(maps) + 1) else x)
            x = y
        return dict(enumerate([*maps, self.top(x, mode)], start=1))

"""Stacked hourglasses (Newell et al. 2016), as CornerNet and CenterNet have them."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.necks import Neck, upsample_to
from slim.backbone import StagedBackbone
from slim.layers import block, chain
from slim.mode import Mode
from slim.resnet import ResidualUnit
from slim.style import HE, Activation, NormStyle, Style

SCOPE = "FeatureExtractor/hourglass"
_STYLE = replace(Style.plain(HE, Activation.RELU, NormStyle(0.9, 1e-5)), explicit_padding=True)


class Sizes(NamedTuple):
    """An hourglass's channels and number of units at each scale, and how many are stacked."""

    channels: tuple[int, ...]
    units: tuple[int, ...]
    stacks: int = 1


SIZES = {
    10: Sizes((64, 64), (1, 1)),
    20: Sizes((96, 96, 144), (1, 2, 2)),
    32: Sizes((96, 96, 144, 144), (2, 2, 2, 2)),
    52: Sizes((128, 128, 192, 192, 192, 256), (2, 2, 2, 2, 2, 4)),
    104: Sizes((256, 256, 384, 384, 384, 512), (2, 2, 2, 2, 2, 4), stacks=2),
}


def _unit(scope: str, inputs: int, outputs: int, stride: int = 1) -> ResidualUnit:
    channels = inputs, outputs, outputs
    return ResidualUnit(
        scope, channels, (stride, 1), 1, _STYLE, Activation.RELU, projects=stride > 1
    )


def _units(scope: str, channels: Sequence[int], stride: int = 1) -> list[ResidualUnit]:
    """`channels` holds the input's, then each unit's."""
    return [
        _unit(f"{scope}/{index}", channels[index], channels[index + 1], 1 if index else stride)
        for index in range(len(channels) - 1)
    ]


class HourglassStem(StagedBackbone):
    """Brings the image to level 2."""

    def __init__(self, channels: int) -> None:
        super().__init__()
        scope, half = f"{SCOPE}/downsample_input", channels // 2
        self.add_stage([block(f"{scope}/conv_block", (3, half), 7, _STYLE, stride=2)], half)
        self.add_stage([_unit(f"{scope}/residual_block", half, channels, stride=2)], channels)

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        return images


class Hourglass(tf.Module):
    """Adds to a map what is found in it at half its scale, and so on within."""

    def __init__(self, scope: str, channels: Sequence[int], units: Sequence[int]) -> None:
        super().__init__()
        (outer, inner), count = channels[:2], units[0]
        self.across = _units(f"{scope}/encoder_block1", [outer] * (count + 1))
        self.down = _units(f"{scope}/encoder_block2", [outer, *[inner] * count], stride=2)
        self.inner: Sequence[Hourglass | ResidualUnit] = (
            [Hourglass(f"{scope}/inner_block/0", channels[1:], units[1:])]
            if len(channels) > 2
            else _units(f"{scope}/inner_block", [inner] * (units[1] + 1))
        )
        self.up = _units(f"{scope}/decoder_block", [*[inner] * count, outer])

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        coarse = chain([*self.down, *self.inner, *self.up], x, mode)
        return chain(self.across, x, mode) + upsample_to(coarse, x)


class StackedHourglasses(Neck):
    """Gives one map for each hourglass. Each but the first refines the one before."""

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width, stacks = sizes.channels[0], range(sizes.stacks)
        self.channels, same = [width] * sizes.stacks, (width, width)
        self.hourglasses = [Hourglass(f"{SCOPE}/hourglass_network/{n}", *sizes[:2]) for n in stacks]
        self.outputs = [block(f"{SCOPE}/output_conv/{n}", same, 3, _STYLE) for n in stacks]
        self.from_inputs, self.from_outputs = (
            [block(f"{SCOPE}/{name}/{n}", same, 1, _STYLE, linear=True) for n in stacks[:-1]]
            for name in ("intermediate_conv1", "intermediate_conv2")
        )
        self.joins = _units(f"{SCOPE}/intermediate_residual", self.channels)

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        x, maps = levels[2], []
        for n, (hourglass, output) in enumerate(zip(self.hourglasses, self.outputs, strict=True)):
            maps.append(output(hourglass(x, mode), mode))
            if n < len(self.joins):
                joined = self.from_inputs[n](x, mode) + self.from_outputs[n](maps[-1], mode)
                x = self.joins[n](tf.nn.relu(joined), mode)
        return maps

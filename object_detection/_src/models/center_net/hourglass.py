"""The stacked hourglass network (Newell et al. 2016), in CornerNet's and CenterNet's variant."""

from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.models.parts.necks import Neck, upsample_to
from slim.backbone import StagedBackbone
from slim.layers import block, chain
from slim.mode import Mode
from slim.resnet import ResidualUnit
from slim.style import HE, Activation, NormStyle, Style

SCOPE = "FeatureExtractor/hourglass"
_STYLE = replace(Style.plain(HE, Activation.RELU, NormStyle(0.9, 1e-5)), explicit_padding=True)


class Sizes(NamedTuple):
    """The dimensions of a stacked hourglass network."""

    channels: tuple[int, ...]  # The channel count at each scale, finest first.
    units: tuple[int, ...]  # The number of residual units at each scale.
    stacks: int = 1  # The number of hourglasses.


# By the depth in the feature extractor's name, as in "hourglass_104".
SIZES = {
    10: Sizes((64, 64), (1, 1)),
    20: Sizes((96, 96, 144), (1, 2, 2)),
    32: Sizes((96, 96, 144, 144), (2, 2, 2, 2)),
    52: Sizes((128, 128, 192, 192, 192, 256), (2, 2, 2, 2, 2, 4)),
    104: Sizes((256, 256, 384, 384, 384, 512), (2, 2, 2, 2, 2, 4), stacks=2),
}


def _residual_unit(scope: str, inputs: int, outputs: int, stride: int = 1) -> ResidualUnit:
    """Builds a basic residual unit of two convolutions, from `inputs` to `outputs` channels."""
    channels = (inputs, outputs, outputs)
    return ResidualUnit(
        scope, channels, (stride, 1), 1, _STYLE, Activation.RELU, projects=stride > 1
    )


def _residual_units(scope: str, channels: Sequence[int], stride: int = 1) -> list[ResidualUnit]:
    """Builds a sequence of residual units, of which only the first has the given stride.

    `channels` lists the input's channel count, followed by each unit's output channel count.
    """
    units = []
    for index in range(len(channels) - 1):
        unit_stride = stride if index == 0 else 1
        units.append(
            _residual_unit(f"{scope}/{index}", channels[index], channels[index + 1], unit_stride)
        )
    return units


class HourglassStem(StagedBackbone):
    """The layers before the first hourglass, which downsample the image to a stride of 4."""

    def __init__(self, channels: int) -> None:
        """Creates a stem whose output has `channels` channels."""
        super().__init__()
        scope = f"{SCOPE}/downsample_input"
        half = channels // 2
        conv_block = block(f"{scope}/conv_block", (3, half), 7, _STYLE, stride=2)
        self.add_stage([conv_block], half)
        residual_block = _residual_unit(f"{scope}/residual_block", half, channels, stride=2)
        self.add_stage([residual_block], channels)

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        return images


class Hourglass(tf.Module):
    """A recursive encoder-decoder, which sums a skip branch and a branch at half the resolution."""

    def __init__(self, scope: str, channels: Sequence[int], units: Sequence[int]) -> None:
        """Creates the layers of one hourglass.

        `channels` and `units` give the channel count and the number of residual units at each
        resolution, starting with the highest resolution.
        """
        super().__init__()
        outer, inner = channels[:2]
        count = units[0]
        self.across = _residual_units(f"{scope}/encoder_block1", [outer] * (count + 1))
        self.down = _residual_units(f"{scope}/encoder_block2", [outer] + [inner] * count, stride=2)
        self.inner: Sequence[Hourglass | ResidualUnit]
        if len(channels) > 2:
            self.inner = [Hourglass(f"{scope}/inner_block/0", channels[1:], units[1:])]
        else:
            self.inner = _residual_units(f"{scope}/inner_block", [inner] * (units[1] + 1))
        self.up = _residual_units(f"{scope}/decoder_block", [inner] * count + [outer])

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        coarse = chain([*self.down, *self.inner, *self.up], x, mode)
        return chain(self.across, x, mode) + upsample_to(coarse, x)


class StackedHourglasses(Neck):
    """A neck of hourglasses in sequence, which returns one feature map for each hourglass.

    Each hourglass after the first refines the previous hourglass's output.
    """

    def __init__(self, sizes: Sizes) -> None:
        super().__init__()
        width = sizes.channels[0]
        stacks = range(sizes.stacks)
        self.channels = [width] * sizes.stacks
        self.hourglasses = [
            Hourglass(f"{SCOPE}/hourglass_network/{n}", sizes.channels, sizes.units) for n in stacks
        ]
        self.outputs = [
            block(f"{SCOPE}/output_conv/{n}", (width, width), 3, _STYLE) for n in stacks
        ]
        self.from_inputs = [
            block(f"{SCOPE}/intermediate_conv1/{n}", (width, width), 1, _STYLE, linear=True)
            for n in stacks[:-1]
        ]
        self.from_outputs = [
            block(f"{SCOPE}/intermediate_conv2/{n}", (width, width), 1, _STYLE, linear=True)
            for n in stacks[:-1]
        ]
        self.joins = _residual_units(f"{SCOPE}/intermediate_residual", self.channels)

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        x = levels[2]
        maps = []
        for n, (hourglass, output) in enumerate(zip(self.hourglasses, self.outputs, strict=True)):
            maps.append(output(hourglass(x, mode), mode))
            if n < len(self.joins):
                joined = self.from_inputs[n](x, mode) + self.from_outputs[n](maps[-1], mode)
                x = self.joins[n](tf.nn.relu(joined), mode)
        return maps

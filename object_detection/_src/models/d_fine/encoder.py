"""D-FINE's variant of RT-DETR's hybrid encoder.

The encoder applies self-attention to the coarsest feature map, and then fuses all levels in a
top-down (FPN) path and a bottom-up (PAN) path.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from object_detection._src.models.parts.necks import resize_nearest
from slim.conv import Kind
from slim.layers import Block, block, chain
from slim.mode import Mode
from slim.style import Style
from slim.transformer import EncoderLayer, TransformerStyle, as_tokens, reshape


@dataclass(frozen=True)
class FusionStyle:
    """The hyperparameters and sizes of the blocks that fuse two pyramid levels."""

    style: Style
    channels: int  # The channel count of every level.
    branch_channels: int  # The channel count within an `ElanBranch`.
    depth: int  # The number of RepVGG units in an `ElanBranch`.


class ElanBranch(tf.Module):
    """A cross-stage partial (CSP) block of RepVGG units, followed by a 3x3 convolution."""

    def __init__(self, scope: str, last_scope: str, inputs: int, fusion: FusionStyle) -> None:
        """Creates the layers for an input with `inputs` channels.

        `last_scope` is the variable name prefix of the final convolution, and `scope` is the prefix
        of all other layers.
        """
        super().__init__()
        style = fusion.style
        width = fusion.branch_channels
        self.activation = style.activation
        self.main = block(f"{scope}/conv1", (inputs, width), 1, style)
        self.bypass = block(f"{scope}/conv2", (inputs, width), 1, style)
        self.units: list[list[Block]] = []
        for unit in range(fusion.depth):
            unit_scope = f"{scope}/bottlenecks/{unit}"
            conv_3x3 = block(f"{unit_scope}/conv1", (width, width), 3, style, linear=True)
            conv_1x1 = block(f"{unit_scope}/conv2", (width, width), 1, style, linear=True)
            self.units.append([conv_3x3, conv_1x1])
        self.last = block(last_scope, (width, width), 3, style)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        y = self.main(x, mode)
        for conv_3x3, conv_1x1 in self.units:
            y = self.activation(conv_3x3(y, mode) + conv_1x1(y, mode))
        return self.last(y + self.bypass(x, mode), mode)


class Fusion(tf.Module):
    """Fuses two feature maps of the same size with a GELAN block, as in YOLOv9."""

    def __init__(self, scope: str, fusion: FusionStyle) -> None:
        super().__init__()
        channels = fusion.channels
        width = fusion.branch_channels
        self.first = block(f"{scope}/conv1", (2 * channels, 2 * channels), 1, fusion.style)
        self.branches = [
            ElanBranch(f"{scope}/csp_rep1", f"{scope}/conv2", channels, fusion),
            ElanBranch(f"{scope}/csp_rep2", f"{scope}/conv3", width, fusion),
        ]
        self.last = block(f"{scope}/conv4", (2 * (channels + width), channels), 1, fusion.style)

    def __call__(self, first: tf.Tensor, second: tf.Tensor, mode: Mode) -> tf.Tensor:
        mixed = self.first(tf.concat([first, second], axis=3), mode)
        parts = tf.split(mixed, 2, axis=3)
        for branch in self.branches:
            parts.append(branch(parts[-1], mode))
        return self.last(tf.concat(parts, axis=3), mode)


class HybridEncoder(tf.Module):
    """Encodes backbone feature maps with self-attention and top-down and bottom-up fusion."""

    def __init__(
        self, inputs: Sequence[int], transformer: TransformerStyle, fusion: FusionStyle
    ) -> None:
        """Creates the layers. `inputs` is the channel count of each feature map, finest first."""
        super().__init__()
        style = fusion.style
        width = fusion.channels
        steps = range(len(inputs) - 1)
        self.projections = [
            block(f"encoder_input_proj/{level}", (channels, width), 1, style, linear=True)
            for level, channels in enumerate(inputs)
        ]
        self.attention = EncoderLayer("encoder/aifi", transformer)
        self.laterals = [
            block(f"encoder/lateral_convs/{step}", (width, width), 1, style, linear=True)
            for step in steps
        ]
        self.top_down = [Fusion(f"encoder/fpn_blocks/{step}", fusion) for step in steps]
        self.reductions = [
            _downsampling(f"encoder/downsample_convs/{step}", width, style) for step in steps
        ]
        self.bottom_up = [Fusion(f"encoder/pan_blocks/{step}", fusion) for step in steps]

    def __call__(self, maps: Sequence[tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        """Returns an encoded feature map for each input map, with the same height and width.

        The maps come finest first. Their sizes must be static, and halve from one map to the next.
        """
        maps = [project(x, mode) for project, x in zip(self.projections, maps, strict=True)]
        shape = maps[-1].shape[1:]
        tokens = tf.cast(as_tokens(maps[-1]), tf.float32)
        tokens = self.attention(tokens, _position_encodings(*shape), mode)
        maps[-1] = reshape(tokens, 1, shape)
        for step, level in enumerate(range(len(maps) - 1, 0, -1)):
            maps[level] = self.laterals[step](maps[level], mode)
            upsampled = resize_nearest(maps[level], maps[level - 1].shape[1:3])
            maps[level - 1] = self.top_down[step](upsampled, maps[level - 1], mode)
        for level, (reduction, fuse) in enumerate(
            zip(self.reductions, self.bottom_up, strict=True)
        ):
            downsampled = chain(reduction, maps[level], mode)
            maps[level + 1] = fuse(downsampled, maps[level + 1], mode)
        return maps


def _downsampling(scope: str, width: int, style: Style) -> list[Block]:
    """Builds a 1x1 convolution and a 3x3 depthwise convolution, which halve a map's resolution."""
    channels = (width, width)
    return [
        block(f"{scope}/conv1", channels, 1, style, linear=True),
        block(f"{scope}/conv2", channels, 3, style, kind=Kind.DEPTHWISE, stride=2, linear=True),
    ]


def _position_encodings(height: int, width: int, channels: int) -> tf.Tensor:
    """Returns the 2D sinusoidal position encodings of a feature map, as [height * width, channels].

    The channels hold the sines and the cosines of a cell's row, and then those of its column.
    """
    frequencies = 10_000.0 ** -(np.arange(channels // 4) / (channels // 4))
    row_angles, column_angles = np.mgrid[:height, :width].reshape(2, -1, 1) * frequencies
    waves = [np.sin(row_angles), np.cos(row_angles), np.sin(column_angles), np.cos(column_angles)]
    return tf.constant(np.hstack(waves), tf.float32)

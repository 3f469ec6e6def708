"""RT-DETR's hybrid encoder as D-FINE has it: attention on the coarsest map, then a pyramid."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import tensorflow as tf

from object_detection._src.models.necks import resize_nearest
from slim.conv import Kind
from slim.layers import block, chain
from slim.mode import Mode
from slim.style import Style
from slim.transformer import EncoderLayer, TransformerStyle, as_tokens, reshape


@dataclass(frozen=True)
class FusionStyle:
    """The sizes of the blocks that merge two levels."""

    style: Style
    channels: int
    branch_channels: int
    depth: int


class ElanBranch(tf.Module):
    """A cross-stage partial block of RepVGG units, and a 3x3 convolution."""

    def __init__(self, scope: str, last_scope: str, inputs: int, fusion: FusionStyle) -> None:
        super().__init__()
        style, width = fusion.style, fusion.branch_channels
        self.activation = style.activation
        self.main, self.bypass = (
            block(f"{scope}/conv{i}", (inputs, width), 1, style) for i in "12"
        )
        self.units = [
            [
                block(f"{scope}/bottlenecks/{unit}/conv{i}", (width, width), n, style, linear=True)
                for i, n in ((1, 3), (2, 1))
            ]
            for unit in range(fusion.depth)
        ]
        self.last = block(last_scope, (width, width), 3, style)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        y = self.main(x, mode)
        for wide, narrow in self.units:
            y = self.activation(wide(y, mode) + narrow(y, mode))
        return self.last(y + self.bypass(x, mode), mode)


class Fusion(tf.Module):
    """Merges two maps of one size, as YOLOv9's GELAN does."""

    def __init__(self, scope: str, fusion: FusionStyle) -> None:
        super().__init__()
        channels, width = fusion.channels, fusion.branch_channels
        self.first = block(f"{scope}/conv1", (2 * channels, 2 * channels), 1, fusion.style)
        self.branches = [
            ElanBranch(f"{scope}/csp_rep1", f"{scope}/conv2", channels, fusion),
            ElanBranch(f"{scope}/csp_rep2", f"{scope}/conv3", width, fusion),
        ]
        self.last = block(f"{scope}/conv4", (2 * (channels + width), channels), 1, fusion.style)

    def __call__(self, first: tf.Tensor, second: tf.Tensor, mode: Mode) -> tf.Tensor:
        parts = tf.split(self.first(tf.concat([first, second], axis=3), mode), 2, axis=3)
        for branch in self.branches:
            parts.append(branch(parts[-1], mode))
        return self.last(tf.concat(parts, axis=3), mode)


class HybridEncoder(tf.Module):
    """Takes and returns maps of known sizes, finest first, each half the size of the one before."""

    def __init__(
        self, inputs: Sequence[int], transformer: TransformerStyle, fusion: FusionStyle
    ) -> None:
        super().__init__()
        style, width, steps = fusion.style, fusion.channels, range(len(inputs) - 1)
        ends = width, width
        self.projections = [
            block(f"encoder_input_proj/{level}", (channels, width), 1, style, linear=True)
            for level, channels in enumerate(inputs)
        ]
        self.attention = EncoderLayer("encoder/aifi", transformer)
        self.laterals = [
            block(f"encoder/lateral_convs/{step}", ends, 1, style, linear=True) for step in steps
        ]
        self.top_down = [Fusion(f"encoder/fpn_blocks/{step}", fusion) for step in steps]
        self.reductions = [
            [
                block(f"{scope}/conv1", ends, 1, style, linear=True),
                block(f"{scope}/conv2", ends, 3, style, kind=Kind.DEPTHWISE, stride=2, linear=True),
            ]
            for scope in (f"encoder/downsample_convs/{step}" for step in steps)
        ]
        self.bottom_up = [Fusion(f"encoder/pan_blocks/{step}", fusion) for step in steps]

    def __call__(self, maps: Sequence[tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        maps = [project(x, mode) for project, x in zip(self.projections, maps, strict=True)]
        shape = maps[-1].shape[1:]
        tokens = self.attention(tf.cast(as_tokens(maps[-1]), tf.float32), _positions(*shape), mode)
        maps[-1] = reshape(tokens, 1, shape)
        for step, level in enumerate(range(len(maps) - 1, 0, -1)):
            maps[level] = self.laterals[step](maps[level], mode)
            larger = resize_nearest(maps[level], maps[level - 1].shape[1:3])
            maps[level - 1] = self.top_down[step](larger, maps[level - 1], mode)
        for level, (reduction, fuse) in enumerate(
            zip(self.reductions, self.bottom_up, strict=True)
        ):
            maps[level + 1] = fuse(chain(reduction, maps[level], mode), maps[level + 1], mode)
        return maps


def _positions(height: int, width: int, channels: int) -> tf.Tensor:
    """Returns [H * W, C]: the sines and cosines of each cell's row, and then of its column."""
    frequencies = 10_000.0 ** -(np.arange(channels // 4) / (channels // 4))
    angles = np.mgrid[:height, :width].reshape(2, -1, 1) * frequencies
    return tf.constant(
        np.hstack([wave(x) for x in angles for wave in (np.sin, np.cos)]), tf.float32
    )

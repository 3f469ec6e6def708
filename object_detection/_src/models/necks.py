"""Necks: the layers between a backbone's levels and a detector's heads."""

import abc
from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.ops.graphs import is_compiling
from object_detection._src.ops.structures import IntOrTensor, shape_of
from slim.conv import Conv, Kind
from slim.layers import Block, MaxPool, block, chain, depthwise_block
from slim.mode import Mode
from slim.style import Style, Width

EXTRAS = ((512, 3), (256, 3), (256, 3), (128, 3))


class Neck(tf.Module, abc.ABC):
    """Turns a backbone's levels into the feature maps that heads read."""

    channels: list[int]  # Of each feature map that it gives.

    @abc.abstractmethod
    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        """Returns the feature maps, finest first."""


class SingleLevel(Neck):
    """Passes one of the backbone's levels on."""

    def __init__(self, level: int, channels: int) -> None:
        super().__init__()
        self.level, self.channels = level, [channels]

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        return [levels[self.level]]


class SsdNeck(Neck):
    """Some of the backbone's levels as they are, then ever smaller maps grown from the last."""

    def __init__(
        self,
        scope: str,
        level_channels: dict[int, int],
        num_maps: int,
        style: Style,
        width: Width,
        *,
        separable: bool,
        extras: Sequence[tuple[int, int]] = EXTRAS,
    ) -> None:
        """`extras` holds each further map's channels at full width, and its kernel's size."""
        super().__init__()
        self.levels = tuple(level_channels)[:num_maps]
        self.channels = [level_channels[level] for level in self.levels]
        self.extras: list[list[Block]] = []
        for full_size, size in extras[: num_maps - len(self.levels)]:
            index, hidden, outputs = len(self.channels), width(full_size // 2), width(full_size)
            squeeze = f"{scope}_1_Conv2d_{index}_1x1_{hidden}"
            shrink = f"{scope}_2_Conv2d_{index}_{size}x{size}_s2_{outputs}"
            blocks = [block(squeeze, (self.channels[-1], hidden), 1, style)]
            if separable:
                blocks.append(depthwise_block(f"{shrink}_depthwise", hidden, size, style, stride=2))
                blocks.append(block(shrink, (hidden, outputs), 1, style))
            else:
                blocks.append(block(shrink, (hidden, outputs), size, style, stride=2))
            self.extras.append(blocks)
            self.channels.append(outputs)

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        maps = [levels[level] for level in self.levels]
        for blocks in self.extras:
            maps.append(chain(blocks, maps[-1], mode))
        return maps


class PoolingPyramid(Neck):
    """Level 4 and ever smaller max pools of it, as in the PPN of Jin et al. 2018."""

    def __init__(self, base: Block | None, channels: int, num_maps: int) -> None:
        """`channels` are the level's. `base` is a layer ahead of the pooling."""
        super().__init__()
        self.base, self.channels = base, [base.channels if base else channels] * num_maps

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        maps = [self.base(levels[4], mode) if self.base else levels[4]]
        for _ in self.channels[1:]:
            maps.append(MaxPool(2)(maps[-1], mode))
        return maps


class FeaturePyramid(Neck):
    """The top-down pyramid of Lin et al. 2017, with coarser levels grown from its top."""

    def __init__(
        self,
        scope: str,
        level_channels: dict[int, int],
        coarse_names: Sequence[str],
        channels: int,
        style: Style,
        *,
        separable: bool,
        pass_down_smoothed: bool,
    ) -> None:
        """The paper passes each level's sum down before smoothing it; upstream's TF2 does after."""
        super().__init__()
        self.scope, self.pass_down_smoothed = scope, pass_down_smoothed
        kind = Kind.SEPARABLE if separable else Kind.FULL
        self.levels = tuple(level_channels)
        self.channels = [channels] * (len(level_channels) + len(coarse_names))
        # Both lists run from the finest level up. The top level is not smoothed.
        self.projections = [
            Conv(f"{scope}/projection_{number}", (inputs, channels), 1, style, bias=0.0)
            for number, inputs in enumerate(level_channels.values(), start=1)
        ]
        self.smoothing = [
            block(f"{scope}/smoothing_{number}", (channels, channels), 3, style, kind=kind)
            for number in range(1, len(level_channels))
        ]
        self.coarse = [
            block(f"{scope}/{name}", (channels, channels), 3, style, kind=kind, stride=2)
            for name in coarse_names
        ]

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        maps = [
            project(levels[level], mode)
            for level, project in zip(self.levels, self.projections, strict=True)
        ]
        above = maps[-1]
        for turn, index in enumerate(reversed(range(len(self.smoothing)))):
            own = f"{self.scope}/add" + (f"_{turn}" if turn else "")
            merged = maps[index] + upsample_to(above, maps[index])
            merged = mode.quantized(merged, own, "activation_AddV2_quant")
            maps[index] = self.smoothing[index](merged, mode)
            above = maps[index] if self.pass_down_smoothed else merged
        for shrink in self.coarse:
            maps.append(shrink(maps[-1], mode))
        return maps


def upsample_to(coarse: tf.Tensor, fine: tf.Tensor, *, bilinear: bool = False) -> tf.Tensor:
    """Doubles a map along both axes, less the last row or column if `fine` is odd."""
    _, height, width, _ = shape_of(coarse)
    size = 2 * height, 2 * width
    if bilinear:
        doubled = tf.raw_ops.ResizeBilinear(images=coarse, size=size, half_pixel_centers=True)
    else:
        doubled = resize_nearest(coarse, size)
    _, height, width, _ = shape_of(fine)
    if not fine.shape[1:3].is_fully_defined() or doubled.shape[1:3] != fine.shape[1:3]:
        doubled = doubled[:, :height, :width]
    return tf.cast(doubled, fine.dtype)


def resize_nearest(x: tf.Tensor, size: tuple[IntOrTensor, IntOrTensor]) -> tf.Tensor:
    if not is_compiling():
        return tf.raw_ops.ResizeNearestNeighbor(images=x, size=size)
    # XLA lacks that op's gradient.
    for axis, side in enumerate(size, start=1):
        picks = tf.one_hot(tf.range(side) * x.shape[axis] // side, x.shape[axis], dtype=x.dtype)
        x = tf.einsum("nh,bhwc->bnwc" if axis == 1 else "nw,bhwc->bhnc", picks, x)
    return x

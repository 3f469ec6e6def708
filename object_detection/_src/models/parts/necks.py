"""Necks: the layers between a backbone and a detector's heads.

Feature maps are [B, h, w, channels]. The feature map at level n has a stride of 2^n pixels.
"""

import abc
from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.ops.graphs import is_compiling
from object_detection._src.ops.structures import IntOrTensor, shape_of
from slim.conv import Conv, Kind
from slim.layers import Block, MaxPool, block, chain, depthwise_block
from slim.mode import Mode
from slim.style import Style, Width

# SSD's extra feature maps: the channel count of each at a depth multiplier of 1, and kernel size.
EXTRAS = ((512, 3), (256, 3), (256, 3), (128, 3))


class Neck(tf.Module, abc.ABC):
    """Turns a backbone's feature maps into the feature maps that the heads read."""

    channels: list[int]  # The channel count of each output feature map.

    @abc.abstractmethod
    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        """Returns the neck's feature maps, finest first, given the backbone's maps by level."""


class SingleLevel(Neck):
    """A neck that returns one of the backbone's feature maps unchanged."""

    def __init__(self, level: int, channels: int) -> None:
        super().__init__()
        self.level = level
        self.channels = [channels]

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        return [levels[self.level]]


class SsdNeck(Neck):
    """SSD's neck: backbone feature maps, followed by extra maps that each halve the resolution."""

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
        """Creates the layers of the extra feature maps.

        Args:
            scope: The prefix of the variables' names.
            level_channels: The channel count of each backbone level to return, finest first.
            num_maps: The number of feature maps to return, the backbone's included.
            style: The hyperparameters of the convolutions.
            width: A function that scales a channel count by the config's depth multiplier.
            separable: Whether to downsample with depthwise separable convolutions, as in SSDLite.
            extras: For each extra map, its channel count before that scaling, and its kernel size.
        """
        super().__init__()
        self.levels = tuple(level_channels)[:num_maps]
        self.channels = [level_channels[level] for level in self.levels]
        self.extras: list[list[Block]] = []
        for base_channels, size in extras[: num_maps - len(self.levels)]:
            index = len(self.channels)
            hidden = width(base_channels // 2)
            outputs = width(base_channels)
            reduce_scope = f"{scope}_1_Conv2d_{index}_1x1_{hidden}"
            down_scope = f"{scope}_2_Conv2d_{index}_{size}x{size}_s2_{outputs}"
            blocks = [block(reduce_scope, (self.channels[-1], hidden), 1, style)]
            if separable:
                depthwise_scope = f"{down_scope}_depthwise"
                blocks.append(depthwise_block(depthwise_scope, hidden, size, style, stride=2))
                blocks.append(block(down_scope, (hidden, outputs), 1, style))
            else:
                blocks.append(block(down_scope, (hidden, outputs), size, style, stride=2))
            self.extras.append(blocks)
            self.channels.append(outputs)

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        maps = [levels[level] for level in self.levels]
        for blocks in self.extras:
            maps.append(chain(blocks, maps[-1], mode))
        return maps


class PoolingPyramid(Neck):
    """The pooling pyramid network (Jin et al. 2018): repeated max pooling of the stride-16 map."""

    def __init__(self, base: Block | None, channels: int, num_maps: int) -> None:
        """Creates the pyramid.

        Args:
            base: An optional block that is applied to the backbone's stride-16 feature map before
                any pooling.
            channels: The channel count of that feature map.
            num_maps: The number of feature maps to return.
        """
        super().__init__()
        self.base = base
        if base:
            channels = base.channels
        self.channels = [channels] * num_maps

    def __call__(self, levels: dict[int, tf.Tensor], mode: Mode) -> list[tf.Tensor]:
        finest = levels[4]
        if self.base:
            finest = self.base(finest, mode)
        maps = [finest]
        for _ in self.channels[1:]:
            maps.append(MaxPool(2)(maps[-1], mode))
        return maps


class FeaturePyramid(Neck):
    """The feature pyramid network (FPN, Lin et al. 2017), with optional coarser levels on top."""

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
        """Creates the lateral, smoothing and downsampling convolutions.

        Args:
            scope: The prefix of the variables' names.
            level_channels: The channel count of each backbone level that is used, finest first.
            coarse_names: A layer name for each level to add above the backbone's top level.
            channels: The channel count of every output feature map.
            style: The hyperparameters of the convolutions.
            separable: Whether the 3x3 convolutions are depthwise separable.
            pass_down_smoothed: Whether the top-down path takes each level after its 3x3 smoothing
                convolution, as upstream's TF2 models do, or before it, as in the paper.
        """
        super().__init__()
        self.scope = scope
        self.pass_down_smoothed = pass_down_smoothed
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
        for step, index in enumerate(reversed(range(len(self.smoothing)))):
            add_scope = f"{self.scope}/add"
            if step:
                add_scope += f"_{step}"
            merged = maps[index] + upsample_to(above, maps[index])
            merged = mode.quantized(merged, add_scope, "activation_AddV2_quant")
            maps[index] = self.smoothing[index](merged, mode)
            above = maps[index] if self.pass_down_smoothed else merged
        for downsample in self.coarse:
            maps.append(downsample(maps[-1], mode))
        return maps


def upsample_to(coarse: tf.Tensor, fine: tf.Tensor, *, bilinear: bool = False) -> tf.Tensor:
    """Upsamples the feature map `coarse` by 2, to the height, width and dtype of `fine`.

    If a side of `fine` is odd, the last row or column of the upsampled map is dropped. The
    interpolation is nearest neighbour unless `bilinear` is set.
    """
    _, height, width, _ = shape_of(coarse)
    size = (2 * height, 2 * width)
    if bilinear:
        doubled = tf.raw_ops.ResizeBilinear(images=coarse, size=size, half_pixel_centers=True)
    else:
        doubled = resize_nearest(coarse, size)
    _, height, width, _ = shape_of(fine)
    if not fine.shape[1:3].is_fully_defined() or doubled.shape[1:3] != fine.shape[1:3]:
        doubled = doubled[:, :height, :width]
    return tf.cast(doubled, fine.dtype)


def resize_nearest(x: tf.Tensor, size: tuple[IntOrTensor, IntOrTensor]) -> tf.Tensor:
    """Resizes [B, h, w, C] to a (height, width) by nearest-neighbour interpolation."""
    if not is_compiling():
        return tf.raw_ops.ResizeNearestNeighbor(images=x, size=size)
    # XLA lacks the gradient of ResizeNearestNeighbor, so multiply by one-hot matrices instead.
    equations = {1: "nh,bhwc->bnwc", 2: "nw,bhwc->bhnc"}
    for axis, new_length in enumerate(size, start=1):
        old_length = x.shape[axis]
        source_indices = tf.range(new_length) * old_length // new_length
        selection = tf.one_hot(source_indices, old_length, dtype=x.dtype)
        x = tf.einsum(equations[axis], selection, x)
    return x

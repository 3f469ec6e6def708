"""Anchor generators. Each gives float32 [A, 4], ordered by feature map, row, column and shape."""

import abc
import math
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import IntOrTensor

Pair = tuple[float, float]  # (y, x), or (height, width).


def anchor_shape(scale: float, aspect_ratio: float, base: Pair = (1.0, 1.0)) -> Pair:
    """Returns the height and width for a scale and a ratio of width to height."""
    root = math.sqrt(aspect_ratio)
    return scale / root * base[0], scale * root * base[1]


class AnchorGenerator(abc.ABC):
    """Lays anchor boxes over a model's feature maps."""

    @property
    @abc.abstractmethod
    def per_location(self) -> list[int]:
        """How many anchors each cell has, for each feature map."""

    @abc.abstractmethod
    def __call__(
        self, map_sizes: Sequence[Sequence[IntOrTensor]], image_size: Sequence[IntOrTensor]
    ) -> tf.Tensor:
        """Takes the height and width of each feature map, and of the image."""


@dataclass(frozen=True)
class Grid:
    """One feature map's anchors, in pixels."""

    shapes: Sequence[Pair]
    stride: Pair
    offset: Pair | None  # The first cell's centre. None is RetinaNet's rule.


@dataclass(frozen=True)
class GridAnchors(AnchorGenerator):
    """Anchors whose shapes and strides are given in pixels, as in Faster R-CNN and RetinaNet."""

    grids: Sequence[Grid]
    normalized: bool  # As fractions of the image, instead of pixels.

    @property
    def per_location(self) -> list[int]:
        return [len(grid.shapes) for grid in self.grids]

    def __call__(
        self, map_sizes: Sequence[Sequence[IntOrTensor]], image_size: Sequence[IntOrTensor]
    ) -> tf.Tensor:
        levels = []
        for grid, map_size in zip(self.grids, map_sizes, strict=True):
            offset = grid.offset or tuple(map(_retinanet_offset, image_size, grid.stride))
            levels.append(_tile(map_size, grid.shapes, grid.stride, offset))
        anchors = tf.concat(levels, axis=0)
        return anchors / _floats([*image_size, *image_size]) if self.normalized else anchors


@dataclass(frozen=True)
class SsdAnchors(AnchorGenerator):
    """Anchors as fractions of the image, whose shapes are given relative to its short side."""

    shapes: Sequence[Sequence[Pair]]
    strides: Sequence[Pair] | None = None  # In pixels. None spreads the cells over the image.
    offsets: Sequence[Pair] | None = None  # In pixels. None is half a cell of an even spread.

    @property
    def per_location(self) -> list[int]:
        return [len(shapes) for shapes in self.shapes]

    def __call__(
        self, map_sizes: Sequence[Sequence[IntOrTensor]], image_size: Sequence[IntOrTensor]
    ) -> tf.Tensor:
        image = _floats(image_size)
        short_side = tf.reduce_min(image) / image
        levels = []
        for index, (shapes, map_size) in enumerate(zip(self.shapes, map_sizes, strict=True)):
            stride = self.strides[index] / image if self.strides else 1.0 / _floats(map_size)
            offset = self.offsets[index] / image if self.offsets else stride / 2
            levels.append(_tile(map_size, shapes * short_side, stride, offset))
        return tf.concat(levels, axis=0)


def _retinanet_offset(image_side: IntOrTensor, stride: float) -> float:
    """Half a stride, unless the side is known and the stride does not divide it."""
    return 0.0 if isinstance(image_side, int) and image_side % stride else stride / 2


def _floats(sizes: Sequence[IntOrTensor]) -> tf.Tensor:
    return tf.cast(tf.convert_to_tensor(sizes), tf.float32)


def _tile(
    map_size: Sequence[IntOrTensor], shapes: tf.Tensor, stride: tf.Tensor, offset: tf.Tensor
) -> tf.Tensor:
    height, width = map_size
    index = tf.range(height * width)
    cells = tf.cast(tf.stack([index // width, index % width], axis=1), tf.float32)
    centers = (cells * stride + offset)[:, tf.newaxis]
    anchors = box_ops.from_centers(centers, tf.convert_to_tensor(shapes, tf.float32))
    return tf.reshape(anchors, [height * width * anchors.shape[1], 4])

"""Generates the anchor boxes of a detector's feature maps.

Each generator returns float32 [A, 4] as ymin, xmin, ymax, xmax. The anchors are ordered by feature
map, then by row, column and anchor shape.
"""

import abc
import math
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.structures import IntOrTensor

Pair = tuple[float, float]  # (y, x), or (height, width).


def anchor_shape(scale: float, aspect_ratio: float, base: Pair = (1.0, 1.0)) -> Pair:
    """Returns an anchor's height and width for a scale and an aspect ratio (width over height).

    `base` is the height and width of the anchor whose scale and aspect ratio are both 1.
    """
    root = math.sqrt(aspect_ratio)
    return scale / root * base[0], scale * root * base[1]


class AnchorGenerator(abc.ABC):
    """Lays anchor boxes over a model's feature maps."""

    @property
    @abc.abstractmethod
    def per_location(self) -> list[int]:
        """The number of anchors in each cell, with one entry for each feature map."""

    @abc.abstractmethod
    def __call__(
        self, map_sizes: Sequence[Sequence[IntOrTensor]], image_size: Sequence[IntOrTensor]
    ) -> tf.Tensor:
        """Returns the anchors of all feature maps: float32 [A, 4] as ymin, xmin, ymax, xmax.

        Args:
            map_sizes: The height and width of each feature map, in cells.
            image_size: The height and width of the image, in pixels.
        """


@dataclass(frozen=True)
class Grid:
    """The shapes and spacing of one feature map's anchors, in pixels."""

    shapes: Sequence[Pair]  # The height and width of each anchor in a cell.
    stride: Pair
    offset: Pair | None  # The first cell's centre. None leaves it to `_retinanet_offset`.


@dataclass(frozen=True)
class GridAnchors(AnchorGenerator):
    """Anchors whose shapes and strides are given in pixels, as in Faster R-CNN and RetinaNet."""

    grids: Sequence[Grid]
    normalized: bool  # Whether the anchors are returned as fractions of the image, not in pixels.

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
        if self.normalized:
            return anchors / _as_floats([*image_size, *image_size])
        return anchors


@dataclass(frozen=True)
class SsdAnchors(AnchorGenerator):
    """SSD's anchors, whose heights and widths are given as fractions of the image's short side.

    The generated boxes are in normalized coordinates: y is a fraction of the image's height, and x
    is a fraction of its width.
    """

    shapes: Sequence[Sequence[Pair]]  # For each feature map, its anchors' heights and widths.
    # Each map's stride, in pixels. None spreads the cells evenly over the image.
    strides: Sequence[Pair] | None = None
    # The centre of each map's first cell, in pixels. None means half a stride.
    offsets: Sequence[Pair] | None = None

    @property
    def per_location(self) -> list[int]:
        return [len(shapes) for shapes in self.shapes]

    def __call__(
        self, map_sizes: Sequence[Sequence[IntOrTensor]], image_size: Sequence[IntOrTensor]
    ) -> tf.Tensor:
        image = _as_floats(image_size)
        short_side = tf.reduce_min(image) / image
        levels = []
        for index, (shapes, map_size) in enumerate(zip(self.shapes, map_sizes, strict=True)):
            if self.strides:
                stride = self.strides[index] / image
            else:
                stride = 1.0 / _as_floats(map_size)
            if self.offsets:
                offset = self.offsets[index] / image
            else:
                offset = stride / 2
            levels.append(_tile(map_size, shapes * short_side, stride, offset))
        return tf.concat(levels, axis=0)


def _retinanet_offset(image_side: IntOrTensor, stride: float) -> float:
    """Returns the position of the first anchor's centre along one axis, in pixels.

    As in upstream's RetinaNet, the position is normally half a stride. It is 0 if `image_side` is a
    Python int (a static shape) that is not a multiple of the stride.
    """
    if isinstance(image_side, int) and image_side % stride:
        return 0.0
    return stride / 2


def _as_floats(sizes: Sequence[IntOrTensor]) -> tf.Tensor:
    return tf.cast(tf.convert_to_tensor(sizes), tf.float32)


def _tile(
    map_size: Sequence[IntOrTensor], shapes: tf.Tensor, stride: tf.Tensor, offset: tf.Tensor
) -> tf.Tensor:
    """Places an anchor of every shape at every cell of a feature map.

    Args:
        map_size: The map's height H and width W, in cells.
        shapes: [S, 2]: the anchors' heights and widths.
        stride: The distance (y, x) between the centres of neighbouring cells.
        offset: The centre (y, x) of the first cell.

    Returns:
        Boxes [H * W * S, 4], in the unit of `shapes`, `stride` and `offset`.
    """
    height, width = map_size
    index = tf.range(height * width)
    cells = tf.cast(tf.stack([index // width, index % width], axis=1), tf.float32)
    centers = (cells * stride + offset)[:, tf.newaxis]
    anchors = box_ops.from_centers(centers, tf.convert_to_tensor(shapes, tf.float32))
    return tf.reshape(anchors, [height * width * anchors.shape[1], 4])

"""A 3x3 convolution of stride 1 in Winograd's form F(4x4, 3x3) (Lavin and Gray 2016), for a CPU.

Each 4x4 tile of the output takes 36 multiplications for each pair of channels, in place of 144.
Every step is a gather or a matrix product. Results differ from the plain form's by about 1e-5.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

_TILE, _SPAN = 4, 6  # The sides of an output tile, and of the input that it needs.
# The products grow with inputs * outputs, and the transforms with their sum.
_LEAST_PRODUCTS_PER_CHANNEL, _LEAST_TILES = 36, 32
_MOST_KEPT = 2**20  # Of a larger input's values, the tiles are made again for the gradient.


def _transforms() -> list[Any]:
    """Returns those of the input [36, 36], of the kernel [36, 9] and of the output [16, 36].

    They are Toom and Cook's: evaluate polynomials at some points and infinity, and interpolate.
    """
    points = np.array([0, 1, -1, 0.5, -2])

    def values(terms: int) -> Any:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    along_one_axis = np.linalg.inv(values(_SPAN)).T, values(3), values(_TILE).T
    return [np.kron(matrix, matrix).astype(np.float32) for matrix in along_one_axis]


_OF_INPUT, _OF_KERNEL, _TO_OUTPUT = _transforms()


def is_faster(x: tf.Tensor, kernel: tf.Tensor) -> bool:
    """Whether there are enough channels and tiles to pay for the transforms."""
    *window, inputs, outputs = kernel.shape
    if window != [3, 3] or inputs * outputs < _LEAST_PRODUCTS_PER_CHANNEL * (inputs + outputs):
        return False
    batch, height, width = (size or _LEAST_TILES for size in x.shape[:3])
    tiles = batch * math.ceil(height / _TILE) * math.ceil(width / _TILE)
    return min(height, width) >= _TILE and tiles >= _LEAST_TILES


def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """As `tf.nn.conv2d` with SAME padding, for [B, H, W, C] of any size, known or not."""
    inputs, outputs = kernel.shape[2:]
    tiling, is_kept = _Tiling(x), (x.shape.num_elements() or math.inf) <= _MOST_KEPT

    def tiles_of(x: tf.Tensor) -> tf.Tensor:
        return _mixed(_OF_INPUT, tiling.split(x, margin=1))

    @tf.custom_gradient
    def apply(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        tiles = tiles_of(x)
        weights = _mixed(_OF_KERNEL, tf.reshape(kernel, [9, inputs, outputs]))

        def gradients(by_y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            by_products = _mixed(_TO_OUTPUT.T, tiling.split(by_y, margin=0))
            with tf.control_dependencies([by_y]):
                again = tiles if is_kept else tiles_of(tf.identity(x))
            by_weights = tf.matmul(again, by_products, transpose_a=True)
            by_tiles = _mixed(_OF_INPUT.T, tf.matmul(by_products, weights, transpose_b=True))
            by_kernel = tf.reshape(_mixed(_OF_KERNEL.T, by_weights), kernel.shape)
            return tiling.add_up(by_tiles), by_kernel

        return tiling.join(_mixed(_TO_OUTPUT, tiles @ weights)), gradients

    return apply(x, tf.convert_to_tensor(kernel))


def _mixed(matrix: Any, stack: tf.Tensor) -> tf.Tensor:
    """Multiplies [P, Q] with the first axis of [Q, N, C]."""
    product = tf.matmul(matrix, tf.reshape(stack, [matrix.shape[1], -1]))
    return tf.reshape(product, [matrix.shape[0], -1, stack.shape[2]])


class _Tiling:
    """Moves between maps [B, H, W, C] and tiles [pixels of a tile, tiles, C]."""

    def __init__(self, like: tf.Tensor) -> None:
        self._static = like.shape[:3]
        self._shape = (
            self._static.as_list() if self._static.is_fully_defined() else tf.shape(like)[:3]
        )
        self._counts = [(self._shape[axis] + _TILE - 1) // _TILE for axis in (1, 2)]

    def _pixel_numbers(self, margin: int) -> tf.Tensor:
        """Returns [side * side, tiles], with -1 outside the map."""
        batch, height, width = (self._shape[i] for i in range(3))
        offsets = tf.range(-margin, _TILE + margin)[:, tf.newaxis]
        rows, columns = (offsets + _TILE * tf.range(count) for count in self._counts)
        rows, columns = rows[:, None, None, :, None], columns[None, :, None, None, :]
        numbers = (tf.range(batch)[:, None, None] * height + rows) * width + columns
        inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
        return tf.reshape(tf.where(inside, numbers, -1), [(_TILE + 2 * margin) ** 2, -1])

    def split(self, x: tf.Tensor, *, margin: int) -> tf.Tensor:
        pixels = tf.concat([tf.zeros([1, x.shape[3]]), tf.reshape(x, [-1, x.shape[3]])], 0)
        return tf.gather(pixels, self._pixel_numbers(margin) + 1)

    def add_up(self, tiles: tf.Tensor) -> tf.Tensor:
        count = self._shape[0] * self._shape[1] * self._shape[2]
        return self._as_maps(tf.math.unsorted_segment_sum(tiles, self._pixel_numbers(1), count))

    def join(self, tiles: tf.Tensor) -> tf.Tensor:
        batch, height, width = (self._shape[i] for i in range(3))
        rows, columns = tf.range(height)[:, None], tf.range(width)
        image = (rows % _TILE * _TILE + columns % _TILE) * batch + tf.range(batch)[:, None, None]
        places = (image * self._counts[0] + rows // _TILE) * self._counts[1] + columns // _TILE
        return self._as_maps(tf.gather(tf.reshape(tiles, [-1, tiles.shape[2]]), places))

    def _as_maps(self, pixels: tf.Tensor) -> tf.Tensor:
        maps = tf.reshape(pixels, [*(self._shape[i] for i in range(3)), pixels.shape[-1]])
        maps.set_shape([*self._static, pixels.shape[-1]])
        return maps

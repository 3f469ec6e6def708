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
    is_kept = (x.shape.num_elements() or math.inf) <= _MOST_KEPT

    @tf.custom_gradient
    def apply(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        tiles, size = _input_tiles(x), tf.shape(x)[:3]

        def gradients(by_y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.control_dependencies([by_y]):
                by_x, by_kernel = _backward(tiles if is_kept else _input_tiles(x), kernel, by_y)
            return tf.ensure_shape(by_x, x.shape), tf.ensure_shape(by_kernel, kernel.shape)

        y = _forward(tiles, kernel, size)
        return tf.ensure_shape(y, [*x.shape[:3], kernel.shape[3]]), gradients

    return apply(x, tf.convert_to_tensor(kernel))


def _for_all_layers(*signature: tf.TensorSpec) -> Callable[[Any], Any]:
    """Makes one graph of a function. A copy in each layer would double the time to step 1."""
    return tf.function(
        input_signature=signature, autograph=False, experimental_attributes={"_noinline": True}
    )


# Maps are [B, H, W, C], and tiles [pixels of a tile, tiles, C].
_MAPS, _TILES = tf.TensorSpec([None] * 4), tf.TensorSpec([None] * 3)
_KERNEL = tf.TensorSpec([3, 3, None, None])


@_for_all_layers(_MAPS)
def _input_tiles(x: tf.Tensor) -> tf.Tensor:
    return _mixed(_OF_INPUT, _split(x, margin=1))


@_for_all_layers(_TILES, _KERNEL, tf.TensorSpec([3], tf.int32))
def _forward(tiles: tf.Tensor, kernel: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    return _joined(_mixed(_TO_OUTPUT, tiles @ _transformed(kernel)), size)


@_for_all_layers(_TILES, _KERNEL, _MAPS)
def _backward(tiles: tf.Tensor, kernel: tf.Tensor, by_y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the gradients by the input and by the kernel."""
    by_products = _mixed(_TO_OUTPUT.T, _split(by_y, margin=0))
    by_kernel = _mixed(_OF_KERNEL.T, tf.matmul(tiles, by_products, transpose_a=True))
    by_tiles = _mixed(_OF_INPUT.T, tf.matmul(by_products, _transformed(kernel), transpose_b=True))
    return _added_up(by_tiles, tf.shape(by_y)[:3]), tf.reshape(by_kernel, tf.shape(kernel))


def _transformed(kernel: tf.Tensor) -> tf.Tensor:
    return _mixed(_OF_KERNEL, tf.reshape(kernel, [9, -1, tf.shape(kernel)[3]]))


def _mixed(matrix: Any, stack: tf.Tensor) -> tf.Tensor:
    """Multiplies [P, Q] with the first axis of [Q, N, C]."""
    product = tf.matmul(matrix, tf.reshape(stack, [matrix.shape[1], -1]))
    return tf.reshape(product, [matrix.shape[0], -1, tf.shape(stack)[2]])


def _split(x: tf.Tensor, *, margin: int) -> tf.Tensor:
    channels = tf.shape(x)[3]
    pixels = tf.concat([tf.zeros([1, channels]), tf.reshape(x, [-1, channels])], 0)
    return tf.gather(pixels, _pixel_numbers(tf.shape(x)[:3], margin) + 1)


def _added_up(tiles: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns maps of a size (B, H, W), from input tiles, which overlap."""
    pixels = tf.math.unsorted_segment_sum(tiles, _pixel_numbers(size, 1), tf.reduce_prod(size))
    return tf.reshape(pixels, tf.concat([size, [-1]], 0))


def _joined(tiles: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns maps of a size (B, H, W), from output tiles."""
    (batch, height, width), (down, across) = tf.unstack(size), _tile_counts(size)
    rows, columns = tf.range(height)[:, None], tf.range(width)
    image = (rows % _TILE * _TILE + columns % _TILE) * batch + tf.range(batch)[:, None, None]
    places = (image * down + rows // _TILE) * across + columns // _TILE
    return tf.gather(tf.reshape(tiles, [-1, tf.shape(tiles)[2]]), places)


def _pixel_numbers(size: tf.Tensor, margin: int) -> tf.Tensor:
    """Returns [pixels of a tile, tiles], with -1 outside the map."""
    batch, height, width = tf.unstack(size)
    offsets = tf.range(-margin, _TILE + margin)[:, None]
    rows, columns = (offsets + _TILE * tf.range(count) for count in _tile_counts(size))
    rows, columns = rows[:, None, None, :, None], columns[None, :, None, None, :]
    numbers = (tf.range(batch)[:, None, None] * height + rows) * width + columns
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return tf.reshape(tf.where(inside, numbers, -1), [(_TILE + 2 * margin) ** 2, -1])


def _tile_counts(size: tf.Tensor) -> list[tf.Tensor]:
    return tf.unstack((size[1:] + _TILE - 1) // _TILE)

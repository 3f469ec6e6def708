"""Speeds up 3x3 convolutions of stride 1 on a CPU, with Winograd's algorithm F(4x4, 3x3).

The algorithm is from Lavin and Gray 2016. For each pair of an input and an output channel, a 4x4
tile of the output takes 36 multiplications in place of 144. Every step is a gather or a matmul.
Results differ from a plain convolution's by about 1e-5.

Feature maps have the shape [B, H, W, C]. Tensors of tiles have the shape [pixels per tile, number
of tiles, C].
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf

_TILE = 4  # The side of an output tile.
_INPUT_TILE = 6  # The side of the input tile that an output tile needs.
# The products grow with inputs * outputs, and the transforms with inputs + outputs. Winograd's
# form is faster only from this ratio of the two.
_MIN_PRODUCTS_PER_CHANNEL = 36
_MIN_TILES = 32
# If the input has more values than this, the gradient recomputes its tiles, to save memory.
_MAX_KEPT_VALUES = 2**20


def _transforms() -> list[Any]:
    """Returns Winograd's input [36, 36], kernel [36, 9] and output [16, 36] transform matrices.

    They come from the Toom-Cook method: evaluate polynomials at five points and at infinity, and
    then interpolate.
    """
    points = np.array([0, 1, -1, 0.5, -2])

    def vandermonde(terms: int) -> Any:
        return np.vstack([np.vander(points, terms, increasing=True), np.eye(terms)[-1]])

    along_one_axis = (
        np.linalg.inv(vandermonde(_INPUT_TILE)).T,
        vandermonde(3),
        vandermonde(_TILE).T,
    )
    return [np.kron(matrix, matrix).astype(np.float32) for matrix in along_one_axis]


_INPUT_TRANSFORM, _KERNEL_TRANSFORM, _OUTPUT_TRANSFORM = _transforms()


def is_faster(x: tf.Tensor, kernel: tf.Tensor) -> bool:
    """Returns whether the kernel is 3x3, with enough channels and tiles for Winograd to pay off."""
    *window, inputs, outputs = kernel.shape
    if window != [3, 3] or inputs * outputs < _MIN_PRODUCTS_PER_CHANNEL * (inputs + outputs):
        return False
    # A dimension that is unknown while tracing is assumed to be large enough.
    batch, height, width = (size or _MIN_TILES for size in x.shape[:3])
    tiles = batch * math.ceil(height / _TILE) * math.ceil(width / _TILE)
    return min(height, width) >= _TILE and tiles >= _MIN_TILES


def convolve(x: tf.Tensor, kernel: tf.Tensor) -> tf.Tensor:
    """Computes `tf.nn.conv2d` with a 3x3 kernel, a stride of 1 and SAME padding.

    `x` is [B, H, W, C] of any size, which need not be known while tracing.
    """
    keeps_tiles = (x.shape.num_elements() or math.inf) <= _MAX_KEPT_VALUES

    @tf.custom_gradient
    def apply(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        tiles = _input_tiles(x)
        size = tf.shape(x)[:3]

        def gradients(grad_y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            with tf.control_dependencies([grad_y]):
                if keeps_tiles:
                    input_tiles = tiles
                else:
                    input_tiles = _input_tiles(x)
                grad_x, grad_kernel = _backward(input_tiles, kernel, grad_y)
            return tf.ensure_shape(grad_x, x.shape), tf.ensure_shape(grad_kernel, kernel.shape)

        y = _forward(tiles, kernel, size)
        return tf.ensure_shape(y, [*x.shape[:3], kernel.shape[3]]), gradients

    return apply(x, tf.convert_to_tensor(kernel))


def _shared_graph(*signature: tf.TensorSpec) -> Callable[[Any], Any]:
    """Returns a decorator that traces a function into one graph, which all layers call.

    The graph is not inlined, because a copy in each layer would double the time until the first
    training step.
    """
    return tf.function(
        input_signature=signature, autograph=False, experimental_attributes={"_noinline": True}
    )


_MAPS = tf.TensorSpec([None] * 4)
_TILES = tf.TensorSpec([None] * 3)
_KERNEL = tf.TensorSpec([3, 3, None, None])


@_shared_graph(_MAPS)
def _input_tiles(x: tf.Tensor) -> tf.Tensor:
    """Splits feature maps into overlapping 6x6 tiles, and applies Winograd's input transform."""
    return _transform(_INPUT_TRANSFORM, _split_into_tiles(x, margin=1))


@_shared_graph(_TILES, _KERNEL, tf.TensorSpec([3], tf.int32))
def _forward(tiles: tf.Tensor, kernel: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Returns the convolution's output, of `size` (B, H, W), from the transformed input tiles."""
    products = tiles @ _transform_kernel(kernel)
    return _join_tiles(_transform(_OUTPUT_TRANSFORM, products), size)


@_shared_graph(_TILES, _KERNEL, _MAPS)
def _backward(tiles: tf.Tensor, kernel: tf.Tensor, by_y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the gradients of the input and the kernel, given `by_y`, the output's gradient."""
    grad_products = _transform(_OUTPUT_TRANSFORM.T, _split_into_tiles(by_y, margin=0))
    grad_kernel = tf.matmul(tiles, grad_products, transpose_a=True)
    grad_kernel = _transform(_KERNEL_TRANSFORM.T, grad_kernel)
    grad_tiles = tf.matmul(grad_products, _transform_kernel(kernel), transpose_b=True)
    grad_tiles = _transform(_INPUT_TRANSFORM.T, grad_tiles)
    grad_x = _overlap_add(grad_tiles, tf.shape(by_y)[:3])
    return grad_x, tf.reshape(grad_kernel, tf.shape(kernel))


def _transform_kernel(kernel: tf.Tensor) -> tf.Tensor:
    """Applies Winograd's kernel transform: [3, 3, inputs, outputs] to [36, inputs, outputs]."""
    return _transform(_KERNEL_TRANSFORM, tf.reshape(kernel, [9, -1, tf.shape(kernel)[3]]))


def _transform(matrix: Any, stack: tf.Tensor) -> tf.Tensor:
    """Applies `matrix` [P, Q] along the first axis of `stack` [Q, N, C], giving [P, N, C]."""
    product = tf.matmul(matrix, tf.reshape(stack, [matrix.shape[1], -1]))
    return tf.reshape(product, [matrix.shape[0], -1, tf.shape(stack)[2]])


def _split_into_tiles(x: tf.Tensor, *, margin: int) -> tf.Tensor:
    """Splits feature maps into 4x4 tiles, each extended by `margin` pixels, with zero padding."""
    channels = tf.shape(x)[3]
    pixels = tf.concat([tf.zeros([1, channels]), tf.reshape(x, [-1, channels])], 0)
    return tf.gather(pixels, _pixel_indices(tf.shape(x)[:3], margin) + 1)


def _overlap_add(tiles: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Sums overlapping 6x6 input tiles into feature maps of `size` (B, H, W)."""
    pixels = tf.math.unsorted_segment_sum(tiles, _pixel_indices(size, 1), tf.reduce_prod(size))
    return tf.reshape(pixels, tf.concat([size, [-1]], 0))


def _join_tiles(tiles: tf.Tensor, size: tf.Tensor) -> tf.Tensor:
    """Assembles 4x4 output tiles into feature maps of `size` (B, H, W)."""
    batch, height, width = tf.unstack(size)
    tiles_down, tiles_across = _tile_counts(size)
    rows = tf.range(height)[:, None]
    columns = tf.range(width)
    # The flattened tiles are ordered by pixel within the tile, image, tile row and tile column.
    pixel_in_tile = rows % _TILE * _TILE + columns % _TILE
    plane = pixel_in_tile * batch + tf.range(batch)[:, None, None]
    indices = (plane * tiles_down + rows // _TILE) * tiles_across + columns // _TILE
    return tf.gather(tf.reshape(tiles, [-1, tf.shape(tiles)[2]]), indices)


def _pixel_indices(size: tf.Tensor, margin: int) -> tf.Tensor:
    """Returns the indices for gathering tiles from feature maps flattened to [B * H * W, C].

    `size` is (B, H, W). The tiles are 4x4, extended by `margin` pixels on every side. The result
    has the shape [pixels per tile, number of tiles]. A pixel outside the map has the index -1.
    """
    batch, height, width = tf.unstack(size)
    offsets = tf.range(-margin, _TILE + margin)[:, None]
    rows, columns = (offsets + _TILE * tf.range(count) for count in _tile_counts(size))
    rows = rows[:, None, None, :, None]
    columns = columns[None, :, None, None, :]
    indices = (tf.range(batch)[:, None, None] * height + rows) * width + columns
    inside = (rows >= 0) & (rows < height) & (columns >= 0) & (columns < width)
    return tf.reshape(tf.where(inside, indices, -1), [(_TILE + 2 * margin) ** 2, -1])


def _tile_counts(size: tf.Tensor) -> list[tf.Tensor]:
    """Returns the numbers of tiles down and across a feature map, for `size` (B, H, W)."""
    return tf.unstack((size[1:] + _TILE - 1) // _TILE)

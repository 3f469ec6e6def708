"""Convolves small feature maps as one matmul over the whole batch (im2col).

This is faster on a CPU, because TensorFlow computes a convolution's gradient image by image, and
for small maps must therefore read a large kernel again for every few pixels.
"""

from collections.abc import Callable
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view


def convolve(x: tf.Tensor, kernel: tf.Tensor, stride: int, padding: str) -> tf.Tensor:
    """Computes the same result as `tf.nn.conv2d`, for `x` [B, H, W, C] with a static shape."""
    patches, output_size = _patches(x, kernel.shape[:2], stride, padding)
    rows = patches @ tf.reshape(kernel, [-1, kernel.shape[3]])
    return tf.reshape(rows, [*output_size, -1])


def convolve_with_matmul_gradient(
    x: tf.Tensor, kernel: tf.Tensor, stride: int, padding: str
) -> tf.Tensor:
    """Does the same as `convolve`, but uses a matmul only for the kernel's gradient.

    This is the faster form in bfloat16, where oneDNN's own ops for the output and for the input's
    gradient are at least as fast as a matmul, and summing overlapping patches is slow.
    """
    options = {"strides": [1, stride, stride, 1], "padding": padding}

    @tf.custom_gradient
    def apply(x: tf.Tensor, kernel: tf.Tensor) -> tuple[tf.Tensor, Callable[..., Any]]:
        def gradients(grad_y: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
            grad_x = tf.raw_ops.Conv2DBackpropInput(
                input_sizes=x.shape, filter=kernel, out_backprop=grad_y, **options
            )
            # Without the dependency, every layer's patches would be made early and kept in memory.
            with tf.control_dependencies([grad_y]):
                patches, _ = _patches(x, kernel.shape[:2], stride, padding)
            grad_rows = tf.reshape(grad_y, [-1, kernel.shape[3]])
            grad_kernel = tf.matmul(patches, grad_rows, transpose_a=True)
            return grad_x, tf.reshape(grad_kernel, kernel.shape)

        return tf.raw_ops.Conv2D(input=x, filter=kernel, **options), gradients

    return apply(x, kernel)


def _patches(
    x: tf.Tensor, window: tf.TensorShape, stride: int, padding: str
) -> tuple[tf.Tensor, tuple[int, ...]]:
    """Returns a matrix with each output pixel's input patch as a row, and the output's (B, H, W).

    `x` is [B, H, W, C], and `window` is the kernel's height and width.
    """
    channels = x.shape[3]
    indices = np.arange(x.shape[:3].num_elements(), dtype=np.int32).reshape(x.shape[:3])
    if padding == "SAME":
        margins = [(0, 0)]
        for side, kernel_side in zip(x.shape[1:3], window, strict=True):
            total = max((side - 1) // stride * stride + kernel_side - side, 0)
            margins.append((total // 2, total - total // 2))
        indices = np.pad(indices, margins, constant_values=indices.size)
    windows = sliding_window_view(indices, tuple(window), (1, 2))[:, ::stride, ::stride]
    pixels = tf.reshape(x, [-1, channels])
    if windows.max() == pixels.shape[0]:
        # The padding's index points to a row of zeros after the last pixel.
        pixels = tf.pad(pixels, [[0, 1], [0, 0]])
    patch_pixels = gather_rows(pixels, windows.ravel())
    return tf.reshape(patch_pixels, [-1, window.num_elements() * channels]), windows.shape[:3]


def gather_rows(table: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Gathers rows of a matrix as `tf.gather` does, but with a dense gradient.

    The reshape converts the gather's sparse gradient to a dense tensor, which earlier layers need.
    """
    return tf.gather(tf.reshape(table, [-1, table.shape[1]]), indices)

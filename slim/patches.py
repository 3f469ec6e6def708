"""Convolves small feature maps as one matmul over the whole batch (im2col).

On a CPU, this is faster than TensorFlow's convolution, which computes its gradient one image at a
time. That rereads the whole kernel for each image, which is wasteful if the feature map has only a
few pixels.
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
    """Convolves with TensorFlow's own op, but computes the kernel's gradient by im2col.

    The result is the same as that of `convolve`, which uses im2col for everything. In bfloat16 this
    version is faster, for two reasons. oneDNN's ops for the output and for the input's gradient are
    at least as fast as a matmul. Also, im2col needs a slow sum of overlapping patches to get the
    input's gradient.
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
    """Returns the im2col matrix of `x` [B, H, W, C], and the (B, H, W) of the convolution's output.

    The matrix has one row for each output pixel, which holds the input values under the kernel.
    `window` is the kernel's height and width.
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

    The gradient of `tf.gather` is sparse, and earlier layers need a dense one. This function first
    reshapes `table` to its own shape, because the gradient of a reshape is always dense.
    """
    return tf.gather(tf.reshape(table, [-1, table.shape[1]]), indices)

"""Convolves small feature maps as one matmul over the whole batch (im2col).

On a CPU, TensorFlow computes a convolution's gradient image by image. For small maps that is slow,
because it reads a large kernel again for every few pixels.
"""

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view


def convolve(x: tf.Tensor, kernel: tf.Tensor, stride: int, padding: str) -> tf.Tensor:
    """Computes the same result as `tf.nn.conv2d`, for `x` [B, H, W, C] with a static shape."""
    window = tuple(kernel.shape[:2])
    channels = x.shape[3]
    indices = np.arange(x.shape[:3].num_elements(), dtype=np.int32).reshape(x.shape[:3])
    if padding == "SAME":
        margins = [(0, 0)]
        for side, kernel_side in zip(x.shape[1:3], window, strict=True):
            total = max((side - 1) // stride * stride + kernel_side - side, 0)
            margins.append((total // 2, total - total // 2))
        indices = np.pad(indices, margins, constant_values=indices.size)
    windows = sliding_window_view(indices, window, (1, 2))[:, ::stride, ::stride]
    # The padding's index points to a row of zeros after the last pixel.
    pixels = tf.pad(tf.reshape(x, [-1, channels]), [[0, 1], [0, 0]])
    patch_pixels = gather_rows(pixels, windows.ravel())
    patches = tf.reshape(patch_pixels, [-1, kernel.shape[:3].num_elements()])
    rows = patches @ tf.reshape(kernel, [-1, kernel.shape[3]])
    return tf.reshape(rows, [*windows.shape[:3], -1])


def gather_rows(table: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """Gathers rows of a matrix as `tf.gather` does, but with a dense gradient.

    The reshape converts the gather's sparse gradient to a dense tensor, which earlier layers need.
    """
    return tf.gather(tf.reshape(table, [-1, table.shape[1]]), indices)

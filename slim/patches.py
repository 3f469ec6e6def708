"""A convolution of small maps as one matrix product over the whole batch.

On a CPU, TensorFlow's gradient works image by image, and so reads a large kernel for a few pixels.
"""

import numpy as np
import tensorflow as tf
from numpy.lib.stride_tricks import sliding_window_view


def convolve(x: tf.Tensor, kernel: tf.Tensor, stride: int, padding: str) -> tf.Tensor:
    """As `tf.nn.conv2d`, for a known shape."""
    window, channels = tuple(kernel.shape[:2]), x.shape[3]
    numbers = np.arange(x.shape[:3].num_elements(), dtype=np.int32).reshape(x.shape[:3])
    if padding == "SAME":
        sides = zip(x.shape[1:3], window, strict=True)
        totals = (max((side - 1) // stride * stride + size - side, 0) for side, size in sides)
        margins = [(0, 0), *((total // 2, total - total // 2) for total in totals)]
        numbers = np.pad(numbers, margins, constant_values=numbers.size)
    windows = sliding_window_view(numbers, window, (1, 2))[:, ::stride, ::stride]
    pixels = tf.pad(tf.reshape(x, [-1, channels]), [[0, 1], [0, 0]])  # The last is the padding.
    patches = tf.reshape(
        gather_rows(pixels, windows.ravel()), [-1, kernel.shape[:3].num_elements()]
    )
    rows = patches @ tf.reshape(kernel, [-1, kernel.shape[3]])
    return tf.reshape(rows, [*windows.shape[:3], -1])


def gather_rows(table: tf.Tensor, indices: tf.Tensor) -> tf.Tensor:
    """As `tf.gather` on a matrix. The reshape makes the gradient dense, as layers below need it."""
    return tf.gather(tf.reshape(table, [-1, table.shape[1]]), indices)

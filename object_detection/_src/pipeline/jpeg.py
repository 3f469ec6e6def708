"""Decodes JPEGs for training with TensorFlow's copy of libjpeg-turbo, the library that Pillow uses.

The pixels are the same, but reach the pipeline without Pillow's three copies.
"""

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray


def decode_jpeg(encoded: bytes, ratio: int) -> NDArray[np.uint8] | None:
    """Returns RGB [H, W, 3] at 1/`ratio` of the size, or None for a file that is at fault."""
    try:
        pixels = tf.raw_ops.DecodeJpeg(
            contents=encoded, channels=3, ratio=ratio, dct_method="INTEGER_ACCURATE"
        )
    except tf.errors.InvalidArgumentError:
        return None
    return np.asarray(memoryview(pixels))

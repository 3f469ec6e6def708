"""Decodes JPEGs for training with TensorFlow, which is faster than decoding them with Pillow.

Both libraries use libjpeg-turbo, so the pixels are the same. Decoding with Pillow would copy the
pixels three more times on their way into the input pipeline.
"""

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray


def decode_jpeg(encoded: bytes, ratio: int) -> NDArray[np.uint8] | None:
    """Returns RGB pixels [H, W, 3] at 1/`ratio` of the full size, or None for an invalid JPEG."""
    try:
        pixels = tf.raw_ops.DecodeJpeg(
            contents=encoded, channels=3, ratio=ratio, dct_method="INTEGER_ACCURATE"
        )
    except tf.errors.InvalidArgumentError:
        return None
    return np.asarray(memoryview(pixels))

"""Converts images of more than 8 bits per channel to 8 bits, for both training and prediction.

An image's nominal range (black to white) is 0 to 65,535 for integer pixels. For float pixels it is
0 to 1, or 0 to 255 if any value exceeds 1. The nominal range is normally mapped to 0 to 255. An
image with values outside the range, or whose values span less than a quarter of it (as 12-bit data
does), is min-max scaled instead: its minimum becomes 0 and its maximum 255.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LEAST_SPAN = 1 / 4


def to_8_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    """Converts 16-bit or float pixels to uint8.

    The data type's nominal range, such as 0 to 65,535, is mapped to 0 to 255. If
    `is_stretched(pixels)` is true, min-max scaling is used instead.
    """
    low, high = _finite_range(pixels)
    if is_stretched(pixels):
        scaled = (pixels.astype(np.float32) - low) * (255 / (high - low))
    elif pixels.dtype.kind == "f":
        scaled = pixels * (255 / _nominal_max(pixels, high))
    else:
        return (pixels.clip(0, 65535) >> 8).astype(np.uint8)
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)


def is_stretched(pixels: NDArray[Any]) -> bool:
    """Returns whether an image needs min-max scaling to be converted to 8 bits.

    The nominal range of the pixels is 0 to 65,535 for integers, and 0 to 1 or 0 to 255 for floats.
    Scaling is needed if any value lies outside that range, or if the values span less than a
    quarter of the range. A constant image never needs it.
    """
    low, high = _finite_range(pixels)
    nominal_max = _nominal_max(pixels, high)
    is_out_of_range = low < 0 or high > nominal_max
    is_narrow = high - low < LEAST_SPAN * nominal_max
    return low < high and (is_out_of_range or is_narrow)


def _finite_range(pixels: NDArray[Any]) -> tuple[float, float]:
    """Returns the minimum and maximum of the finite values, or zeros if there are none."""
    finite = pixels
    if pixels.dtype.kind == "f":
        finite = pixels[np.isfinite(pixels)]
    if not finite.size:
        return 0.0, 0.0
    return float(finite.min()), float(finite.max())


def _nominal_max(pixels: NDArray[Any], brightest: float) -> int:
    """Returns the value that stands for white: 65,535 for integers, and 1 or 255 for floats."""
    if pixels.dtype.kind != "f":
        return 65535
    return 1 if brightest <= 1 else 255

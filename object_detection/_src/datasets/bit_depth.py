"""Brings pixels of more than 8 bits to 8, by one rule for training and prediction.

The nominal range is 0 to 65,535 for integers, and 0 to 1, or else 0 to 255, for floats. An image
that leaves it, or spans under a quarter of it as 12-bit data does, is stretched from its own
darkest to its own brightest value.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

LEAST_SPAN = 1 / 4


def to_8_bits(pixels: NDArray[Any]) -> NDArray[np.uint8]:
    low, high = _extremes(pixels)
    if is_stretched(pixels):
        scaled = (pixels.astype(np.float32) - low) * (255 / (high - low))
    elif pixels.dtype.kind == "f":
        scaled = pixels * (255 / _nominal_top(pixels, high))
    else:
        return (pixels.clip(0, 65535) >> 8).astype(np.uint8)
    return np.nan_to_num(scaled).clip(0, 255).round().astype(np.uint8)


def is_stretched(pixels: NDArray[Any]) -> bool:
    low, high = _extremes(pixels)
    top = _nominal_top(pixels, high)
    return low < high and (low < 0 or high > top or high - low < LEAST_SPAN * top)


def _extremes(pixels: NDArray[Any]) -> tuple[float, float]:
    finite = pixels[np.isfinite(pixels)] if pixels.dtype.kind == "f" else pixels
    return (float(finite.min()), float(finite.max())) if finite.size else (0.0, 0.0)


def _nominal_top(pixels: NDArray[Any], brightest: float) -> int:
    if pixels.dtype.kind != "f":
        return 65535
    return 1 if brightest <= 1 else 255

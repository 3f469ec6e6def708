"""Resizes an image to an export's input size in NumPy, with the same result as in training.

The resize kernels are implemented here because upstream's weights were trained with TensorFlow 1's
kernels, which sample from a pixel's corner and do not antialias. Neither Pillow nor OpenCV has such
kernels.
"""

import functools
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.config.settings import chosen, enum_name

Floats = NDArray[np.float32]

HALF_RANGE = 127.5  # An export's float input is (RGB - HALF_RANGE) / HALF_RANGE.
_ANTIALIASED = {
    "ANTIALIASED_BILINEAR": Image.Resampling.BILINEAR,
    "ANTIALIASED_BICUBIC": Image.Resampling.BICUBIC,
}
_GRAYSCALE_WEIGHTS = np.array([[0.2989], [0.5870], [0.1140]], np.float32)
_CUBIC_SLOPE = -0.75
_CUBIC_STEPS = 1024  # TensorFlow looks the bicubic weights up in a table with this many steps.


@dataclass(frozen=True)
class FixedInput:
    """Resizes images to a model's fixed input size, by stretching or by scaling and padding."""

    height: int
    width: int
    method: str = "BILINEAR"
    grayscale: bool = False
    # If set, the aspect ratio is kept, and the shorter side is scaled to at most this many pixels.
    short_side: int | None = None
    pad_color: Sequence[float] = (0.0, 0.0, 0.0)

    @classmethod
    def from_config(cls, image_resizer: Any) -> "FixedInput | None":
        """Builds a `FixedInput` from a config's `image_resizer`.

        Returns None if that resizer's output size depends on the image.
        """
        name, options = chosen(image_resizer, "image_resizer")
        if name != "fixed_shape_resizer" and not getattr(options, "pad_to_max_dimension", False):
            return None
        method = enum_name(options, "resize_method")
        grayscale = options.convert_to_grayscale
        if name == "fixed_shape_resizer":
            return cls(options.height, options.width, method, grayscale)
        side = options.max_dimension
        color = tuple(options.per_channel_pad_value) or cls.pad_color
        return cls(side, side, method, grayscale, options.min_dimension, color)

    def __call__(self, image: NDArray[np.uint8]) -> tuple[Floats, Floats]:
        """Resizes an RGB image [h, w, 3] to the input size, and pads it at the bottom and right.

        Returns:
            The pixels [H, W, 3 or 1] from 0 to 255, and the fractions [2] of H and W that the
            image fills.
        """
        padded_size = (self.height, self.width)
        size = padded_size
        if self.short_side is not None:
            original_size = np.array(image.shape[:2], np.float32)
            short_side_scale = np.float32(self.short_side) / original_size.min()
            long_side_scale = np.float32(padded_size[0]) / original_size.max()
            scale = min(short_side_scale, long_side_scale)
            size = max(round(original_size[0] * scale), 1), max(round(original_size[1] * scale), 1)
        pixels = resize(image, size, self.method)
        if size != padded_size:
            canvas = np.full((*padded_size, 3), self.pad_color, np.float32)
            canvas[: size[0], : size[1]] = pixels
            pixels = canvas
        if self.grayscale:
            pixels = pixels @ _GRAYSCALE_WEIGHTS
        return pixels, np.divide(size, padded_size, dtype=np.float32)


def resize(image: NDArray[np.uint8], size: tuple[int, int], method: str) -> Floats:
    """Resizes an image [h, w, C] to a height and width. `method` is a config's `resize_method`."""
    if method in _ANTIALIASED:
        planes = (Image.fromarray(plane).convert("F") for plane in np.moveaxis(image, 2, 0))
        resized = [plane.resize(size[::-1], _ANTIALIASED[method]) for plane in planes]
        return np.stack(list(map(np.asarray, resized)), axis=2).clip(0, 255)
    height, width, channels = image.shape
    rows, row_weights = _taps(height, size[0], method, 1)
    columns, column_weights = _taps(width, size[1], method, channels)
    flat = image.reshape(height, -1)
    result = np.zeros((size[0], size[1] * channels), np.float32)
    # Only the sampled pixels become floats, so a large image costs no more than a small one.
    for row, row_weight in zip(rows, row_weights, strict=True):
        picked = flat.take(row, axis=0)
        line = picked.take(columns[0], axis=1) * column_weights[0]
        for column, weight in zip(columns[1:], column_weights[1:], strict=True):
            line += picked.take(column, axis=1) * weight
        line *= row_weight[:, np.newaxis]
        result += line
    return result.reshape(*size, channels)


@functools.lru_cache(maxsize=16)
def _taps(old: int, new: int, method: str, channels: int) -> tuple[NDArray[np.intp], Floats]:
    """Returns the source indices and the weights that resize one axis from `old` to `new` pixels.

    Each output value is a weighted sum of K source values, so both arrays are [K, new * channels].
    The indices refer to the axis flattened together with the channels, as in R, G, B, R, G, B.
    """
    step = np.float32(old) / np.float32(new)
    starts = np.arange(new, dtype=np.float32) * step
    first, fraction = np.divmod(starts, 1)
    if method == "NEAREST_NEIGHBOR":
        offsets = np.array([[0]])
        weights = np.ones((1, new))
    elif method == "BILINEAR":
        offsets = np.array([[0], [1]])
        weights = np.stack([1 - fraction, fraction])
    elif method == "BICUBIC":
        offsets = np.arange(-1, 3)[:, np.newaxis]
        rounded_fraction = np.rint(fraction * _CUBIC_STEPS) / _CUBIC_STEPS
        weights = _cubic_kernel(np.abs(offsets - rounded_fraction))
    else:  # AREA: a source pixel's weight is how much of it the output pixel covers.
        offsets = np.arange(int(np.ceil(step)) + 1)[:, np.newaxis]
        covered = np.minimum(offsets + 1, fraction + step) - np.maximum(offsets, fraction)
        weights = covered.clip(0) / step
    indices = (first.astype(np.intp) + offsets).clip(0, old - 1)
    indices = (indices[..., np.newaxis] * channels + np.arange(channels)).reshape(len(offsets), -1)
    return indices, weights.astype(np.float32).repeat(channels, axis=1)


def _cubic_kernel(x: NDArray[Any]) -> NDArray[Any]:
    """Evaluates Keys's bicubic interpolation kernel at distances from 0 to 2."""
    a = _CUBIC_SLOPE
    return np.where(x <= 1, ((a + 2) * x - a - 3) * x**2 + 1, a * (((x - 5) * x + 8) * x - 4))

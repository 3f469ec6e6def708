"""Brings an image to an export's input size, with the same numbers as in training.

Upstream's weights were trained with TensorFlow 1's kernels, which sample from a pixel's corner and
do not blur. Neither Pillow nor OpenCV has those.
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
_GRAY = np.array([[0.2989], [0.5870], [0.1140]], np.float32)
_CUBIC_SLOPE, _CUBIC_STEPS = -0.75, 1024  # TensorFlow looks the weights up in a table.


@dataclass(frozen=True)
class FixedInput:
    """An input of one size, to which images are stretched, or else scaled and padded."""

    height: int
    width: int
    method: str = "BILINEAR"
    grayscale: bool = False
    short_side: int | None = None  # If set, the shape is kept, and the short side is this or less.
    pad_color: Sequence[float] = (0.0, 0.0, 0.0)

    @classmethod
    def from_config(cls, image_resizer: Any) -> "FixedInput | None":
        """Returns None if the size depends on the image."""
        name, options = chosen(image_resizer, "image_resizer")
        if name != "fixed_shape_resizer" and not getattr(options, "pad_to_max_dimension", False):
            return None
        method, grayscale = enum_name(options, "resize_method"), options.convert_to_grayscale
        if name == "fixed_shape_resizer":
            return cls(options.height, options.width, method, grayscale)
        side, color = options.max_dimension, tuple(options.per_channel_pad_value) or cls.pad_color
        return cls(side, side, method, grayscale, options.min_dimension, color)

    def __call__(self, image: NDArray[np.uint8]) -> tuple[Floats, Floats]:
        """Takes RGB [h, w, 3].

        Returns new pixels [H, W, 3 or 1] from 0 to 255, padded at the bottom and right, and the
        shares [2] of H and W that the image fills.
        """
        size = full = self.height, self.width
        if self.short_side is not None:
            own = np.array(image.shape[:2], np.float32)
            scale = min(np.float32(self.short_side) / own.min(), np.float32(full[0]) / own.max())
            size = max(round(own[0] * scale), 1), max(round(own[1] * scale), 1)
        pixels = resize(image, size, self.method)
        if size != full:
            canvas = np.full((*full, 3), self.pad_color, np.float32)
            canvas[: size[0], : size[1]] = pixels
            pixels = canvas
        return pixels @ _GRAY if self.grayscale else pixels, np.divide(size, full, dtype=np.float32)


def resize(image: NDArray[np.uint8], size: tuple[int, int], method: str) -> Floats:
    """Takes [h, w, C], and one of a config's `resize_method`s."""
    if method in _ANTIALIASED:
        planes = (Image.fromarray(plane).convert("F") for plane in np.moveaxis(image, 2, 0))
        resized = [plane.resize(size[::-1], _ANTIALIASED[method]) for plane in planes]
        return np.stack(list(map(np.asarray, resized)), axis=2).clip(0, 255)
    height, width, channels = image.shape
    rows, row_weights = _taps(height, size[0], method, 1)
    columns, column_weights = _taps(width, size[1], method, channels)
    flat, result = image.reshape(height, -1), np.zeros((size[0], size[1] * channels), np.float32)
    # Bytes are picked before any becomes a float, so a large image costs no more than a small one.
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
    """Returns, along one axis, the places [K, new * channels] that are mixed, and their weights."""
    step = np.float32(old) / np.float32(new)
    starts = np.arange(new, dtype=np.float32) * step
    first, rest = np.divmod(starts, 1)
    if method == "NEAREST_NEIGHBOR":
        offsets, weights = np.array([[0]]), np.ones((1, new))
    elif method == "BILINEAR":
        offsets, weights = np.array([[0], [1]]), np.stack([1 - rest, rest])
    elif method == "BICUBIC":
        offsets = np.arange(-1, 3)[:, np.newaxis]
        weights = _cubic(np.abs(offsets - np.rint(rest * _CUBIC_STEPS) / _CUBIC_STEPS))
    else:  # AREA: each pixel counts by how much of it is covered.
        offsets = np.arange(int(np.ceil(step)) + 1)[:, np.newaxis]
        weights = (np.minimum(offsets + 1, rest + step) - np.maximum(offsets, rest)).clip(0) / step
    places = (first.astype(np.intp) + offsets).clip(0, old - 1)
    places = (places[..., np.newaxis] * channels + np.arange(channels)).reshape(len(offsets), -1)
    return places, weights.astype(np.float32).repeat(channels, axis=1)


def _cubic(x: NDArray[Any]) -> NDArray[Any]:
    """Keys's kernel, at distances from 0 to 2."""
    a = _CUBIC_SLOPE
    return np.where(x <= 1, ((a + 2) * x - a - 3) * x**2 + 1, a * (((x - 5) * x + 8) * x - 4))

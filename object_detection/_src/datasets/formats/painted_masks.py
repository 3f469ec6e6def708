"""Decodes the masks that CVAT, LabelMe and Label Studio store for their brushes."""

import base64
import binascii
import re

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.datasets.annotations import Shape
from object_detection._src.datasets.images import BadImageError, decode_painted
from object_detection._src.datasets.masks import CroppedMask, Size

_CHANNELS = 4  # Label Studio packs RGBA, and the last channel is the mask.


def required_size(size: Size | None, place: str) -> Size:
    """Returns the image size that a file declares, without which a mask cannot be placed."""
    if size is None or size[0] * size[1] > limits.IMAGE_PIXELS:
        raise UserError(f"{place} needs its image's true width and height. Export it again.")
    return size


def placed(pixels: NDArray[np.bool_], top: int, left: int, size: Size) -> CroppedMask:
    """Returns the mask of pixels [h, w] that start at `top` and `left`, cut to its own bounds."""
    rows = slice(max(-top, 0), max(size[0] - top, 0))
    columns = slice(max(-left, 0), max(size[1] - left, 0))
    inner = CroppedMask.from_array(pixels[rows, columns])
    if not inner.pixels.size:
        return CroppedMask.empty(size)
    return CroppedMask(inner.pixels, max(top, 0) + inner.top, max(left, 0) + inner.left, size)


def mask_shape(name: str, mask: CroppedMask) -> Shape:
    """Returns the object that a mask shows, in pixels. An empty mask's box has no area."""
    return Shape(name, mask.box, mask.to_rle(), area=mask.area)


def from_cvat_rle(text: str, height: int, width: int, place: str) -> NDArray[np.bool_]:
    """Decodes CVAT's run lengths, which go along the rows of a box and start with background."""
    runs = [int(word) for word in re.split(r"[,\s]+", text) if word]
    if sum(runs) == (height + 1) * (width + 1):  # The sides were counted without the last pixel.
        height, width = height + 1, width + 1
    if min(height, width, *runs) < 0 or not sum(runs) == height * width <= limits.IMAGE_PIXELS:
        raise UserError(
            f"{place}: the run lengths add up to {sum(runs):,}, for a height of {height} and a "
            f"width of {width}. Export the task again."
        )
    return np.repeat(np.arange(len(runs)) % 2 == 1, runs).reshape(height, width)


def from_base64_png(text: str, place: str) -> NDArray[np.bool_]:
    """Decodes LabelMe's `mask`, or Label Studio's `imageDataURL`, to [h, w]."""
    try:
        return decode_painted(base64.b64decode(text.rpartition(",")[2]))
    except (binascii.Error, BadImageError):
        raise UserError(f"{place}: the mask is no whole image. Export it again.") from None


def from_label_studio_rle(packed: list[int], size: Size, place: str) -> CroppedMask:
    """Decodes Label Studio's brush, which holds the whole image's RGBA values, row by row."""
    height, width = size
    try:
        lengths, values = _unpack_runs(bytes(packed), height * width * _CHANNELS)
    except ValueError:
        raise UserError(
            f"{place}: the brush mask is damaged, or is not {width}x{height}. Export it again."
        ) from None
    pixel_counts = np.diff(np.cumsum(lengths) // _CHANNELS, prepend=0)
    opacities = values[pixel_counts > 0]
    pixel_counts = pixel_counts[pixel_counts > 0]
    is_painted = opacities > opacities.max() // 2  # A stroke's edges fade out.
    if not is_painted.any():
        return CroppedMask.empty(size)
    first, last = np.flatnonzero(is_painted)[[0, -1]]
    top, offset = divmod(int(pixel_counts[:first].sum()), width)
    stretch = np.repeat(is_painted[first : last + 1], pixel_counts[first : last + 1])
    band = np.pad(stretch, (offset, -(offset + len(stretch)) % width))
    return placed(band.reshape(-1, width), top, 0, size)


def _unpack_runs(packed: bytes, total: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Returns the length and the value of each run, or raises `ValueError`.

    The bits start with the count of values, a value's width, and four widths for lengths. Each
    block is then a flag, a choice among those widths, a length, and one repeated value or, without
    the flag, that many values.
    """
    bits = f"{int.from_bytes(packed, 'big'):0{8 * len(packed)}b}"
    position = 0

    def take(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    if take(32) != total:
        raise ValueError
    value_width = take(5) + 1
    length_widths = [take(4) + 1 for _ in range(4)]
    lengths: list[int] = []
    values: list[int] = []
    remaining = total
    while remaining > 0:
        is_repeated = take(1)
        length = min(take(length_widths[take(2)]) + 1, remaining)
        remaining -= length
        if is_repeated:
            lengths.append(length)
            values.append(take(value_width))
        else:
            lengths += [1] * length
            values += [take(value_width) for _ in range(length)]
    return np.array(lengths), np.array(values)

"""Decodes the brush masks that CVAT, LabelMe and Label Studio store in their annotation files."""

import base64
import binascii
import re

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.data.formats.annotations import Shape
from object_detection._src.data.images.codec import BadImageError, decode_painted
from object_detection._src.structures.masks import CroppedMask, Size

_CHANNELS = 4  # Label Studio packs RGBA, and the last channel is the mask.


def required_size(size: Size | None, place: str) -> Size:
    """Validates and returns `size`, the image (height, width) given in an annotation file.

    The size is needed to position a mask in its image.

    Raises:
        UserError: The size is missing, or exceeds the limit on pixels per image.
    """
    if size is None or size[0] * size[1] > limits.IMAGE_PIXELS:
        raise UserError(
            f"{place}: the image's width and height are missing or too large, so masks cannot be "
            "decoded. Export the annotations again."
        )
    return size


def placed(pixels: NDArray[np.bool_], top: int, left: int, size: Size) -> CroppedMask:
    """Positions a mask patch in an image, and returns the result as a `CroppedMask`.

    Pixels outside the image are dropped, and the mask is cropped to its bounding box.

    Args:
        pixels: The patch, bool [h, w].
        top: The image row of the patch's first row. May be negative.
        left: The image column of the patch's first column. May be negative.
        size: The image's height and width.
    """
    rows = slice(max(-top, 0), max(size[0] - top, 0))
    columns = slice(max(-left, 0), max(size[1] - left, 0))
    inner = CroppedMask.from_array(pixels[rows, columns])
    if not inner.pixels.size:
        return CroppedMask.empty(size)
    return CroppedMask(inner.pixels, max(top, 0) + inner.top, max(left, 0) + inner.left, size)


def mask_shape(name: str, mask: CroppedMask) -> Shape:
    """Converts a mask to an annotated object of class `name`, with an RLE mask and a pixel box.

    An empty mask gives a box of zero area.
    """
    return Shape(name, mask.box, mask.to_rle(), area=mask.area)


def from_cvat_rle(text: str, height: int, width: int, place: str) -> NDArray[np.bool_]:
    """Decodes CVAT's RLE string to a bool mask [height, width] of the object's bounding box.

    The runs are in row-major order and start with background. In some files, the stated height and
    width are each one pixel too small. The runs reveal this, and the result is then [height + 1,
    width + 1].
    """
    runs = [int(word) for word in re.split(r"[,\s]+", text) if word]
    if sum(runs) == (height + 1) * (width + 1):  # The sides were counted without the last pixel.
        height += 1
        width += 1
    num_pixels = height * width
    if min(height, width, *runs) < 0 or sum(runs) != num_pixels or num_pixels > limits.IMAGE_PIXELS:
        raise UserError(
            f"{place}: the mask's run lengths add up to {sum(runs):,}, which is invalid for a "
            f"height of {height} and a width of {width}. Export the task again."
        )
    is_foreground = np.arange(len(runs)) % 2 == 1
    return np.repeat(is_foreground, runs).reshape(height, width)


def from_base64_png(text: str, place: str) -> NDArray[np.bool_]:
    """Decodes a base64 PNG (LabelMe's `mask`, Label Studio's `imageDataURL`) to bool [h, w]."""
    try:
        return decode_painted(base64.b64decode(text.rpartition(",")[2]))
    except (binascii.Error, BadImageError):
        raise UserError(
            f"{place}: the mask image cannot be decoded. Export the annotations again."
        ) from None


def from_label_studio_rle(packed: list[int], size: Size, place: str) -> CroppedMask:
    """Decodes Label Studio's brush RLE to a mask.

    Args:
        packed: The bytes of the region's `rle`, which encode the whole image's RGBA values in
            row-major order. The alpha channel is the mask.
        size: The image's height and width.
        place: The region's location in the file, for error messages.
    """
    height, width = size
    try:
        lengths, values = _unpack_runs(bytes(packed), height * width * _CHANNELS)
    except ValueError:
        raise UserError(
            f"{place}: the brush mask is damaged, or does not have the image's size, "
            f"{width}x{height}. Export the annotations again."
        ) from None
    pixel_counts = np.diff(np.cumsum(lengths) // _CHANNELS, prepend=0)
    opacities = values[pixel_counts > 0]
    pixel_counts = pixel_counts[pixel_counts > 0]
    is_painted = opacities > opacities.max() // 2  # A stroke's edges fade out.
    if not is_painted.any():
        return CroppedMask.empty(size)
    # Expand only the image rows between the first and the last painted run, to save memory.
    first, last = np.flatnonzero(is_painted)[[0, -1]]
    top, offset = divmod(int(pixel_counts[:first].sum()), width)
    stretch = np.repeat(is_painted[first : last + 1], pixel_counts[first : last + 1])
    band = np.pad(stretch, (offset, -(offset + len(stretch)) % width))
    return placed(band.reshape(-1, width), top, 0, size)


def _unpack_runs(packed: bytes, total: int) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Decodes Label Studio's bit-packed RLE, and returns the run lengths and the run values.

    The header holds the number of values (32 bits), the bit width of a value (5 bits), and four bit
    widths for run lengths (4 bits each). Each block then holds a repeat flag (1 bit), an index into
    the four widths (2 bits), and a length. If the flag is set, one value follows and is repeated
    that many times. Otherwise that many separate values follow. Each stored width and length is one
    less than its real value.

    Raises:
        ValueError: The data ends early, or its header does not declare `total` values.
    """
    bits = f"{int.from_bytes(packed, 'big'):0{8 * len(packed)}b}"
    position = 0

    def read_bits(count: int) -> int:
        nonlocal position
        position += count
        return int(bits[position - count : position], 2)

    if read_bits(32) != total:
        raise ValueError
    value_width = read_bits(5) + 1
    length_widths = [read_bits(4) + 1 for _ in range(4)]
    lengths: list[int] = []
    values: list[int] = []
    remaining = total
    while remaining > 0:
        is_repeated = read_bits(1)
        length_width = length_widths[read_bits(2)]
        length = min(read_bits(length_width) + 1, remaining)
        remaining -= length
        if is_repeated:
            lengths.append(length)
            values.append(read_bits(value_width))
        else:
            lengths += [1] * length
            values += [read_bits(value_width) for _ in range(length)]
    return np.array(lengths), np.array(values)

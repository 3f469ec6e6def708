"""Converts an object's segmentation (polygons, a COCO RLE or a PNG) to a mask."""

from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.data.formats.annotations import Outline
from object_detection._src.data.images.mask_png import from_png
from object_detection._src.structures.masks import CroppedMask, Size


def compressed(rle: dict[str, Any], place: str) -> dict[str, Any]:
    """Validates a COCO RLE, compressed or not, and returns it in compressed form.

    The check is needed because the C code of pycocotools does not validate run lengths.

    Raises:
        UserError: The run lengths do not add up to the mask's height times its width. The message
            starts with `place`, the mask's location in the annotation file.
    """
    height, width = map(int, rle["size"])
    counts = rle["counts"]
    if isinstance(counts, str):
        runs = _decode_runs(counts)
    else:
        runs = [int(count) for count in counts]
    num_pixels = height * width
    if min(height, width, *runs) < 0 or sum(runs) != num_pixels or num_pixels > limits.IMAGE_PIXELS:
        raise UserError(
            f"{place}: the mask's run lengths add up to {sum(runs):,}, which is invalid for a "
            f"height of {height} and a width of {width}. Export the mask again."
        )
    return dict(coco_mask.frPyObjects({"size": [height, width], "counts": runs}, height, width))


def to_mask(outline: Outline, size: Size, unit: tuple[float, float]) -> CroppedMask:
    """Converts an object's polygons, COCO RLE or PNG to a binary mask.

    `size` and `unit` apply only to polygons, because an RLE or a PNG states its own image size.

    Args:
        outline: The object's segmentation.
        size: The height and width, in pixels, of the image in which the polygons are rasterized.
        unit: The image's height and width in the polygons' coordinates. This is (1, 1) for
            normalized coordinates, and the size in pixels for pixel coordinates.
    """
    if isinstance(outline, bytes):
        return from_png(outline)
    if isinstance(outline, dict):
        return _rle_to_mask(outline)
    # Vertices are clipped because the rasterizer visits every pixel of an edge, however long.
    fractions = (np.clip(np.reshape(points, (-1, 2)) / unit[::-1], -1, 2) for points in outline)
    polygons = [(points * size[::-1]).ravel().tolist() for points in fractions]
    return _rle_to_mask(coco_mask.merge(coco_mask.frPyObjects(polygons, *size)))


def _rle_to_mask(rle: dict[str, Any]) -> CroppedMask:
    height, width = map(int, rle["size"])
    counts = rle["counts"]
    text = counts.decode() if isinstance(counts, bytes) else counts
    return CroppedMask.from_runs(_decode_runs(text), (height, width))


def _decode_runs(text: str) -> list[int]:
    """Decodes COCO's compressed RLE string into run lengths.

    The string holds signed integers, with five bits in each character. The first three integers are
    run lengths. Each later integer `i` is the difference `runs[i] - runs[i - 2]`.
    """
    runs: list[int] = []
    value = bits = 0
    for character in text:
        group = ord(character) - ord("0")
        value |= (group & 31) << bits
        bits += 5
        if group & 32:  # The continuation bit.
            continue
        if group & 16:  # The sign bit.
            value -= 1 << bits
        if len(runs) > 2:
            value += runs[-2]
        runs.append(value)
        value = bits = 0
    return runs

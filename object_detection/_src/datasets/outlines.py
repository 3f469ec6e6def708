"""Turns an object's outline, in any of its forms, into a mask."""

from typing import Any

import numpy as np
from pycocotools import mask as coco_mask

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.datasets.annotations import Outline
from object_detection._src.datasets.mask_png import from_png
from object_detection._src.datasets.masks import CroppedMask, Size


def compressed(rle: dict[str, Any], place: str) -> dict[str, Any]:
    """Returns COCO's run lengths in their short form. Its C code trusts them, so we check."""
    (height, width), counts = map(int, rle["size"]), rle["counts"]
    runs = _runs(counts) if isinstance(counts, str) else [int(count) for count in counts]
    if min(height, width, *runs) < 0 or not sum(runs) == height * width <= limits.IMAGE_PIXELS:
        raise UserError(
            f"{place}: the run lengths add up to {sum(runs):,}, for a size of {height} by {width}. "
            "Export the mask again."
        )
    return dict(coco_mask.frPyObjects({"size": [height, width], "counts": runs}, height, width))


def to_mask(outline: Outline, size: Size, unit: tuple[float, float]) -> CroppedMask:
    """Returns an outline's mask. Run lengths and PNGs keep the image size that they state.

    Polygons are drawn in an image of `size`. Their y and x are divided by `unit` to get fractions.
    """
    if isinstance(outline, bytes):
        return from_png(outline)
    if isinstance(outline, dict):
        return _decoded(outline)
    # Far outside the image, the rasterizer would walk every pixel of the way.
    fractions = (np.clip(np.reshape(points, (-1, 2)) / unit[::-1], -1, 2) for points in outline)
    polygons = [(points * size[::-1]).ravel().tolist() for points in fractions]
    return _decoded(coco_mask.merge(coco_mask.frPyObjects(polygons, *size)))


def _decoded(rle: dict[str, Any]) -> CroppedMask:
    height, width = map(int, rle["size"])
    counts = rle["counts"]
    text = counts.decode() if isinstance(counts, bytes) else counts
    return CroppedMask.from_runs(_runs(text), (height, width))


def _runs(text: str) -> list[int]:
    """Decodes COCO's compressed RLE string into run lengths.

    A number is signed, and written in groups of five bits. From the fourth run on, it is the
    difference from the run two places earlier.
    """
    runs: list[int] = []
    value = bits = 0
    for character in text:
        group = ord(character) - ord("0")
        value, bits = value | (group & 31) << bits, bits + 5
        if not group & 32:
            value -= (1 << bits) * bool(group & 16)
            runs.append(value + (runs[-2] if len(runs) > 2 else 0))
            value = bits = 0
    return runs

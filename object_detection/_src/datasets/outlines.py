"""Turns an object's outline, in any of its forms, into a mask."""

from typing import Any

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.datasets.annotations import Outline
from object_detection._src.datasets.images import decode_mask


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


def to_mask(outline: Outline, size: tuple[int, int], unit: tuple[float, float]) -> NDArray[Any]:
    """Returns [H, W] of 0 and 1. A polygon's y and x are divided by `unit` to get fractions."""
    if isinstance(outline, bytes):
        return decode_mask(outline)
    if isinstance(outline, dict):
        return coco_mask.decode(outline)
    # Far outside the image, the rasterizer would walk every pixel of the way.
    fractions = (np.clip(np.reshape(points, (-1, 2)) / unit[::-1], -1, 2) for points in outline)
    polygons = [(points * size[::-1]).ravel().tolist() for points in fractions]
    return coco_mask.decode(coco_mask.merge(coco_mask.frPyObjects(polygons, *size)))


def _runs(text: str) -> list[int]:
    """Each is signed, in groups of five bits, and from the fourth on adds to the last but one."""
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

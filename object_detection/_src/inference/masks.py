"""Turns a model's masks, which are grids of probabilities over each box, into pixels."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.datasets.masks import CroppedMask, CroppedMasks, Size


def paste(probabilities: NDArray[Any], box: NDArray[Any], size: Size) -> CroppedMask:
    """Stretches a grid [h, w] over its box, in an image of some height and width.

    The box is ymin, xmin, ymax, xmax, as fractions of the image.
    """
    top, down = _interpolation(box[0], box[2], size[0], probabilities.shape[0])
    left, across = _interpolation(box[1], box[3], size[1], probabilities.shape[1])
    if not (len(down) and len(across)):
        return CroppedMask.empty(size)
    return CroppedMask(down @ probabilities @ across.T > 0.5, top, left, size)


def paste_all(probabilities: NDArray[Any], boxes: NDArray[Any], size: Size) -> CroppedMasks:
    """Applies `paste` to grids [N, h, w] and their boxes [N, 4]."""
    pairs = zip(probabilities, boxes, strict=True)
    return CroppedMasks((paste(grid, box, size) for grid, box in pairs), size)


def _interpolation(
    start: float, stop: float, image_side: int, grid_side: int
) -> tuple[int, NDArray[np.float32]]:
    """Returns a box's first pixel along one axis, and each pixel's weights [pixels, grid_side]."""
    low = start * (image_side - 1)
    high = stop * (image_side - 1)
    first = int(max(np.ceil(low), 0))
    pixels = np.arange(first, min(np.floor(high) + 1, image_side), dtype=int)
    places = (pixels - low) / max(high - low, 1e-6) * (grid_side - 1)
    distances = np.abs(places[:, np.newaxis] - np.arange(grid_side))
    return first, np.maximum(1 - distances, 0).astype(np.float32)

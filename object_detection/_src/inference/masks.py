"""Pastes a model's masks, which are grids of probabilities over each box, into the image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.structures.masks import CroppedMask, CroppedMasks, Size


def paste(probabilities: NDArray[Any], box: NDArray[Any], size: Size) -> CroppedMask:
    """Resizes a mask bilinearly to its box, and thresholds the result at 0.5.

    Args:
        probabilities: [h, w]: the mask as a grid over the box.
        box: ymin, xmin, ymax, xmax, as fractions of the image.
        size: The image's height and width, in pixels.
    """
    top, row_weights = _interpolation(box[0], box[2], size[0], probabilities.shape[0])
    left, column_weights = _interpolation(box[1], box[3], size[1], probabilities.shape[1])
    if not (len(row_weights) and len(column_weights)):
        return CroppedMask.empty(size)
    resized = row_weights @ probabilities @ column_weights.T
    return CroppedMask(resized > 0.5, top, left, size)


def paste_all(probabilities: NDArray[Any], boxes: NDArray[Any], size: Size) -> CroppedMasks:
    """Resizes mask probabilities [N, h, w] to their boxes [N, 4], and thresholds them at 0.5.

    Boxes are ymin, xmin, ymax, xmax, as fractions of the image. `size` is the image's height and
    width.
    """
    pairs = zip(probabilities, boxes, strict=True)
    return CroppedMasks((paste(grid, box, size) for grid, box in pairs), size)


def _interpolation(
    start: float, stop: float, image_side: int, grid_side: int
) -> tuple[int, NDArray[np.float32]]:
    """Computes the weights that interpolate a mask grid linearly over a box, along one axis.

    Args:
        start: The box's top or left edge, as a fraction of the image.
        stop: The box's bottom or right edge, as a fraction of the image.
        image_side: The image's length along the axis, in pixels.
        grid_side: The grid's length along the axis.

    Returns:
        The index of the box's first pixel, and the weights [pixels in the box, grid_side].
    """
    low = start * (image_side - 1)
    high = stop * (image_side - 1)
    first = int(max(np.ceil(low), 0))
    pixels = np.arange(first, min(np.floor(high) + 1, image_side), dtype=int)
    grid_positions = (pixels - low) / max(high - low, 1e-6) * (grid_side - 1)
    distances = np.abs(grid_positions[:, np.newaxis] - np.arange(grid_side))
    return first, np.maximum(1 - distances, 0).astype(np.float32)

"""Computes areas and overlaps of boxes in NumPy. `ops/boxes.py` is the tensor version.

Boxes are ymin, xmin, ymax, xmax, in any unit that all arguments share.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

_MIN_AREA = 1e-12  # The least divisor, so that boxes without an area have an overlap of 0.


def area(boxes: NDArray[Any]) -> NDArray[Any]:
    """Returns the areas [...] of boxes [..., 4]. An inverted box has an area of 0."""
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def intersection(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Returns the intersection area [M, N] of each pair from boxes [M, 4] and [N, 4]."""
    return elementwise_intersection(first[:, np.newaxis], second)


def iou(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Returns the intersection over union [M, N] of each pair from boxes [M, 4] and [N, 4]."""
    return elementwise_iou(first[:, np.newaxis], second)


def ioa_of_first(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Returns the intersection over area [M, N] of each pair from boxes [M, 4] and [N, 4].

    This is the pair's intersection area divided by the area of the box from `first`. Upstream's
    `ioa`, like the one in `ops/boxes.py`, divides by the area of the box from `second`.
    """
    return intersection(first, second) / np.maximum(area(first), _MIN_AREA)[:, np.newaxis]


def elementwise_intersection(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Returns the intersection areas [...] of two arrays of boxes [..., 4], which broadcast."""
    lows = np.maximum(first[..., :2], second[..., :2])
    highs = np.minimum(first[..., 2:], second[..., 2:])
    return (highs - lows).clip(0).prod(axis=-1)


def elementwise_iou(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Returns the IoUs [...] of two arrays of boxes [..., 4], which broadcast."""
    intersections = elementwise_intersection(first, second)
    unions = area(first) + area(second) - intersections
    return intersections / np.maximum(unions, _MIN_AREA)

"""Overlaps of boxes [N, 4] and [M, 4] in NumPy: ymin, xmin, ymax, xmax, in any one unit."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def area(boxes: Array) -> Array:
    """Returns [N]."""
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def intersection(boxes1: Array, boxes2: Array) -> Array:
    """Returns [N, M]: the area that each pair shares."""
    first = boxes1[:, np.newaxis]
    sides = np.minimum(first[..., 2:], boxes2[:, 2:]) - np.maximum(first[..., :2], boxes2[:, :2])
    return sides.astype(np.float64).clip(0).prod(axis=-1)


def iou(boxes1: Array, boxes2: Array) -> Array:
    """Returns [N, M]: the shared area over that of the union."""
    shared = intersection(boxes1, boxes2)
    return shared / (area(boxes1)[:, np.newaxis] + area(boxes2) - shared)


def ioa(boxes1: Array, boxes2: Array) -> Array:
    """Returns [N, M]: the shared area over that of the second box."""
    return intersection(boxes1, boxes2) / area(boxes2)

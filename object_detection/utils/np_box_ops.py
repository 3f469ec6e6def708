"""Computes areas and pairwise overlaps of boxes in NumPy.

Boxes are arrays [N, 4] and [M, 4] of ymin, xmin, ymax, xmax, in any unit that both arrays share.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]


def area(boxes: Array) -> Array:
    """Returns the area of each box, as [N]."""
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def intersection(boxes1: Array, boxes2: Array) -> Array:
    """Returns the intersection area of each pair of boxes, as [N, M]."""
    first = boxes1[:, np.newaxis]
    sides = np.minimum(first[..., 2:], boxes2[:, 2:]) - np.maximum(first[..., :2], boxes2[:, :2])
    return sides.astype(np.float64).clip(0).prod(axis=-1)


def iou(boxes1: Array, boxes2: Array) -> Array:
    """Returns the intersection over union (IoU) of each pair of boxes, as [N, M]."""
    shared = intersection(boxes1, boxes2)
    return shared / (area(boxes1)[:, np.newaxis] + area(boxes2) - shared)


def ioa(boxes1: Array, boxes2: Array) -> Array:
    """Returns [N, M]: each pair's intersection area divided by the area of the `boxes2` box."""
    return intersection(boxes1, boxes2) / area(boxes2)

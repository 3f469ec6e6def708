"""Computes areas and pairwise overlaps of boxes in NumPy.

Boxes are arrays [N, 4] and [M, 4] of ymin, xmin, ymax, xmax, in any unit that both arrays share.
Degenerate boxes give the same results as in upstream. The area of a box with ymax < ymin or
xmax < xmin is not clipped to 0, and can be negative. An IoU or IoA that divides 0 by 0 is NaN.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.structures import boxes as box_ops

Array = NDArray[Any]


def area(boxes: Array) -> Array:
    """Returns the area of each box, as [N]."""
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)


def intersection(boxes1: Array, boxes2: Array) -> Array:
    """Returns the intersection area of each pair of boxes, as [N, M]."""
    return box_ops.intersection(boxes1.astype(np.float64), boxes2.astype(np.float64))


def iou(boxes1: Array, boxes2: Array) -> Array:
    """Returns the intersection over union (IoU) of each pair of boxes, as [N, M]."""
    shared = intersection(boxes1, boxes2)
    return shared / (area(boxes1)[:, np.newaxis] + area(boxes2) - shared)


def ioa(boxes1: Array, boxes2: Array) -> Array:
    """Returns [N, M]: each pair's intersection area divided by the area of the `boxes2` box."""
    return intersection(boxes1, boxes2) / area(boxes2)

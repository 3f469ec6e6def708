"""Greedy non-maximum suppression (NMS) in NumPy, for the boxes or masks of one class."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError


def greedy_nms(
    count: int,
    ious: Callable[[int, NDArray[Any]], NDArray[Any]],
    iou_threshold: float,
    max_output_size: int,
) -> NDArray[Any]:
    """Returns the indices of the objects that NMS keeps.

    Args:
        count: The number of objects, which are sorted by descending score.
        ious: Returns the IoUs [K] of the object at one index with the objects at K other indices.
        iou_threshold: An object is suppressed if its IoU with a kept object exceeds this.
        max_output_size: The maximum number of objects to keep.
    """
    if not 0 <= iou_threshold <= 1:
        raise UserError(f"The IoU threshold of NMS must be from 0 to 1, not {iou_threshold}.")
    if max_output_size < 0:
        raise UserError(f"The output size of NMS must be 0 or more, not {max_output_size}.")
    remaining = np.arange(count)
    if iou_threshold == 1:
        return remaining[:max_output_size]
    kept: list[int] = []
    while len(remaining) and len(kept) < max_output_size:
        kept.append(remaining[0])
        is_suppressed = ious(remaining[0], remaining[1:]) > iou_threshold
        remaining = remaining[1:][~is_suppressed]
    return np.array(kept, int)

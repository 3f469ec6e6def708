"""Greedy non-maximum suppression (NMS) in NumPy. `ops/nms.py` is the tensor version."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError

# Returns the IoUs [K] of the object at one index with the objects at K other indices.
Overlap = Callable[[int, NDArray[np.intp]], NDArray[Any]]


def non_max_suppression(
    classes: NDArray[Any],
    ious: Overlap,
    *,
    iou_threshold: float,
    max_per_class: int,
    max_total: int | None = None,
) -> NDArray[np.intp]:
    """Runs per-class NMS, and returns the indices of the kept objects in ascending order.

    Args:
        classes: [N]: the class of each object. The objects are sorted by descending score.
        ious: Measures the overlap of objects, by their boxes or their masks.
        iou_threshold: An object is suppressed if its IoU with a kept object exceeds this.
        max_per_class: The maximum number of objects to keep in each class.
        max_total: The maximum number of objects to keep in all, or None for no limit.
    """
    if not 0 <= iou_threshold <= 1:
        raise UserError(f"The IoU threshold of NMS must be from 0 to 1, not {iou_threshold}.")
    if max_per_class < 0:
        raise UserError(f"The output size of NMS must be 0 or more, not {max_per_class}.")
    by_class = np.argsort(classes, kind="stable")
    class_starts = np.flatnonzero(np.diff(classes[by_class])) + 1
    survivors = [
        itertools.islice(_survivors(candidates, ious, iou_threshold), max_per_class)
        for candidates in np.split(by_class, class_starts)
    ]
    # The merge is lazy, so no IoU is computed for objects beyond `max_total`.
    return np.fromiter(itertools.islice(heapq.merge(*survivors), max_total), np.intp)


def _survivors(candidates: NDArray[np.intp], ious: Overlap, iou_threshold: float) -> Iterator[int]:
    """Yields the indices in `candidates` that no earlier yielded index suppresses."""
    while len(candidates):
        best = int(candidates[0])
        yield best
        candidates = candidates[1:]
        if iou_threshold < 1:  # Rounding can put the IoU of equal boxes just above 1.
            is_suppressed = ious(best, candidates) > iou_threshold
            candidates = candidates[~is_suppressed]

"""Greedy non-maximum suppression (NMS) in NumPy. `ops/nms.py` is the tensor version."""

import heapq
import itertools
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.structures.boxes import elementwise_iou

_PAIRS_AT_ONCE = 2**18  # Bounds the memory for comparing boxes.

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
        classes: [N]: the class of each object. The objects must be sorted by descending score.
        ious: A function. `ious(index, others)` returns the box or mask IoUs of the object at
            `index` with the objects at the indices `others`.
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
    """Runs greedy NMS, and yields the indices of the objects that are kept.

    `candidates` are the indices of the objects to consider, sorted by descending score.
    """
    while len(candidates):
        best = int(candidates[0])
        yield best
        candidates = candidates[1:]
        if iou_threshold < 1:  # Rounding can put the IoU of equal boxes just above 1.
            is_suppressed = ious(best, candidates) > iou_threshold
            candidates = candidates[~is_suppressed]


def without_duplicates(
    boxes: NDArray[Any], classes: NDArray[Any], *, same_class_iou: float, other_class_iou: float
) -> NDArray[np.bool_]:
    """Runs NMS over all classes at once, and returns [N], true for the boxes to keep.

    Only boxes that lie near each other are compared, so this suits an image with thousands of
    detections, of which most are kept.

    Args:
        boxes: [N, 4]: ymin, xmin, ymax, xmax, sorted by descending score.
        classes: [N]: the class of each box.
        same_class_iou: A box is suppressed if its IoU with a kept box of its class exceeds this.
        other_class_iou: The IoU threshold for suppression by a kept box of another class.
    """
    is_kept = np.ones(len(boxes), bool)
    if len(boxes) < 2 or min(same_class_iou, other_class_iou) >= 1:
        return is_kept
    duplicates = []
    for pairs in _nearby_pairs(boxes):
        first, second = pairs.T
        ious = elementwise_iou(boxes[first], boxes[second]).clip(max=1)
        thresholds = np.where(classes[first] == classes[second], same_class_iou, other_class_iou)
        duplicates.append(pairs[ious > thresholds])
    better, worse = np.sort(np.concatenate(duplicates), axis=1).T
    # Boxes are visited by descending score, so that a suppressed box suppresses no others.
    order = np.argsort(better)
    suppressors, starts = np.unique(better[order], return_index=True)
    for index, suppressed in zip(suppressors, np.split(worse[order], starts)[1:], strict=True):
        if is_kept[index]:
            is_kept[suppressed] = False
    return is_kept


def _nearby_pairs(boxes: NDArray[Any]) -> Iterator[NDArray[np.intp]]:
    """Yields the index pairs of the boxes that may intersect, in arrays [P, 2] of limited size.

    Two boxes are paired if their ranges overlap along one axis. That axis is y or x, whichever
    gives fewer pairs. Each pair is yielded once.
    """
    sweeps = [_sweep(boxes[:, axis], boxes[:, axis + 2]) for axis in range(2)]
    order, counts = min(sweeps, key=lambda sweep: sweep[1].sum())
    chunk_starts = np.flatnonzero(np.diff(np.cumsum(counts) // _PAIRS_AT_ONCE)) + 1
    for chunk in np.split(np.arange(len(boxes)), chunk_starts):
        positions = np.repeat(chunk, counts[chunk])
        offsets = np.arange(len(positions)) - np.searchsorted(positions, positions)
        yield np.stack([order[positions], order[positions + 1 + offsets]], axis=1)


def _sweep(starts: NDArray[Any], ends: NDArray[Any]) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
    """Sorts intervals by their start, and counts how many later intervals overlap each interval.

    Returns:
        The indices [N] that sort the intervals, and the counts [N] in the sorted order. An
        interval's count is the number of later intervals that start before it ends.
    """
    order = np.argsort(starts)
    stops = np.searchsorted(starts[order], ends[order])
    return order, np.maximum(stops - np.arange(len(order)) - 1, 0)

"""Finds the pairs of boxes with an IoU of at least 0.5, without comparing all pairs."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.structures.boxes import elementwise_iou

MIN_IOU = 0.5
_PAIRS_AT_ONCE = 2**18


class Overlaps(NamedTuple):
    """The pairs of overlapping boxes from two sets of boxes, as three parallel arrays.

    For each pair, `first` is a box's index in the first set, `second` is a box's index in the
    second set, and `iou` is their IoU. The pairs are sorted by `first`, and then by `second`.
    """

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    iou: NDArray[np.floating[Any]]


def overlapping(first: NDArray[Any], second: NDArray[Any]) -> Overlaps:
    """Returns the pairs from boxes [M, 4] and [N, 4] whose IoU is at least `MIN_IOU`.

    Boxes are ymin, xmin, ymax, xmax.
    """
    # Search along the axis that leaves fewer candidate pairs.
    candidates_by_axis = [_candidates(first, second, axis) for axis in range(2)]
    order, starts, counts = min(candidates_by_axis, key=lambda candidates: candidates[2].sum())
    # The candidates are compared in chunks, which bounds the memory.
    chunk_numbers = np.cumsum(counts) // _PAIRS_AT_ONCE
    chunk_starts = np.flatnonzero(np.diff(chunk_numbers)) + 1
    parts = []
    for chunk in np.split(np.arange(len(first)), chunk_starts):
        rows = np.repeat(chunk, counts[chunk])
        offsets = np.arange(len(rows)) - np.searchsorted(rows, rows)
        columns = order[starts[rows] + offsets]
        ious = elementwise_iou(first[rows], second[columns])
        parts.append([values[ious >= MIN_IOU] for values in (rows, columns, ious)])
    rows, columns, ious = map(np.concatenate, zip(*parts, strict=True))
    by_pair = np.lexsort((columns, rows))
    return Overlaps(rows[by_pair], columns[by_pair], ious[by_pair])


def _candidates(first: NDArray[Any], second: NDArray[Any], axis: int) -> tuple[NDArray[Any], ...]:
    """For each box in `first`, finds the boxes in `second` that could have an IoU of 0.5 with it.

    A candidate is a box in `second` whose centre lies within the `first` box along `axis` (0 for y,
    1 for x).

    Two boxes with an IoU of at least 0.5 contain each other's centres, so no such pair is lost.

    Returns:
        Three arrays: `order` [N], `starts` [M] and `counts` [M]. `order` has the indices that sort
        `second` by centre. The candidates for `first[i]` are the `counts[i]` entries of `order`
        from position `starts[i]` on.
    """
    centers = (second[:, axis] + second[:, axis + 2]) / 2
    order = np.argsort(centers)
    low = first[:, axis]
    high = first[:, axis + 2]
    margin = (high - low) / 100  # A centre on the very edge must not be lost to rounding.
    starts = np.searchsorted(centers[order], low - margin, side="left")
    stops = np.searchsorted(centers[order], high + margin, side="right")
    return order, starts, np.maximum(stops - starts, 0)

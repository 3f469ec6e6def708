"""Finds the pairs of boxes that overlap by half, without comparing every box with every other."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

MIN_IOU = 0.5
_PAIRS_AT_ONCE = 2**18


class Overlaps(NamedTuple):
    """One entry for each pair, ordered by the first box and then by the second."""

    first: NDArray[np.intp]
    second: NDArray[np.intp]
    iou: NDArray[np.floating[Any]]


def overlapping(first: NDArray[Any], second: NDArray[Any]) -> Overlaps:
    """Takes boxes [M, 4] and [N, 4]. Returns the pairs whose IoU is at least `MIN_IOU`."""
    order, starts, counts = min(
        (_candidates(first, second, axis) for axis in range(2)), key=lambda found: found[2].sum()
    )
    chunk = np.cumsum(counts) // _PAIRS_AT_ONCE
    parts = []
    for own in np.split(np.arange(len(first)), np.flatnonzero(np.diff(chunk)) + 1):
        rows = np.repeat(own, counts[own])
        within = np.arange(len(rows)) - np.searchsorted(rows, rows)
        columns = order[starts[rows] + within]
        ious = _iou(first[rows], second[columns])
        parts.append([values[ious >= MIN_IOU] for values in (rows, columns, ious)])
    rows, columns, ious = map(np.concatenate, zip(*parts, strict=True))
    by_pair = np.lexsort((columns, rows))
    return Overlaps(rows[by_pair], columns[by_pair], ious[by_pair])


def _candidates(first: NDArray[Any], second: NDArray[Any], axis: int) -> tuple[NDArray[Any], ...]:
    """Returns `second`'s order along an axis, and each first box's start and count in that order.

    Boxes that overlap by half hold each other's centres.
    """
    centers = (second[:, axis] + second[:, axis + 2]) / 2
    order = np.argsort(centers)
    low, high = first[:, axis], first[:, axis + 2]
    margin = (high - low) / 100  # A centre on the very edge must not be lost to rounding.
    starts = np.searchsorted(centers[order], low - margin, side="left")
    stops = np.searchsorted(centers[order], high + margin, side="right")
    return order, starts, np.maximum(stops - starts, 0)


def _iou(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Compares two arrays [K, 4] row by row."""
    sides = np.minimum(first[:, 2:], second[:, 2:]) - np.maximum(first[:, :2], second[:, :2])
    shared = np.clip(sides, 0, None).prod(axis=1)
    areas = [(boxes[:, 2:] - boxes[:, :2]).prod(axis=1) for boxes in (first, second)]
    return shared / np.maximum(areas[0] + areas[1] - shared, 1e-12)

"""Overlaps and non-maximum suppression in NumPy. Boxes are ymin, xmin, ymax, xmax."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.config.card import Suppression
from object_detection._src.inference.runner import ImageDetections


def area(boxes: NDArray[Any]) -> NDArray[Any]:
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def intersection(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Takes boxes [M, 4] and [N, 4]. Returns the areas [M, N] that each pair shares."""
    first = first[:, np.newaxis]
    sides = np.minimum(first[..., 2:], second[:, 2:]) - np.maximum(first[..., :2], second[:, :2])
    return sides.clip(0).prod(axis=-1)


def iou(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Takes boxes [M, 4] and [N, 4]. Returns [M, N]."""
    shared = intersection(first, second)
    return shared / np.maximum(area(first)[:, np.newaxis] + area(second) - shared, 1e-12)


def suppress(boxes: NDArray[Any], scores: NDArray[Any], limits: Suppression) -> ImageDetections:
    """Takes boxes [A, 4] and scores [A, C]. A box suppresses only those of its own class."""
    rows, classes = np.nonzero(scores > limits.score_threshold)
    found = ImageDetections(boxes[rows], scores[rows, classes], classes)
    found = found.select(np.argsort(-found.scores, kind="stable"))
    # Its place in `found`, for each candidate that is still in the running, by class.
    waiting: dict[int, NDArray[Any]] = {}
    is_out, counts, kept = area(found.boxes.clip(0, 1)) <= 0, np.zeros(scores.shape[1], int), []
    for index, label in enumerate(found.classes.tolist()):
        if is_out[index] or counts[label] == limits.max_per_class:
            continue
        kept.append(index)
        if len(kept) == limits.max_total:
            break
        counts[label] += 1
        if label not in waiting:
            waiting[label] = np.flatnonzero(found.classes == label)
        rivals = waiting[label]
        overlaps = iou(found.boxes[[index]], found.boxes[rivals])[0] > limits.iou_threshold
        is_out[rivals[overlaps]] = True
        waiting[label] = rivals[~overlaps]
    return found.select(np.array(kept, int))

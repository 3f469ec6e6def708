"""Computes IoU and non-maximum suppression (NMS) in NumPy. Boxes are ymin, xmin, ymax, xmax."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import Suppression
from object_detection._src.inference.runner import ImageDetections


def area(boxes: NDArray[Any]) -> NDArray[Any]:
    """Returns the areas [...] of boxes [..., 4]. An inverted box has an area of 0."""
    return (boxes[..., 2:] - boxes[..., :2]).clip(0).prod(axis=-1)


def intersection(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Returns the intersection area [M, N] of each pair from boxes [M, 4] and [N, 4]."""
    first = first[:, np.newaxis]
    sides = np.minimum(first[..., 2:], second[:, 2:]) - np.maximum(first[..., :2], second[:, :2])
    return sides.clip(0).prod(axis=-1)


def iou(first: NDArray[Any], second: NDArray[Any]) -> NDArray[Any]:
    """Returns the IoU [M, N] of each pair from boxes [M, 4] and [N, 4]."""
    intersections = intersection(first, second)
    unions = area(first)[:, np.newaxis] + area(second) - intersections
    return intersections / np.maximum(unions, 1e-12)


def suppress(boxes: NDArray[Any], scores: NDArray[Any], limits: Suppression) -> ImageDetections:
    """Applies per-class NMS, and returns the kept detections in order of descending score.

    Args:
        boxes: [A, 4], as fractions of the image. Boxes with no area in the image are dropped.
        scores: [A, C]: the score of each box for each class.
        limits: The score and IoU thresholds, and the maximum numbers of detections.
    """
    rows, classes = np.nonzero(scores > limits.score_threshold)
    found = ImageDetections(boxes[rows], scores[rows, classes], classes)
    found = found.select(np.argsort(-found.scores, kind="stable"))
    # For each class, the indices in `found` of the candidates that are not suppressed yet.
    remaining: dict[int, NDArray[Any]] = {}
    is_dropped = area(found.boxes.clip(0, 1)) <= 0
    kept_per_class = np.zeros(scores.shape[1], int)
    kept = []
    for index, label in enumerate(found.classes.tolist()):
        if is_dropped[index] or kept_per_class[label] == limits.max_per_class:
            continue
        kept.append(index)
        if len(kept) == limits.max_total:
            break
        kept_per_class[label] += 1
        if label not in remaining:
            remaining[label] = np.flatnonzero(found.classes == label)
        same_class = remaining[label]
        is_overlapping = (
            iou(found.boxes[[index]], found.boxes[same_class])[0] > limits.iou_threshold
        )
        is_dropped[same_class[is_overlapping]] = True
        remaining[label] = same_class[~is_overlapping]
    return found.select(np.array(kept, int))

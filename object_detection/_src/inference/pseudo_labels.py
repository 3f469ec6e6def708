"""Decides which of a model's detections in an image become labels, and which leave a doubt."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.config.thresholds import Thresholds
from object_detection._src.inference.boxes import area, intersection, iou
from object_detection._src.inference.detections import Detections

_SAME_OBJECT_IOU = 0.5
_PART_SHARE = 0.8  # A box with this share of its area inside another box is a part of that one.


class PseudoLabels(NamedTuple):
    """Rows of an image's `Detections`, best first."""

    sure: list[int]
    unsure: list[int]  # Each may be an object that `sure` lacks.


def choose_labels(found: Detections, min_score: float, thresholds: Thresholds) -> PseudoLabels:
    """Takes the detections down to the lowest score that leaves a doubt, best first.

    A second box on one object is dropped: it would teach another detector to draw two. So is a
    weak box on an object that has a box already, whether around a part of it or around more.
    """
    chosen = PseudoLabels([], [])
    for row, score in enumerate(found.scores.tolist()):
        kept = chosen.sure + chosen.unsure
        box = found.boxes[[row]]
        overlaps = iou(box, found.boxes[kept])[0]
        is_same_class = found.classes[kept] == found.classes[row]
        limits = np.where(is_same_class, thresholds.same_class_iou, thresholds.any_class_iou)
        if (overlaps > limits).any():
            continue
        if score >= min_score:
            chosen.sure.append(row)
            continue
        is_nested = _is_nested(box, found.boxes[kept]) & is_same_class
        if not (is_nested | (overlaps > _SAME_OBJECT_IOU)).any():
            chosen.unsure.append(row)
    return chosen


def _is_nested(box: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    """Takes boxes [1, 4] and [N, 4]. Returns [N]: whether the smaller lies inside the larger."""
    return intersection(box, others)[0] >= _PART_SHARE * np.minimum(area(box), area(others))

"""Chooses which of a model's detections become pseudo-labels, and which are uncertain."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.config.thresholds import Thresholds
from object_detection._src.inference.detections import Detections
from object_detection._src.structures.boxes import area, intersection, iou

_SAME_OBJECT_IOU = 0.5
_NESTED_FRACTION = 0.8  # A box with this fraction of its area inside another box is nested in it.


class PseudoLabels(NamedTuple):
    """The confident and the uncertain detections of an image, as indices into its `Detections`.

    Each list is in order of descending score.
    """

    sure: list[int]  # The detections that become labels.
    unsure: list[int]  # Lower-scoring detections, which may be objects that `sure` misses.


def choose_labels(
    found: Detections, min_score: float | NDArray[np.float32], thresholds: Thresholds
) -> PseudoLabels:
    """Splits an image's detections into pseudo-labels and uncertain detections.

    Each detection is handled by the first of these rules that applies:

    1. A duplicate of a higher-scoring kept box is dropped, because it would teach the next detector
       to predict two boxes for one object.
    2. A detection that scores at least `min_score` becomes a pseudo-label.
    3. A detection is dropped if its IoU with a kept box is over 0.5, or if it contains or lies
       inside a kept box of the same class.
    4. Any other detection is kept as uncertain.

    Args:
        found: The detections, by descending score. The caller has already removed those that score
            too low even to count as uncertain.
        min_score: The minimum score for a detection to become a pseudo-label, or one such score
            for each detection [N].
        thresholds: Gives the IoUs above which a box is a duplicate of a higher-scoring box.
    """
    chosen = PseudoLabels([], [])
    is_confident = found.scores >= min_score
    for row in range(len(found)):
        kept = chosen.sure + chosen.unsure
        box = found.boxes[[row]]
        ious = iou(box, found.boxes[kept])[0]
        is_same_class = found.classes[kept] == found.classes[row]
        max_ious = np.where(is_same_class, thresholds.same_class_iou, thresholds.any_class_iou)
        if (ious > max_ious).any():
            continue
        if is_confident[row]:
            chosen.sure.append(row)
            continue
        is_nested = _is_nested(box, found.boxes[kept]) & is_same_class
        if not (is_nested | (ious > _SAME_OBJECT_IOU)).any():
            chosen.unsure.append(row)
    return chosen


def _is_nested(box: NDArray[Any], others: NDArray[Any]) -> NDArray[np.bool_]:
    """Tests whether a box [1, 4] is nested with each of `others` [N, 4], and returns [N].

    Two boxes are nested if the smaller box lies mostly inside the larger box.
    """
    return intersection(box, others)[0] >= _NESTED_FRACTION * np.minimum(area(box), area(others))

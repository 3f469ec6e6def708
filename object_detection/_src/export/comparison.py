"""Measures how much an exported model's detections in one image differ from its checkpoint's.

Floating-point rounding can decide which of two nearly tied boxes NMS keeps. Two correct lists of
detections can therefore differ, and cannot be compared row by row. Boxes are ymin, xmin, ymax,
xmax, as fractions of the image.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.export.formats.tflite import CANDIDATES
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.structures.boxes import iou
from object_detection._src.structures.class_ids import columns_of_ids
from object_detection._src.structures.instances import Instances

Floats = NDArray[np.floating[Any]]
COMPARED = 20  # Only this many top-scoring detections of each model are compared.
# A mask or a keypoint may change by this multiple of its box's movement: a mask is cropped to its
# box, and a different box comes from a different feature cell.
_CHANGE_PER_BOX_SHIFT = 100
# Boxes this close count as equal. Clipping can give several detections the same box, each with its
# own mask.
_SAME_BOX_TOLERANCE = 0.002


@dataclass(frozen=True)
class Reference:
    """The checkpoint's detections and pre-NMS candidates in one image, for checking an export."""

    found: Instances  # As a `Runner` returns it.
    boxes: Floats  # [A, 4]: the candidates before NMS, followed by the detections.
    scores: Floats  # [A, C]: the score of each box for each class.
    nms: NonMaxSuppression
    has_one_class_per_box: bool = False  # True for query-based detectors, such as DETR.


def invented(found: Instances, reference: Reference, box_weight: float) -> Floats:
    """Checks for false positives: detections that the export makes and the checkpoint does not.

    Each of the export's top detections is compared with the checkpoint's boxes before NMS. A
    detection that is far from all of those boxes is a false positive.

    Args:
        found: The export's detections, best first.
        reference: The checkpoint's results for the same image.
        box_weight: The weight of a difference in box coordinates, relative to one in score.

    Returns:
        For each of the first `COMPARED` detections, the distance to the nearest of the checkpoint's
        pre-NMS boxes (its candidates). A distance is the larger of the weighted box difference and
        the score difference for the detection's class. It is 1 if the class is unknown or there are
        no candidates.
    """
    distances = np.ones(min(len(found.scores), COMPARED))
    for index, column in enumerate(columns_of_ids(found.classes[:COMPARED])):
        if 0 <= column < reference.scores.shape[1] and len(reference.boxes):
            box_differences = box_weight * np.abs(reference.boxes - found.boxes[index]).max(axis=1)
            score_differences = np.abs(reference.scores[:, column] - found.scores[index])
            distances[index] = np.maximum(box_differences, score_differences).min()
    return distances


def missed(found: Instances, reference: Reference) -> Floats:
    """Checks for false negatives: detections that the checkpoint makes and the export has lost.

    A correct export may also lack one of the checkpoint's detections, if its score is too low to
    survive NMS. For each detection, this function finds the highest score at which that could
    happen. That score is the largest of these:

    - The NMS score threshold, and the lowest score among the `CANDIDATES` that may enter NMS.
    - The score of an overlapping detection of the same class in the export, which may have won a
      tie in NMS. If the model gives each box only one class, that detection may be of any class,
      and `invented` checks its score.
    - The score needed to fit within the maximum number of detections, per class or in total. Boxes
      that lie in the image's padding count towards that maximum.

    Returns:
        For each of the checkpoint's first `COMPARED` detections, how far its score exceeds that
        highest score, or 0 if it does not. A large value means a false negative.
    """
    expected = reference.found
    nms = reference.nms
    # A candidate that lies wholly in the padding is empty once it is clipped to the image.
    is_empty = (reference.boxes[:, 2:] <= reference.boxes[:, :2]).any(axis=1)
    padding_scores = reference.scores[is_empty]
    min_kept_score = max(
        nms.score_threshold,
        _nth_best(reference.scores, CANDIDATES),
        _nth_best(np.append(found.scores, padding_scores), nms.max_total),
    )
    overlaps = iou(expected.boxes[:COMPARED], found.boxes) > 0
    shortfalls = np.zeros(len(overlaps))
    for index, label in enumerate(expected.classes[:COMPARED]):
        is_same_class = found.classes == label
        class_scores = np.append(
            found.scores[is_same_class], padding_scores[:, columns_of_ids(label)]
        )
        may_replace = is_same_class | reference.has_one_class_per_box
        replacement_score = found.scores[may_replace & overlaps[index]].max(initial=0)
        explained_score = max(
            min_kept_score, _nth_best(class_scores, nms.max_per_class), replacement_score
        )
        shortfalls[index] = max(expected.scores[index] - explained_score, 0)
    return shortfalls


def unsuppressed(found: Instances, reference: Reference) -> float:
    """Returns how far the largest IoU between the export's detections exceeds the NMS threshold.

    Only pairs of detections of the same class are compared. The result is 0 if the export applied
    NMS correctly, and always 0 for soft NMS.
    """
    if reference.nms.soft_sigma:
        return 0.0
    boxes = found.boxes[:COMPARED]
    classes = found.classes[:COMPARED]
    # Clipped boxes are left out, because NMS computed their IoUs before they were clipped.
    is_unclipped = ((boxes > 0) & (boxes < 1)).all(axis=1)
    boxes = boxes[is_unclipped]
    classes = classes[is_unclipped]
    is_same_class = classes[:, np.newaxis] == classes
    overlaps = np.triu(iou(boxes, boxes) * is_same_class, k=1)
    return max(float(overlaps.max(initial=0)) - reference.nms.iou_threshold, 0.0)


def mask_difference(found: Instances, reference: Reference) -> float:
    """Returns the largest difference in a mask probability between the export and the checkpoint.

    Only the detections that both models have are compared.
    """
    return _field_difference("box_masks", found, reference.found)


def keypoint_difference(found: Instances, reference: Reference) -> float:
    """Returns the largest export-versus-checkpoint difference in a keypoint's position or score.

    Only the detections that both the export and the checkpoint have are compared.
    """
    names = "keypoints", "keypoint_scores"
    return max(_field_difference(name, found, reference.found) for name in names)


def _field_difference(name: str, found: Instances, expected: Instances) -> float:
    """Returns the largest difference between the export's and the checkpoint's masks or keypoints.

    `name` is the field to compare, such as "box_masks" or "keypoints". Each of the export's top
    detections (`found`) is compared with the checkpoint's nearest box of the same class (in
    `expected`). The difference is reduced by an allowance for any shift between the two boxes.

    The result is 0 if `expected` lacks the field. Otherwise it is 1 if `found` lacks the field or
    has it in another shape.
    """
    values = getattr(found, name)
    expected_values = getattr(expected, name)
    if expected_values is None:
        return 0.0
    if values is None or values.shape[1:] != expected_values.shape[1:]:
        return 1.0
    differences = [0.0]
    for index, label in enumerate(found.classes[:COMPARED]):
        same_class = np.flatnonzero(expected.classes == label)
        if not same_class.size:
            continue
        box_shifts = np.abs(expected.boxes[same_class] - found.boxes[index]).max(axis=1)
        nearest = same_class[box_shifts <= box_shifts.min() + _SAME_BOX_TOLERANCE]
        changes = np.abs(expected_values[nearest] - values[index]).reshape(len(nearest), -1)
        smallest_change = changes.max(axis=1).min()
        differences.append(smallest_change - _CHANGE_PER_BOX_SHIFT * box_shifts.min())
    return float(np.max(differences))


def _nth_best(scores: Floats, n: int) -> float:
    """Returns the n-th highest score, or 0 if there are fewer than `n` scores."""
    if scores.size < n:
        return 0.0
    return float(np.partition(scores, -n, axis=None)[-n])

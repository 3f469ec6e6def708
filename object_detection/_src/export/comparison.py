"""Measures how far an export's detections on one image are from its checkpoint's.

NMS chooses among near ties by the last bit, so two correct lists need not be alike, and cannot be
compared row by row. Boxes are ymin, xmin, ymax, xmax, as fractions of the image.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.export.formats.tflite import CANDIDATES
from object_detection._src.inference.boxes import iou
from object_detection._src.inference.runner import ImageDetections
from object_detection._src.ops.nms import NonMaxSuppression

Floats = NDArray[np.floating[Any]]
COMPARED = 20  # So many of each side's best detections.
# A mask is cut from its box, and another box is another cell's. Either may change this much more
# than the box moves.
_DETAIL_SHIFT = 100
_SAME_BOX = 0.002  # Clipping can give several detections one box, each with a mask of its own.


@dataclass(frozen=True)
class Reference:
    """What the checkpoint makes of one image."""

    found: ImageDetections  # As a `Runner` returns it.
    boxes: Floats  # [A, 4]: the candidates before NMS, and the detections.
    scores: Floats  # [A, C]
    nms: NonMaxSuppression
    has_one_class_per_box: bool = False


def invented(found: ImageDetections, reference: Reference, box_weight: float) -> Floats:
    """Returns, for each of the export's best, the distance to its class's nearest candidate."""
    distances = np.ones(min(len(found.scores), COMPARED))
    for index, label in enumerate(found.classes[:COMPARED]):
        if 0 <= label < reference.scores.shape[1] and len(reference.boxes):
            moved = box_weight * np.abs(reference.boxes - found.boxes[index]).max(axis=1)
            rescored = np.abs(reference.scores[:, label] - found.scores[index])
            distances[index] = np.maximum(moved, rescored).min()
    return distances


def missed(found: ImageDetections, reference: Reference) -> Floats:
    """Returns, for each of the checkpoint's best, by how much score the export falls short of it.

    A detection is accounted for by one of its class that overlaps it, which may have won a tie, or
    by a list that is full without it. Boxes in the padding take places in an export's list. Where a
    box has one class, a tie may also go to another class, whose score `invented` checks.
    """
    expected, nms = reference.found, reference.nms
    in_padding = reference.scores[(reference.boxes[:, 2:] <= reference.boxes[:, :2]).any(axis=1)]
    entry_bar = max(
        nms.score_threshold,
        _nth_best(reference.scores, CANDIDATES),
        _nth_best(np.append(found.scores, in_padding), nms.max_total),
    )
    overlaps = iou(expected.boxes[:COMPARED], found.boxes) > 0
    shortfalls = np.zeros(len(overlaps))
    for index, label in enumerate(expected.classes[:COMPARED]):
        is_rival = found.classes == label
        rivals = np.append(found.scores[is_rival], in_padding[:, label])
        may_cover = is_rival | reference.has_one_class_per_box
        cover = found.scores[may_cover & overlaps[index]].max(initial=0)
        bar = max(entry_bar, _nth_best(rivals, nms.max_per_class), cover)
        shortfalls[index] = max(expected.scores[index] - bar, 0)
    return shortfalls


def unsuppressed(found: ImageDetections, reference: Reference) -> float:
    """Returns by how much the IoU of two boxes of one class is over NMS's threshold, at most."""
    if reference.nms.soft_sigma:
        return 0.0
    boxes, classes = found.boxes[:COMPARED], found.classes[:COMPARED]
    is_whole = ((boxes > 0) & (boxes < 1)).all(axis=1)  # NMS saw the others before clipping.
    boxes, classes = boxes[is_whole], classes[is_whole]
    overlaps = np.triu(iou(boxes, boxes) * (classes[:, np.newaxis] == classes), k=1)
    return max(float(overlaps.max(initial=0)) - reference.nms.iou_threshold, 0.0)


def mask_difference(found: ImageDetections, reference: Reference) -> float:
    """Returns the largest change of a mask's pixel, among the detections that both sides have."""
    return _detail_difference("masks", found, reference.found)


def keypoint_difference(found: ImageDetections, reference: Reference) -> float:
    """The same for a keypoint's place or score."""
    names = "keypoints", "keypoint_scores"
    return max(_detail_difference(name, found, reference.found) for name in names)


def _detail_difference(name: str, found: ImageDetections, expected: ImageDetections) -> float:
    values, wanted = getattr(found, name), getattr(expected, name)
    if wanted is None:
        return 0.0
    if values is None or values.shape[1:] != wanted.shape[1:]:
        return 1.0
    differences = [0.0]
    for index, label in enumerate(found.classes[:COMPARED]):
        if (own := np.flatnonzero(expected.classes == label)).size:
            moved = np.abs(expected.boxes[own] - found.boxes[index]).max(axis=1)
            nearest = own[moved <= moved.min() + _SAME_BOX]
            changed = np.abs(wanted[nearest] - values[index]).reshape(len(nearest), -1).max(1).min()
            differences.append(changed - _DETAIL_SHIFT * moved.min())
    return float(np.max(differences))


def _nth_best(scores: Floats, n: int) -> float:
    """Returns 0 if there are fewer."""
    return float(np.partition(scores, -n, axis=None)[-n]) if scores.size >= n else 0.0

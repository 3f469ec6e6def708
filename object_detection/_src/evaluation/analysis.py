"""Analyses a detector's errors: precision-recall curves, confusion matrix and worst images.

A detection is a true positive if it has an IoU of at least 0.5 with an object of its class. As in
COCO, a detection that matches no object is ignored if it lies in a crowd region of its class.

A model may detect the same box as several classes. The mAP counts all of these detections, but this
analysis keeps only the highest-scoring one, as `predict` does.
"""

import collections
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.config.thresholds import SAME_BOX_IOU
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.operating_point import Matches, OperatingPoint, best_point
from object_detection._src.evaluation.pascal_evaluation import match_detections
from object_detection._src.structures.boxes import area, elementwise_intersection, intersection
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.nms import without_duplicates
from object_detection._src.structures.overlaps import MIN_IOU, overlapping

BACKGROUND = 0
_GOOD_F1 = 0.6  # Only a model with at least this F1 is trusted to point out label errors.
# Data is multi-label if this many of some class's objects, and this share of them, have the same
# box as an object of another class. Fewer are taken for label errors.
_MIN_SHARED_BOXES = 3
_MIN_SHARED_FRACTION = 0.2
_RECALLS = np.linspace(0, 1, 51)


@dataclass(frozen=True)
class Verdicts:
    """The result of matching one image's detections to its ground truth.

    Only the detections at or above a score threshold take part.
    """

    found: Instances  # The detections, except those that match a difficult object.
    true_classes: NDArray[Any]  # For each detection, its matched object's class or `BACKGROUND`.
    missed: Instances  # The false negatives: objects that no detection matched.

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The (true class, predicted class) of each detection and of each missed object."""
        pairs = zip(self.true_classes.tolist(), self.found.classes.tolist(), strict=True)
        return [*pairs, *((label, BACKGROUND) for label in self.missed.classes.tolist())]


@dataclass(frozen=True)
class Analysis:
    """The error analysis of an evaluation run, which the report shows beside the metrics.

    Attributes:
        best: The score threshold with the highest F1, and its precision and recall. `confusion` and
            `mistakes` are counted at this threshold.
        confusion: The confusion matrix, as counts by (true class, predicted class).
        mistakes: Each image's number of wrong detections and missed objects, by the image's key.
        curves: Each class's precision-recall curve as (recall, precision), commonest class first.
        suspects: The keys of the images that probably have a label error, because a high-scoring
            detection disagrees with their ground truth.
    """

    best: OperatingPoint
    confusion: collections.Counter[tuple[int, int]]
    mistakes: dict[int, int]
    curves: dict[int, list[tuple[float, float]]]
    suspects: list[int]


def analyse(images: Mapping[int, ImageResult]) -> Analysis:
    """Computes the confusion matrix, precision-recall curves and each image's error count.

    The result identifies each image by its key in `images`.
    """
    is_multi_label = _is_multi_label([truth for truth, _ in images.values()])
    images = {key: _as_predicted(image, is_multi_label) for key, image in images.items()}
    matches = _matches(images.values())
    num_objects = collections.Counter(
        label
        for ground_truth, _ in images.values()
        for label in ground_truth.classes[~ground_truth.difficult].tolist()
    )
    best = replace(best_point(matches, num_objects), is_multi_label=is_multi_label)
    # A detection is confident enough to question a label if it scores at least the median of the
    # true positives, and the model is mostly right.
    confident_score: float = np.inf
    if best.f1 >= _GOOD_F1:
        confident_score = max(np.median(matches.scores[matches.hits > 0]), best.threshold)
    confusion = collections.Counter[tuple[int, int]]()
    mistakes = {}
    suspects = []
    for key, image in images.items():
        verdicts = _judge(image, best.threshold)
        pairs = verdicts.pairs
        confusion.update(pairs)
        mistakes[key] = sum(true != predicted for true, predicted in pairs)
        if _is_suspect(image, verdicts, confident_score):
            suspects.append(key)
    curves = {
        label: _curve(matches.of_class(label).hits, count)
        for label, count in num_objects.most_common()
    }
    return Analysis(
        best=best, confusion=confusion, mistakes=mistakes, curves=curves, suspects=suspects
    )


def _matches(images: Iterable[ImageResult]) -> Matches:
    """Marks each detection of all images as a true or a false positive."""
    by_image = [match_detections(*image) for image in images]
    indices = np.repeat(np.arange(len(by_image)), np.array(list(map(len, by_image)), int))
    classes, scores, hits = np.concatenate([np.zeros((0, 3)), *by_image]).T
    order = np.argsort(-scores, kind="stable")
    return Matches(classes[order].astype(np.intp), scores[order], hits[order], indices[order])


def _is_multi_label(truths: Collection[Instances]) -> bool:
    """Returns whether the ground truth gives boxes several classes, such as "car" and "damaged"."""
    num_objects = collections.Counter[int]()
    num_shared = collections.Counter[int]()
    for truth in truths:
        first, second, ious = overlapping(truth.boxes, truth.boxes)
        is_shared = (ious > SAME_BOX_IOU) & (truth.classes[first] != truth.classes[second])
        num_objects.update(truth.classes.tolist())
        num_shared.update(truth.classes[np.unique(first[is_shared])].tolist())
    return any(
        count >= max(_MIN_SHARED_BOXES, _MIN_SHARED_FRACTION * num_objects[class_id])
        for class_id, count in num_shared.items()
    )


def _as_predicted(image: ImageResult, is_multi_label: bool) -> ImageResult:
    """Prepares an image's results for error analysis, by removing some of its detections.

    If one box was detected as several classes, only the top-scoring detection is kept, as in
    `predict`. This step is skipped if `is_multi_label` is set. Crowd regions, and the detections
    inside them, are then excluded from scoring by `_with_crowds_ignored`.
    """
    truth, found = image
    if not is_multi_label:
        order = np.argsort(-found.scores, kind="stable")
        is_kept = without_duplicates(
            found.boxes[order], found.classes[order], same_class_iou=1, other_class_iou=SAME_BOX_IOU
        )
        found = found.select(np.sort(order[is_kept]))
    return _with_crowds_ignored(ImageResult(truth, found))


def _with_crowds_ignored(image: ImageResult) -> ImageResult:
    """Returns the image's ground truth and detections, changed so that crowds are not scored.

    Crowd regions are flagged as `difficult`, so that they never count as missed. A detection is
    dropped if at least half of its area lies in a crowd box of its class, unless it also matches an
    ordinary object of that class.
    """
    truth, found = image
    if not truth.is_crowd.any():
        return ImageResult(truth, found)
    crowds = truth.select(truth.is_crowd)
    areas = area(found.boxes)
    in_crowd = np.zeros(len(found), bool)
    for box, class_id in zip(crowds.boxes, crowds.classes, strict=True):
        intersections = elementwise_intersection(found.boxes, box)
        in_crowd |= (found.classes == class_id) & (intersections >= MIN_IOU * areas)
    objects = truth.select(~truth.is_crowd)
    rows, columns, _ = overlapping(found.boxes, objects.boxes)
    is_same_class = found.classes[rows] == objects.classes[columns]
    in_crowd[rows[is_same_class]] = False
    truth = replace(truth, difficult=truth.difficult | truth.is_crowd)
    return ImageResult(truth, found.select(~in_crowd))


def _curve(hits: NDArray[Any], num_objects: int) -> list[tuple[float, float]]:
    """Returns a class's interpolated precision-recall curve, as (recall, precision) points.

    `hits` is 1 for each true positive and 0 for each false positive, by descending score.
    """
    true_positives = np.cumsum(hits)
    precision = true_positives / np.arange(1, len(hits) + 1)
    interpolated = np.maximum.accumulate(precision[::-1])[::-1]
    indices = np.searchsorted(true_positives / num_objects, _RECALLS)
    sampled = np.append(interpolated, 0.0)[indices]  # An unreached recall has a precision of 0.
    return list(zip(_RECALLS.tolist(), sampled.tolist(), strict=True))


def judge(image: ImageResult, threshold: float, *, is_multi_label: bool = False) -> Verdicts:
    """Matches an image's detections that score at least `threshold` to its ground truth.

    Matching is one to one and greedy by IoU, with pairs of the same class first. A detection may
    match an object of another class, which the confusion matrix then shows. Unless `is_multi_label`
    is set, a box that was detected as several classes counts only as its top-scoring class.
    """
    return _judge(_as_predicted(image, is_multi_label), threshold)


def _judge(image: ImageResult, threshold: float) -> Verdicts:
    """Matches detections that score at least `threshold` to ground truth, greedily by IoU.

    `image` must be a result of `_as_predicted`, which removes the lower-scoring classes of each box
    and the detections inside crowd regions. The public `judge` does that step itself.
    """
    truth = image.ground_truth
    found = image.detections.select(image.detections.scores >= threshold)
    rows, columns, ious = overlapping(found.boxes, truth.boxes)
    is_same_class = found.classes[rows] == truth.classes[columns]
    priorities = ious + is_same_class  # Every same-class pair ranks above every other pair.
    order = np.argsort(-priorities, kind="stable")
    matches = np.full(len(found), -1)
    is_matched = np.zeros(len(truth), bool)
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if matches[row] < 0 and not is_matched[column]:
            matches[row] = column
            is_matched[column] = True
    # An unmatched detection's index of -1 selects the value that is appended.
    is_counted = ~np.append(truth.difficult, False)[matches]
    return Verdicts(
        found=found.select(is_counted),
        true_classes=np.append(truth.classes, BACKGROUND)[matches[is_counted]],
        missed=truth.select(~is_matched & ~truth.difficult),
    )


def _is_suspect(image: ImageResult, verdicts: Verdicts, confident_score: float) -> bool:
    """Returns whether an image's ground truth probably has a label error.

    It does if a detection with a score of at least `confident_score` matches an object of another
    class, or overlaps no ground-truth object at all.
    """
    found = verdicts.found
    true_classes = verdicts.true_classes
    is_wrong = (found.scores >= confident_score) & (found.classes != true_classes)
    if (is_wrong & (true_classes != BACKGROUND)).any():
        return True
    is_disjoint = intersection(found.boxes[is_wrong], image.ground_truth.boxes) == 0
    return bool(is_disjoint.all(axis=1).any())

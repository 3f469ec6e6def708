"""Analyses a detector's errors: precision-recall curves, confusion matrix and worst images.

A detection is a true positive if it has an IoU of at least 0.5 with an object of its class. As in
COCO, a detection that matches no object is ignored if it lies in a crowd region of its class.
"""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.pascal_evaluation import match_detections
from object_detection._src.structures.boxes import area, elementwise_intersection, intersection
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.overlaps import MIN_IOU, overlapping

OPERATING_POINT = "BestF1"  # The prefix of the operating point's metric names.
BACKGROUND = 0
_GOOD_F1 = 0.6  # Only a model with at least this F1 is trusted to point out label errors.
_RECALLS = np.linspace(0, 1, 51)


@dataclass(frozen=True)
class OperatingPoint:
    """Precision and recall at one score threshold, over all classes."""

    threshold: float  # Detections with at least this score are counted.
    precision: float
    recall: float
    f1: float

    def as_metrics(self) -> dict[str, float]:
        """Returns the fields as metrics, with names such as "BestF1/precision"."""
        return {f"{OPERATING_POINT}/{name}": float(value) for name, value in vars(self).items()}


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
    images = {key: _with_crowds_ignored(image) for key, image in images.items()}
    rows = np.concatenate(
        [np.zeros((0, 3)), *(match_detections(*image) for image in images.values())]
    )
    classes, scores, hits = rows[np.argsort(-rows[:, 1], kind="stable")].T
    num_objects = collections.Counter(
        label
        for ground_truth, _ in images.values()
        for label in ground_truth.classes[~ground_truth.difficult].tolist()
    )
    best = _best_point(scores, hits, num_objects.total())
    # A detection is confident enough to question a label if it scores at least the median of the
    # true positives, and the model is mostly right.
    confident_score: float = np.inf
    if best.f1 >= _GOOD_F1:
        confident_score = max(np.median(scores[hits > 0]), best.threshold)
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
    hits_by_class = collections.defaultdict(list)
    for label, hit in zip(classes.tolist(), hits.tolist(), strict=True):
        hits_by_class[label].append(hit)
    curves = {
        label: _curve(np.array(hits_by_class[label]), count)
        for label, count in num_objects.most_common()
    }
    return Analysis(
        best=best, confusion=confusion, mistakes=mistakes, curves=curves, suspects=suspects
    )


def _with_crowds_ignored(image: ImageResult) -> ImageResult:
    """Returns the image's ground truth and detections, changed so that crowds are not scored.

    Crowd regions are flagged as `difficult`. A detection is dropped if at least half of its area
    lies in a crowd box of its class, unless it also matches an ordinary object of that class.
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


def _best_point(scores: NDArray[Any], hits: NDArray[Any], num_objects: int) -> OperatingPoint:
    """Returns the score threshold with the highest F1, together with its precision and recall.

    Args:
        scores: [M]: the scores of all detections, in descending order.
        hits: [M]: 1 for a true positive, and 0 for a false positive.
        num_objects: The number of ground-truth objects.
    """
    if not hits.any():
        return OperatingPoint(threshold=0.5, precision=0.0, recall=0.0, f1=0.0)
    true_positives = np.cumsum(hits)
    num_detections = np.arange(1, len(hits) + 1)
    f1 = 2 * true_positives / (num_detections + num_objects)
    # A threshold cannot separate detections that have the same score.
    is_last_of_tie = scores > np.append(scores[1:], -np.inf)
    last = int(np.argmax(f1 * is_last_of_tie))
    return OperatingPoint(
        threshold=scores[last],
        precision=true_positives[last] / num_detections[last],
        recall=true_positives[last] / num_objects,
        f1=f1[last],
    )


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


def judge(image: ImageResult, threshold: float) -> Verdicts:
    """Matches an image's detections that score at least `threshold` to its ground truth.

    Matching is one to one and greedy by IoU, with pairs of the same class first. A detection may
    match an object of another class, which the confusion matrix then shows.
    """
    return _judge(_with_crowds_ignored(image), threshold)


def _judge(image: ImageResult, threshold: float) -> Verdicts:
    """Matches detections that score at least `threshold` to ground truth, greedily by IoU.

    `image` must already have passed through `_with_crowds_ignored`. See `judge` for the rules.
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

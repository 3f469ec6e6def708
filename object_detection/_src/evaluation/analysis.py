"""What lies behind an mAP: precision and recall, confusions, and the worst images.

A detection is a true positive if it has an IoU of a half with an object of its class. As in COCO,
any other that lies in a crowd of its class is not counted.
"""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.datasets.instances import Instances
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.pascal_evaluation import match_detections
from object_detection._src.inference.overlaps import MIN_IOU, overlapping

OPERATING_POINT = "BestF1"  # How its tags start.
BACKGROUND = 0
_GOOD_F1 = 0.6
_RECALLS = np.linspace(0, 1, 51)


@dataclass(frozen=True)
class OperatingPoint:
    """Precision and recall at one score threshold, over all classes."""

    threshold: float  # Scores from this one up count.
    precision: float
    recall: float
    f1: float

    def as_metrics(self) -> dict[str, float]:
        return {f"{OPERATING_POINT}/{name}": float(value) for name, value in vars(self).items()}


@dataclass(frozen=True)
class Verdicts:
    """One image's detections above a threshold, set against its labels."""

    found: Instances
    true_classes: NDArray[Any]  # Of the object that each was paired with, or the background.
    missed: Instances  # The objects that no detection was paired with.

    @property
    def pairs(self) -> list[tuple[int, int]]:
        """The true and the predicted class of each detection and each missed object."""
        pairs = zip(self.true_classes.tolist(), self.found.classes.tolist(), strict=True)
        return [*pairs, *((label, BACKGROUND) for label in self.missed.classes.tolist())]


@dataclass(frozen=True)
class Analysis:
    """What the report shows of an evaluation, beyond its metrics."""

    best: OperatingPoint  # Of the highest F1, which the next two are taken at.
    confusion: collections.Counter[tuple[int, int]]  # By true class and predicted class.
    mistakes: dict[int, int]  # By image.
    curves: dict[int, list[tuple[float, float]]]  # Each class's recall and precision.
    suspects: list[int]  # The images whose labels a sure detection contradicts.


def analyse(images: Mapping[int, ImageResult]) -> Analysis:
    """Takes each image's objects by a key, which `mistakes` then has too."""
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
    confusion, mistakes = collections.Counter[tuple[int, int]](), {}
    # Sure is surer than most right detections, in a model that is mostly right.
    is_good = best.f1 >= _GOOD_F1
    sure, suspects = max(np.median(scores[hits > 0]), best.threshold) if is_good else np.inf, []
    for key, image in images.items():
        verdicts = _judge(image, best.threshold)
        confusion.update(pairs := verdicts.pairs)
        mistakes[key] = sum(true != predicted for true, predicted in pairs)
        suspects += [key] * _is_suspect(image, verdicts, sure)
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
    """Marks the crowds as difficult, and drops the detections that only a crowd accounts for."""
    truth, found = image
    if not truth.is_crowd.any():
        return ImageResult(truth, found)
    areas = (found.boxes[:, 2:] - found.boxes[:, :2]).prod(axis=1)
    in_crowd = np.zeros(len(found), bool)
    for box, class_id in zip(
        truth.boxes[truth.is_crowd], truth.classes[truth.is_crowd], strict=True
    ):
        sides = np.minimum(found.boxes[:, 2:], box[2:]) - np.maximum(found.boxes[:, :2], box[:2])
        in_crowd |= (found.classes == class_id) & (sides.clip(0).prod(axis=1) >= MIN_IOU * areas)
    objects = truth.select(~truth.is_crowd)
    rows, columns, _ = overlapping(found.boxes, objects.boxes)
    in_crowd[rows[found.classes[rows] == objects.classes[columns]]] = False
    truth = replace(truth, difficult=truth.difficult | truth.is_crowd)
    return ImageResult(truth, found.select(~in_crowd))


def _best_point(scores: NDArray[Any], hits: NDArray[Any], num_objects: int) -> OperatingPoint:
    if not hits.any():
        return OperatingPoint(threshold=0.5, precision=0.0, recall=0.0, f1=0.0)
    right, kept = np.cumsum(hits), np.arange(1, len(hits) + 1)
    f1 = 2 * right / (kept + num_objects)
    last = int(np.argmax(f1 * (scores > np.append(scores[1:], -np.inf))))  # Ties stay together.
    return OperatingPoint(
        threshold=scores[last],
        precision=right[last] / kept[last],
        recall=right[last] / num_objects,
        f1=f1[last],
    )


def _curve(hits: NDArray[Any], num_objects: int) -> list[tuple[float, float]]:
    right = np.cumsum(hits)
    precision = np.maximum.accumulate((right / np.arange(1, len(hits) + 1))[::-1])[::-1]
    reached = np.append(precision, 0.0)[np.searchsorted(right / num_objects, _RECALLS)]
    return list(zip(_RECALLS.tolist(), reached.tolist(), strict=True))


def judge(image: ImageResult, threshold: float) -> Verdicts:
    """Pairs boxes by overlap, those of one class first."""
    return _judge(_with_crowds_ignored(image), threshold)


def _judge(image: ImageResult, threshold: float) -> Verdicts:
    truth = image.ground_truth
    found = image.detections.select(image.detections.scores >= threshold)
    rows, columns, ious = overlapping(found.boxes, truth.boxes)
    order = np.argsort(-(ious + (found.classes[rows] == truth.classes[columns])), kind="stable")
    partners, is_taken = np.full(len(found), -1), np.zeros(len(truth), bool)
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if partners[row] < 0 and not is_taken[column]:
            partners[row], is_taken[column] = column, True
    counts = ~np.append(truth.difficult, False)[partners]
    return Verdicts(
        found=found.select(counts),
        true_classes=np.append(truth.classes, BACKGROUND)[partners[counts]],
        missed=truth.select(~is_taken & ~truth.difficult),
    )


def _is_suspect(image: ImageResult, verdicts: Verdicts, sure: float) -> bool:
    """Whether a sure detection contradicts a label, or lies where there is none at all."""
    found, true = verdicts.found, verdicts.true_classes
    is_wrong = (found.scores >= sure) & (found.classes != true)
    if (is_wrong & (true != BACKGROUND)).any():
        return True
    boxes, labelled = found.boxes[is_wrong, np.newaxis], image.ground_truth.boxes
    sides = np.minimum(boxes[..., 2:], labelled[:, 2:]) - np.maximum(
        boxes[..., :2], labelled[:, :2]
    )
    return bool((sides <= 0).any(axis=2).all(axis=1).any())

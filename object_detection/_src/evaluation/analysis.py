"""What lies behind an mAP: precision and recall, confusions, and the worst images.

A detection is right if it overlaps a true box of its class by half.
"""

import collections
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.datasets.instances import Instances
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.evaluation.overlaps import overlapping
from object_detection._src.evaluation.pascal_evaluation import match_detections

BACKGROUND = 0
_RECALLS = np.linspace(0, 1, 51)


@dataclass(frozen=True)
class OperatingPoint:
    """Precision and recall at one score threshold, over all classes."""

    threshold: float  # Scores from this one up count.
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Analysis:
    """What the report shows of an evaluation, beyond its metrics."""

    best: OperatingPoint  # Of the highest F1, which the next two are taken at.
    confusion: collections.Counter[tuple[int, int]]  # By true class and predicted class.
    mistakes: dict[int, int]  # By image.
    curves: dict[int, list[tuple[float, float]]]  # Each class's recall and precision.


def analyse(images: Mapping[int, ImageResult]) -> Analysis:
    """Takes each image's objects by a key, which `mistakes` then has too."""
    images = {
        key: ImageResult(_with_crowds_ignored(ground_truth), detections)
        for key, (ground_truth, detections) in images.items()
    }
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
    for key, (ground_truth, detections) in images.items():
        pairs = _pairs(ground_truth, detections, best.threshold)
        confusion.update(pairs)
        mistakes[key] = sum(true != predicted for true, predicted in pairs)
    hits_by_class = collections.defaultdict(list)
    for label, hit in zip(classes.tolist(), hits.tolist(), strict=True):
        hits_by_class[label].append(hit)
    curves = {
        label: _curve(np.array(hits_by_class[label]), count)
        for label, count in num_objects.most_common()
    }
    return Analysis(best=best, confusion=confusion, mistakes=mistakes, curves=curves)


def _with_crowds_ignored(ground_truth: Instances) -> Instances:
    return replace(ground_truth, difficult=ground_truth.difficult | ground_truth.is_crowd)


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


def _pairs(
    ground_truth: Instances, detections: Instances, threshold: float
) -> list[tuple[int, int]]:
    """Pairs boxes by overlap, those of one class first. The rest pair with the background."""
    chosen = detections.scores >= threshold
    predicted = detections.classes[chosen]
    rows, columns, ious = overlapping(detections.boxes[chosen], ground_truth.boxes)
    order = np.argsort(-(ious + (predicted[rows] == ground_truth.classes[columns])), kind="stable")
    partners: dict[int, int] = {}  # The detection of each true box that has one.
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in taken and column not in partners:
            partners[column] = row
            taken.add(row)
    pairs = [
        (int(label), int(predicted[partners[column]]) if column in partners else BACKGROUND)
        for column, label in enumerate(ground_truth.classes)
        if not ground_truth.difficult[column]
    ]
    return pairs + [
        (BACKGROUND, int(label)) for label in np.delete(predicted, list(partners.values()))
    ]

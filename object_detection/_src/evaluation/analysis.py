"""What lies behind an mAP: precision and recall, confusions, and the worst images.

A detection is right if it overlaps a true box of its class by half.
"""

import collections
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.evaluation.evaluator import Found, Truth
from object_detection._src.evaluation.overlaps import overlapping
from object_detection._src.evaluation.pascal_evaluation import judge

BACKGROUND = 0
_RECALLS = np.linspace(0, 1, 51)


@dataclass(frozen=True)
class OperatingPoint:
    threshold: float  # Scores from this one up count.
    precision: float
    recall: float
    f1: float


@dataclass(frozen=True)
class Analysis:
    best: OperatingPoint  # Of the highest F1, which the next two are taken at.
    confusion: collections.Counter[tuple[int, int]]  # By true class and found class.
    mistakes: dict[int, int]  # By image.
    curves: dict[int, list[tuple[float, float]]]  # Each class's recall and precision.


def analyse(images: Mapping[int, tuple[Truth, Found]]) -> Analysis:
    # A crowd is neither missed nor found.
    images = {
        k: (t._replace(difficult=t.difficult | t.is_crowd), f) for k, (t, f) in images.items()
    }
    rows = np.concatenate([np.zeros((0, 3)), *(judge(*image) for image in images.values())])
    classes, scores, hits = rows[np.argsort(-rows[:, 1], kind="stable")].T
    wanted = collections.Counter(
        label for truth, _ in images.values() for label in truth.classes[~truth.difficult].tolist()
    )
    best = _best_point(scores, hits, wanted.total())
    confusion, mistakes = collections.Counter[tuple[int, int]](), {}
    for key, (truth, found) in images.items():
        pairs = _pairs(truth, found, best.threshold)
        confusion.update(pairs)
        mistakes[key] = sum(true != told for true, told in pairs)
    hits_by_class = collections.defaultdict(list)
    for label, hit in zip(classes.tolist(), hits.tolist(), strict=True):
        hits_by_class[label].append(hit)
    curves = {
        label: _curve(np.array(hits_by_class[label]), count)
        for label, count in wanted.most_common()
    }
    return Analysis(best, confusion, mistakes, curves)


def _best_point(scores: NDArray[Any], hits: NDArray[Any], wanted: int) -> OperatingPoint:
    if not hits.any():
        return OperatingPoint(0.5, 0.0, 0.0, 0.0)
    right, kept = np.cumsum(hits), np.arange(1, len(hits) + 1)
    f1 = 2 * right / (kept + wanted)
    last = int(np.argmax(f1 * (scores > np.append(scores[1:], -np.inf))))  # Ties stay together.
    return OperatingPoint(scores[last], right[last] / kept[last], right[last] / wanted, f1[last])


def _curve(hits: NDArray[Any], wanted: int) -> list[tuple[float, float]]:
    right = np.cumsum(hits)
    precision = np.maximum.accumulate((right / np.arange(1, len(hits) + 1))[::-1])[::-1]
    reached = np.append(precision, 0.0)[np.searchsorted(right / wanted, _RECALLS)]
    return list(zip(_RECALLS.tolist(), reached.tolist(), strict=True))


def _pairs(truth: Truth, found: Found, threshold: float) -> list[tuple[int, int]]:
    """Pairs boxes by overlap, those of one class first. The rest pair with the background."""
    chosen = found.scores >= threshold
    told = found.classes[chosen]
    rows, columns, ious = overlapping(found.boxes[chosen], truth.boxes)
    order = np.argsort(-(ious + (told[rows] == truth.classes[columns])), kind="stable")
    partners: dict[int, int] = {}  # The detection of each true box that has one.
    taken = set()
    for row, column in zip(rows[order].tolist(), columns[order].tolist(), strict=True):
        if row not in taken and column not in partners:
            partners[column] = row
            taken.add(row)
    pairs = [
        (int(label), int(told[partners[column]]) if column in partners else BACKGROUND)
        for column, label in enumerate(truth.classes)
        if not truth.difficult[column]
    ]
    return pairs + [(BACKGROUND, int(label)) for label in np.delete(told, list(partners.values()))]

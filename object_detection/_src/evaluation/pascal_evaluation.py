"""PASCAL VOC's average precision at an IoU of 0.5, over all recall points."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.datasets.instances import Instances
from object_detection._src.evaluation.evaluator import DetectionEvaluator
from object_detection._src.evaluation.overlaps import overlapping


class PascalDetectionEvaluator(DetectionEvaluator):
    """PASCAL's box metrics.

    A class without ground truth has an AP of NaN, and does not count towards the mean.
    """

    def __init__(self, categories: Iterable[Mapping[str, Any]], *, weighted: bool = False) -> None:
        """`weighted` ranks the detections of all classes together, instead of averaging APs."""
        super().__init__(categories)
        self._weighted = weighted

    def evaluate(self) -> dict[str, float]:
        images = self._images()
        matched = [
            match_detections(ground_truth, detections) for ground_truth, detections in images
        ] or [np.zeros((0, 3))]
        classes, scores, hits = np.concatenate(matched).T
        true_classes = np.concatenate(
            [[], *(ground_truth.classes[~ground_truth.difficult] for ground_truth, _ in images)]
        )

        def average_precision(ids: list[int]) -> float:
            chosen = np.isin(classes, ids)
            return _average_precision(
                scores[chosen], hits[chosen], int(np.isin(true_classes, ids).sum())
            )

        by_class = {
            category["id"]: average_precision([category["id"]]) for category in self._categories
        }
        present = [id_ for id_, value in by_class.items() if not math.isnan(value)]
        if self._weighted or not present:
            mean = average_precision(present)
        else:
            mean = sum(by_class[id_] for id_ in present) / len(present)
        prefix = "WeightedPascalBoxes" if self._weighted else "PascalBoxes"
        return {f"{prefix}_Precision/mAP@0.5IOU": mean} | {
            f"{prefix}_PerformanceByCategory/AP@0.5IOU/{category['name']}": by_class[category["id"]]
            for category in self._categories
        }


def match_detections(ground_truth: Instances, detections: Instances) -> NDArray[np.float64]:
    """Returns [M, 3]: class, score and 1 for a true positive. Difficult objects' are left out."""
    candidates, objects, ious = overlapping(detections.boxes, ground_truth.boxes)
    same_class = np.flatnonzero(detections.classes[candidates] == ground_truth.classes[objects])
    nearest: dict[int, int] = {}
    for pair in same_class[np.argsort(-ious[same_class], kind="stable")]:
        nearest.setdefault(int(candidates[pair]), int(objects[pair]))
    taken, rows = set(), []
    for index in np.argsort(-detections.scores, kind="stable").tolist():
        hit = False
        if (match := nearest.get(index)) is not None:
            if ground_truth.difficult[match]:
                continue
            hit = match not in taken
            taken.add(match)
        rows.append((detections.classes[index], detections.scores[index], hit))
    return np.array(rows, np.float64).reshape(-1, 3)


def _average_precision(scores: NDArray[Any], hits: NDArray[Any], num_objects: int) -> float:
    if num_objects == 0:
        return math.nan
    hits = hits[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    best_from_here_on = np.maximum.accumulate(precision[::-1])[::-1]
    return float(best_from_here_on @ hits / num_objects)

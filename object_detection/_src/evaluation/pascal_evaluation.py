"""PASCAL VOC's average precision at one IoU, over all recall points."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from object_detection._src.datasets.instances import Instances
from object_detection._src.evaluation.evaluator import DetectionEvaluator
from object_detection._src.inference.boxes import iou
from object_detection._src.inference.overlaps import MIN_IOU, Overlaps, overlapping


class Curve(NamedTuple):
    """Precision and recall after each detection, best first. Without objects, all of it is NaN."""

    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    average_precision: float


class PascalDetectionEvaluator(DetectionEvaluator):
    """PASCAL's metrics.

    A class without ground truth has an AP of NaN, and does not count towards the mean.
    """

    def __init__(
        self,
        categories: Iterable[Mapping[str, Any]],
        *,
        weighted: bool = False,
        min_iou: float = MIN_IOU,
        masks: bool = False,
    ) -> None:
        """`weighted` ranks the detections of all classes together, instead of averaging APs."""
        super().__init__(categories)
        self._weighted, self._min_iou, self.needs_masks = weighted, min_iou, masks
        self._prefix = f"{'Weighted' * weighted}Pascal{'Masks' if masks else 'Boxes'}_"

    def evaluate(self) -> dict[str, float]:
        curves, mean = self.curves()
        precisions = [curve.average_precision for curve in curves]
        return self._tagged("mAP", mean) | self._by_category("AP", precisions)

    def curves(self) -> tuple[list[Curve], float]:
        """Returns each category's curve, and the mean average precision."""
        images = self._images()
        matched = [match_detections(*image, self._min_iou, self.needs_masks) for image in images]
        classes, scores, hits = np.concatenate(matched or [np.zeros((0, 3))]).T
        true_classes = np.concatenate(
            [[], *(ground_truth.classes[~ground_truth.difficult] for ground_truth, _ in images)]
        )

        def curve(ids: list[int]) -> Curve:
            chosen = np.isin(classes, ids)
            return _curve(scores[chosen], hits[chosen], int(np.isin(true_classes, ids).sum()))

        by_class = {category["id"]: curve([category["id"]]) for category in self._categories}
        present = [id_ for id_, each in by_class.items() if not math.isnan(each.average_precision)]
        if self._weighted or not present:
            mean = curve(present).average_precision
        else:
            mean = sum(by_class[id_].average_precision for id_ in present) / len(present)
        return list(by_class.values()), mean

    def corlocs(self) -> NDArray[np.float64]:
        """For each category, the share of its images where its best detection is on an object."""
        ids, seen, right = [category["id"] for category in self._categories], [], []
        for ground_truth, detections in self._images():
            on_object = _matches(ground_truth, detections, self._min_iou, self.needs_masks)
            order = np.argsort(-detections.scores, kind="stable")
            labels, firsts = np.unique(detections.classes[order], return_index=True)
            seen.append(np.isin(ids, ground_truth.classes))
            right.append(np.isin(ids, labels[np.isin(order[firsts], list(on_object))]))
        counts = np.reshape([seen, right], (2, -1, len(ids))).sum(axis=1)
        return counts[1] / np.where(counts[0], counts[0], np.nan)

    def _tagged(self, name: str, value: float) -> dict[str, float]:
        return {f"{self._prefix}Precision/{name}@{self._min_iou}IOU": value}

    def _by_category(self, name: str, values: Iterable[Any]) -> dict[str, Any]:
        stem = f"{self._prefix}PerformanceByCategory/{name}@{self._min_iou}IOU"
        return {f"{stem}/{x['name']}": v for x, v in zip(self._categories, values, strict=True)}


def match_detections(
    ground_truth: Instances, detections: Instances, min_iou: float = MIN_IOU, masks: bool = False
) -> NDArray[np.float64]:
    """Returns [M, 3]: class, score and 1 for a true positive. Difficult objects' are left out."""
    nearest, taken, rows = _matches(ground_truth, detections, min_iou, masks), set(), []
    for index in np.argsort(-detections.scores, kind="stable").tolist():
        hit = False
        if (match := nearest.get(index)) is not None:
            if ground_truth.difficult[match]:
                continue
            hit = match not in taken
            taken.add(match)
        rows.append((detections.classes[index], detections.scores[index], hit))
    return np.array(rows, np.float64).reshape(-1, 3)


def _matches(
    ground_truth: Instances, detections: Instances, min_iou: float, masks: bool
) -> dict[int, int]:
    """Returns, for each detection that overlaps objects of its class enough, the nearest one."""
    candidates, objects, ious = _pairs(detections, ground_truth, min_iou, masks)
    is_same_class = detections.classes[candidates] == ground_truth.classes[objects]
    pairs, nearest = np.flatnonzero(is_same_class & (ious >= min_iou)), dict[int, int]()
    for pair in pairs[np.argsort(-ious[pairs], kind="stable")]:
        nearest.setdefault(int(candidates[pair]), int(objects[pair]))
    return nearest


def _pairs(first: Instances, second: Instances, min_iou: float, masks: bool) -> Overlaps:
    if masks:
        table = coco_mask.iou(first.encoded_masks or [], second.encoded_masks, [0] * len(second))
        table = np.reshape(table, (len(first), len(second)))
    elif min_iou < MIN_IOU:
        table = iou(first.boxes, second.boxes)
    else:
        return overlapping(first.boxes, second.boxes)
    rows, columns = np.nonzero(table >= min_iou)
    return Overlaps(rows, columns, table[rows, columns])


def _curve(scores: NDArray[Any], hits: NDArray[Any], num_objects: int) -> Curve:
    if num_objects == 0:
        return Curve(np.array(math.nan), np.array(math.nan), math.nan)
    hits = hits[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    best_from_here_on = np.maximum.accumulate(precision[::-1])[::-1]
    return Curve(
        precision, np.cumsum(hits) / num_objects, float(best_from_here_on @ hits / num_objects)
    )

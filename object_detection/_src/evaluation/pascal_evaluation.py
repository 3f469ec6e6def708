"""Computes PASCAL VOC's average precision (AP) at one IoU threshold, over all recall points."""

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
    """A precision-recall curve, with one point per detection by descending score, and its AP.

    All fields are NaN if there are no ground-truth objects.
    """

    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    average_precision: float


class PascalDetectionEvaluator(DetectionEvaluator):
    """Computes PASCAL VOC's AP for each class, and the mean over the classes (mAP).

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
        """Creates an empty evaluator.

        Args:
            categories: A dict for each class, with its `id` (from 1) and `name`.
            weighted: Whether the mAP is one AP over the detections of all classes together,
                instead of the mean of the classes' APs.
            min_iou: The IoU from which a detection matches an object.
            masks: Whether to compute the IoU of masks instead of boxes.
        """
        super().__init__(categories)
        self._weighted = weighted
        self._min_iou = min_iou
        self.needs_masks = masks
        self._prefix = "PascalMasks_" if masks else "PascalBoxes_"
        if weighted:
            self._prefix = f"Weighted{self._prefix}"

    def evaluate(self) -> dict[str, float]:
        curves, mean = self.curves()
        precisions = [curve.average_precision for curve in curves]
        return self._tagged("mAP", mean) | self._by_category("AP", precisions)

    def curves(self) -> tuple[list[Curve], float]:
        """Returns each category's precision-recall curve, and the mAP."""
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
        """Returns each category's correct localization rate (CorLoc), or NaN without objects.

        CorLoc is the fraction of the images with that category in which the category's top-scoring
        detection matches an object.
        """
        ids = [category["id"] for category in self._categories]
        is_present = []
        is_localized = []
        for ground_truth, detections in self._images():
            matches = _matches(ground_truth, detections, self._min_iou, self.needs_masks)
            order = np.argsort(-detections.scores, kind="stable")
            labels, firsts = np.unique(detections.classes[order], return_index=True)
            is_present.append(np.isin(ids, ground_truth.classes))
            is_top_matched = np.isin(order[firsts], list(matches))
            is_localized.append(np.isin(ids, labels[is_top_matched]))
        counts = np.reshape([is_present, is_localized], (2, -1, len(ids))).sum(axis=1)
        num_present, num_localized = counts
        return num_localized / np.where(num_present, num_present, np.nan)

    def _tagged(self, name: str, value: float) -> dict[str, float]:
        """Returns a metric over all classes as a dict of one entry, under upstream's full name."""
        return {f"{self._prefix}Precision/{name}@{self._min_iou}IOU": value}

    def _by_category(self, name: str, values: Iterable[Any]) -> dict[str, Any]:
        """Returns a metric's value for each category, under upstream's full names."""
        stem = f"{self._prefix}PerformanceByCategory/{name}@{self._min_iou}IOU"
        pairs = zip(self._categories, values, strict=True)
        return {f"{stem}/{category['name']}": value for category, value in pairs}


def match_detections(
    ground_truth: Instances, detections: Instances, min_iou: float = MIN_IOU, masks: bool = False
) -> NDArray[np.float64]:
    """Marks each of an image's detections as a true or a false positive, by PASCAL's rules.

    Only the top-scoring detection of an object is a true positive. Detections that match a
    difficult object are left out. With `masks`, the IoU is that of masks instead of boxes.

    Returns:
        [M, 3], by descending score: the class, the score, and 1 for a true positive or else 0.
    """
    best_matches = _matches(ground_truth, detections, min_iou, masks)
    matched_objects = set()
    rows = []
    for index in np.argsort(-detections.scores, kind="stable").tolist():
        is_true_positive = False
        match = best_matches.get(index)
        if match is not None:
            if ground_truth.difficult[match]:
                continue
            is_true_positive = match not in matched_objects
            matched_objects.add(match)
        rows.append((detections.classes[index], detections.scores[index], is_true_positive))
    return np.array(rows, np.float64).reshape(-1, 3)


def _matches(
    ground_truth: Instances, detections: Instances, min_iou: float, masks: bool
) -> dict[int, int]:
    """Maps each detection's index to the index of the same-class object with the highest IoU.

    A detection that has no such object with an IoU of at least `min_iou` is left out.
    """
    candidates, objects, ious = _pairs(detections, ground_truth, min_iou, masks)
    is_same_class = detections.classes[candidates] == ground_truth.classes[objects]
    pairs = np.flatnonzero(is_same_class & (ious >= min_iou))
    best_matches: dict[int, int] = {}
    for pair in pairs[np.argsort(-ious[pairs], kind="stable")]:
        best_matches.setdefault(int(candidates[pair]), int(objects[pair]))
    return best_matches


def _pairs(first: Instances, second: Instances, min_iou: float, masks: bool) -> Overlaps:
    """Returns all pairs of boxes or masks with an IoU of at least `min_iou`, and maybe others."""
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
    """Computes the precision-recall curve and the AP. `hits` is 1 for each true positive."""
    if num_objects == 0:
        return Curve(np.array(math.nan), np.array(math.nan), math.nan)
    hits = hits[np.argsort(-scores, kind="stable")]
    precision = np.cumsum(hits) / np.arange(1, len(hits) + 1)
    interpolated_precision = np.maximum.accumulate(precision[::-1])[::-1]
    recall = np.cumsum(hits) / num_objects
    average_precision = float(interpolated_precision @ hits / num_objects)
    return Curve(precision, recall, average_precision)

"""Computes PASCAL VOC's all-point interpolated average precision (AP) at one IoU threshold."""

import math
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from object_detection._src.evaluation.evaluator import Categories, CollectingEvaluator
from object_detection._src.structures import boxes
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.overlaps import MIN_IOU, overlapping

# The outcomes of matching a detection.
TRUE_POSITIVE = 1
FALSE_POSITIVE = 0
IGNORED = -1

ALL_RECALLS = (0.0, 1.0)


class Curve(NamedTuple):
    """A precision-recall curve, with one point per detection by descending score, and its AP.

    All fields are NaN if there are no ground-truth objects.
    """

    precision: NDArray[np.float64]
    recall: NDArray[np.float64]
    average_precision: float


class MetricNames(NamedTuple):
    """Builds upstream's metric names, such as "PascalBoxes_Precision/mAP@0.5IOU"."""

    prefix: str  # Empty, or ends in "_".
    min_iou: float

    def overall(self, name: str) -> str:
        """Returns the name of an all-class metric: `<prefix>Precision/<name>@<min_iou>IOU`."""
        return f"{self.prefix}Precision/{name}@{self.min_iou}IOU"

    def by_category(
        self, name: str, categories: Categories, values: Iterable[Any]
    ) -> dict[str, Any]:
        """Returns a dict from per-class metric name to value, with one value for each category.

        The names are `<prefix>PerformanceByCategory/<name>@<min_iou>IOU/<class name>`.
        """
        stem = f"{self.prefix}PerformanceByCategory/{name}@{self.min_iou}IOU"
        pairs = zip(categories, values, strict=True)
        return {f"{stem}/{category['name']}": value for category, value in pairs}


class PascalDetectionEvaluator(CollectingEvaluator):
    """Computes PASCAL VOC's AP for each class's boxes, and the mean over the classes (mAP).

    A class without ground truth has an AP of NaN, and does not count towards the mean.

    Args:
        categories: A dict for each class, with its `id` (from 1) and `name`.
        weighted: Whether the mAP is one AP over the pooled detections of all classes, instead of
            the mean of the classes' APs.
    """

    def __init__(self, categories: Categories, *, weighted: bool = False) -> None:
        super().__init__(categories)
        self._weighted = weighted

    def evaluate(self) -> dict[str, float]:
        images = self._images()
        rows = np.concatenate([np.zeros((0, 3)), *(match_detections(*image) for image in images)])
        true_classes = np.concatenate(
            [[], *(ground_truth.classes[~ground_truth.difficult] for ground_truth, _ in images)]
        )
        num_objects = {
            category["id"]: int((true_classes == category["id"]).sum())
            for category in self._categories
        }
        curves, mean = curves_and_map(rows, num_objects, weighted=self._weighted)
        names = MetricNames("WeightedPascalBoxes_" if self._weighted else "PascalBoxes_", MIN_IOU)
        precisions = [curve.average_precision for curve in curves]
        return {names.overall("mAP"): mean} | names.by_category("AP", self._categories, precisions)


def curves_and_map(
    rows: NDArray[Any],
    num_objects: Mapping[int, float],
    *,
    weighted: bool,
    recall_range: tuple[float, float] = ALL_RECALLS,
) -> tuple[list[Curve], float]:
    """Returns each class's precision-recall curve, and the mAP of the classes that have objects.

    Args:
        rows: [M, 3]: each detection's class, its score, and how much it counts as a true positive.
            The last value is 0 for a false positive, and usually 1 for a true positive.
        num_objects: The number of ground-truth objects, by class. The curves are in this order.
        weighted: Whether the mAP is one AP over the detections of all classes together, instead
            of the mean of the classes' APs.
        recall_range: Each curve keeps only the points whose recall is in this range.
    """
    classes, scores, hits = rows.T

    def curve(ids: list[int]) -> Curve:
        chosen = np.isin(classes, ids)
        count = sum(num_objects[id_] for id_ in ids)
        return _curve(scores[chosen], hits[chosen], count, recall_range)

    by_class = {id_: curve([id_]) for id_ in num_objects}
    present = [id_ for id_, count in num_objects.items() if count]
    if weighted or not present:
        mean = curve(present).average_precision
    else:
        mean = sum(by_class[id_].average_precision for id_ in present) / len(present)
    return list(by_class.values()), mean


def match_detections(ground_truth: Instances, detections: Instances) -> NDArray[np.float64]:
    """Marks each of an image's detections as a true or a false positive, at an IoU of 0.5.

    Returns:
        [M, 3], by descending score: the class, the score, and 1 for a true positive or else 0.
        Detections that match a difficult object are left out.
    """
    outcomes = match_outcomes(ground_truth, detections, MIN_IOU, masks=False)
    rows = np.column_stack([detections.classes, detections.scores, outcomes]).astype(np.float64)
    order = np.argsort(-detections.scores, kind="stable")
    return rows[order[outcomes[order] != IGNORED]]


def match_outcomes(
    ground_truth: Instances, detections: Instances, min_iou: float, *, masks: bool
) -> NDArray[Any]:
    """Classifies each of M detections by PASCAL VOC's matching rules, and returns codes [M].

    The top-scoring detection of an object is a `TRUE_POSITIVE`. Detections that match a difficult
    object are `IGNORED`. The remaining detections are `FALSE_POSITIVE`. `masks` selects mask IoU
    instead of box IoU.
    """
    matches = best_matches(ground_truth, detections, min_iou, masks=masks)
    outcomes = np.full(len(detections), FALSE_POSITIVE)
    matched_objects = set()
    for index in np.argsort(-detections.scores, kind="stable").tolist():
        match = matches.get(index)
        if match is None:
            continue
        if ground_truth.difficult[match]:
            outcomes[index] = IGNORED
        elif match not in matched_objects:
            outcomes[index] = TRUE_POSITIVE
            matched_objects.add(match)
    return outcomes


def best_matches(
    ground_truth: Instances,
    detections: Instances,
    min_overlap: float,
    *,
    masks: bool,
    ioa: bool = False,
) -> dict[int, int]:
    """Maps each detection's index to the index of the same-class object that it overlaps most.

    A detection that has no such object with an overlap of at least `min_overlap` is left out.
    The overlap is the IoU, or with `ioa` the intersection over the detection's area. `masks`
    compares masks instead of boxes.
    """
    if masks or ioa or min_overlap < MIN_IOU:
        table = overlap_table(detections, ground_truth, masks=masks, ioa=ioa)
        candidates, objects = np.nonzero(table >= min_overlap)
        overlaps = table[candidates, objects]
    else:
        candidates, objects, overlaps = overlapping(detections.boxes, ground_truth.boxes)
    is_same_class = detections.classes[candidates] == ground_truth.classes[objects]
    pairs = np.flatnonzero(is_same_class & (overlaps >= min_overlap))
    matches: dict[int, int] = {}
    for pair in pairs[np.argsort(-overlaps[pairs], kind="stable")]:
        matches.setdefault(int(candidates[pair]), int(objects[pair]))
    return matches


def overlap_table(
    first: Instances, second: Instances, *, masks: bool, ioa: bool = False
) -> NDArray[Any]:
    """Returns the IoU [M, N] of each pair of objects.

    Args:
        first: M objects.
        second: N objects.
        masks: Whether to compare the objects' RLE masks, instead of their boxes.
        ioa: Whether to divide the intersection by the area of the object from `first`, instead of
            by the union.
    """
    if not len(first) or not len(second):
        return np.zeros((len(first), len(second)))
    if masks:
        return coco_mask.iou(first.encoded_masks, second.encoded_masks, [int(ioa)] * len(second))
    if ioa:
        return boxes.ioa_of_first(first.boxes, second.boxes)
    return boxes.iou(first.boxes, second.boxes)


def _curve(
    scores: NDArray[Any], hits: NDArray[Any], num_objects: float, recall_range: tuple[float, float]
) -> Curve:
    """Computes a precision-recall curve and its AP.

    `hits` has one value per detection: 0 for a false positive, and otherwise the weight with which
    the detection counts as a true positive.
    """
    if num_objects == 0:
        return Curve(np.array(math.nan), np.array(math.nan), math.nan)
    hits = hits[np.argsort(-scores, kind="stable")]
    true_positives = np.cumsum(hits)
    false_positives = np.cumsum(hits == 0)
    recall = true_positives / num_objects
    # Rounding in a sum of fractional weights must not lift a recall above 1.
    in_range = (recall >= recall_range[0]) & (recall.clip(max=1) <= recall_range[1])
    precision = (true_positives / (true_positives + false_positives))[in_range]
    interpolated_precision = np.maximum.accumulate(precision[::-1])[::-1]
    gains = np.diff(true_positives[in_range], prepend=0)
    average_precision = float(interpolated_precision @ gains / num_objects)
    return Curve(precision, recall[in_range], average_precision)

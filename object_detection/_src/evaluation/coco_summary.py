"""Reduces COCOeval's precision and recall tables to metrics such as mAP.

The metrics have the same names as in the TensorFlow Object Detection API.
"""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

MetricKey = tuple[str, str]  # The table, "Precision" or "Recall", and the metric's name.
# Each metric's indices in COCOeval's tables: IoU threshold, area range and detection limit.
MetricIndices = Mapping[MetricKey, tuple[int | slice, int, int]]
# Each metric's values before averaging, as [N, classes]. N runs over the IoU thresholds and recall
# points that the metric averages.
ClassValues = dict[MetricKey, NDArray[np.float64]]

ALL = slice(None)

DETECTION_METRICS: MetricIndices = {
    ("Precision", "mAP"): (ALL, 0, 2),
    ("Precision", "mAP@.50IOU"): (0, 0, 2),
    ("Precision", "mAP@.75IOU"): (5, 0, 2),
    ("Precision", "mAP (small)"): (ALL, 1, 2),
    ("Precision", "mAP (medium)"): (ALL, 2, 2),
    ("Precision", "mAP (large)"): (ALL, 3, 2),
    ("Recall", "AR@1"): (ALL, 0, 0),
    ("Recall", "AR@10"): (ALL, 0, 1),
    ("Recall", "AR@100"): (ALL, 0, 2),
    ("Recall", "AR@100 (small)"): (ALL, 1, 2),
    ("Recall", "AR@100 (medium)"): (ALL, 2, 2),
    ("Recall", "AR@100 (large)"): (ALL, 3, 2),
}
_KEYPOINT_PRECISIONS: MetricIndices = {
    ("Precision", "mAP"): (ALL, 0, 0),
    ("Precision", "mAP@.50IOU"): (0, 0, 0),
    ("Precision", "mAP@.75IOU"): (5, 0, 0),
    ("Precision", "mAP (medium)"): (ALL, 1, 0),
    ("Precision", "mAP (large)"): (ALL, 2, 0),
}
KEYPOINT_METRICS: MetricIndices = {**_KEYPOINT_PRECISIONS, ("Recall", "AR@20"): (ALL, 0, 0)}
# Upstream gives COCO's five keypoint recalls the names of the box recalls. All five are for 20
# detections: "AR@10" is the recall at an OKS of 0.5, and "AR@100" is the recall at 0.75.
UPSTREAM_KEYPOINT_METRICS: MetricIndices = {
    **_KEYPOINT_PRECISIONS,
    ("Recall", "AR@1"): (ALL, 0, 0),
    ("Recall", "AR@10"): (0, 0, 0),
    ("Recall", "AR@100"): (5, 0, 0),
    ("Recall", "AR@100 (medium)"): (ALL, 1, 0),
    ("Recall", "AR@100 (large)"): (ALL, 2, 0),
}


def class_values(results: Mapping[str, Any], metrics: MetricIndices) -> ClassValues:
    """Slices each metric's per-class values out of COCOeval's precision and recall arrays.

    `results` is `COCOeval.eval`. `metrics` gives each metric's indices in those arrays.
    """
    # Precision is [IoU threshold, recall point, class, area range, limit]. Recall has no points.
    tables = {name: np.asarray(results[name.lower()]) for name in ("Precision", "Recall")}
    num_classes = tables["Recall"].shape[1]
    return {
        (table, name): tables[table][iou, ..., area_range, limit].reshape(-1, num_classes)
        for (table, name), (iou, area_range, limit) in metrics.items()
    }


def overall_metrics(values: ClassValues) -> dict[str, float]:
    """Returns each metric's mean over all classes, by a name such as "Precision/mAP"."""
    return {f"{table}/{name}": _mean(array) for (table, name), array in values.items()}


def category_metrics(
    values: ClassValues, class_names: Sequence[str], all_metrics: bool
) -> dict[str, float]:
    """Returns each class's mAP, and with `all_metrics` each class's other metrics too."""
    metrics = {}
    for index, category in enumerate(class_names):
        precision = values["Precision", "mAP"][:, index]
        metrics[f"PerformanceByCategory/mAP/{category}"] = _mean(precision)
        if all_metrics:
            for (table, name), array in values.items():
                metrics[f"{table} {name} ByCategory/{category}"] = _mean(array[:, index])
    return metrics


def super_category_metrics(
    values: ClassValues, class_names: Sequence[str], super_categories: Mapping[str, Iterable[str]]
) -> dict[str, float]:
    """Returns the mAP of each group of classes.

    `super_categories` maps a group's name to the names of its classes.
    """
    metrics = {}
    for group, members in super_categories.items():
        is_member = np.isin(class_names, list(members))
        precision = values["Precision", "mAP"][:, is_member]
        metrics[f"PerformanceBySuperCategory/{group}"] = _mean(precision)
    return metrics


def _mean(values: NDArray[np.float64]) -> float:
    """Averages the values that are not -1 (undefined). Returns -1 if all of them are."""
    defined = values[values > -1]
    if not defined.size:
        return -1.0
    return float(defined.mean())

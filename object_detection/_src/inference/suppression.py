"""Turns the raw outputs of a model that was exported without NMS into detections."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import Suppression
from object_detection._src.structures.boxes import area, elementwise_iou
from object_detection._src.structures.class_ids import ids_of_columns
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.nms import non_max_suppression


def suppress(boxes: NDArray[Any], scores: NDArray[Any], limits: Suppression) -> Instances:
    """Applies per-class NMS, and returns the kept detections in order of descending score.

    Args:
        boxes: [A, 4], as fractions of the image. Boxes with no area in the image are dropped.
        scores: [A, C]: the score of each box for each class.
        limits: The score and IoU thresholds, and the maximum numbers of detections.
    """
    is_in_image = area(boxes.clip(0, 1)) > 0
    is_candidate = (scores > limits.score_threshold) & is_in_image[:, np.newaxis]
    if limits.class_ids is not None:
        is_candidate &= np.isin(ids_of_columns(np.arange(scores.shape[1])), limits.class_ids)
    rows, columns = np.nonzero(is_candidate)
    ranks = np.argsort(-scores[rows, columns], kind="stable")
    rows = rows[ranks]
    columns = columns[ranks]
    kept = non_max_suppression(
        columns,
        lambda index, others: elementwise_iou(boxes[rows[index]], boxes[rows[others]]),
        iou_threshold=limits.iou_threshold,
        max_per_class=limits.max_per_class,
        max_total=limits.max_total,
    )
    return Instances(
        boxes=boxes[rows[kept]],
        classes=ids_of_columns(columns[kept]),
        scores=scores[rows[kept], columns[kept]],
    )

"""Defines `View`: an image or a crop of it, with its labels and a model's detections."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.structures.boxes import (
    area,
    elementwise_intersection,
    elementwise_iou,
    intersection,
)
from object_detection._src.structures.instances import Instances

Floats = NDArray[np.floating[Any]]
Indices = NDArray[np.integer[Any]]

_MIN_SIDE = 1e-3  # As a fraction of the view. It keeps logarithms and ratios finite.
_ROWS_AT_ONCE = 256  # Bounds the memory that a crowded image needs.


@dataclass(frozen=True, eq=False)
class View:
    """The labels and detections of an image or a crop, with boxes normalized to that area.

    Classes are numbered from 0 to C - 1 here, because they index arrays.
    """

    labels: Instances
    detections: Instances  # By descending score.
    image_classes: Indices  # The class of each label in the whole image.

    @cached_property
    def pairs(self) -> tuple[Indices, Indices]:
        """The label indices [P] and detection indices [P] of all pairs whose boxes overlap."""
        return overlapping_pairs(self.labels.boxes, self.detections.boxes)

    @property
    def offsets(self) -> Floats:
        """How the boxes differ in each overlapping pair of a label and a detection, [P, 4].

        The columns are the centre's shift in y and x, in units of the detection's sides, and the
        logarithms of the ratios of the heights and of the widths.
        """
        label_rows, detection_rows = self.pairs
        labels = self.labels.boxes[label_rows]
        detections = self.detections.boxes[detection_rows]
        shifts = (_centres(labels) - _centres(detections)) / sides(detections)
        return np.hstack([shifts, np.log(sides(labels) / sides(detections))])

    @cached_property
    def redundancy(self) -> Floats:
        """How much each detection overlaps higher-scoring detections, [D, 2].

        Column 0 uses the IoU, and column 1 the intersection over the smaller box's area. Each
        overlap is multiplied by the higher-scoring detection's score, and the largest product is
        kept.
        """
        boxes = self.detections.boxes
        rows, others = overlapping_pairs(boxes, boxes)
        is_better = others < rows
        rows = rows[is_better]
        others = others[is_better]
        ious = elementwise_iou(boxes[rows], boxes[others])
        intersections = elementwise_intersection(boxes[rows], boxes[others])
        smaller_areas = np.minimum(area(boxes[rows]), area(boxes[others]))
        overlaps = np.column_stack([ious, intersections / smaller_areas])
        result = np.zeros((len(boxes), 2))
        np.maximum.at(result, rows, overlaps * self.detections.scores[others, np.newaxis])
        return result

    def sum_by_label(self, values: Floats) -> Floats:
        """Sums `values` [P], one for each overlapping label-detection pair, by label into [L]."""
        return np.bincount(self.pairs[0], values, len(self.labels)).astype(float)

    def sum_by_detection(self, values: Floats) -> Floats:
        """Returns each detection's sum [D] of `values` [P].

        `values` has one entry for each overlapping pair of a label and a detection.
        """
        return np.bincount(self.pairs[1], values, len(self.detections)).astype(float)


def overlapping_pairs(first: Floats, second: Floats) -> tuple[Indices, Indices]:
    """Finds all overlapping pairs of a box in `first` [M, 4] and a box in `second` [N, 4].

    Returns two arrays of equal length: the pairs' indices into `first`, and into `second`.
    """
    pairs = [np.zeros((0, 2), int)]
    for start in range(0, len(first), _ROWS_AT_ONCE):
        overlaps = intersection(first[start : start + _ROWS_AT_ONCE], second) > 0
        pairs.append(np.argwhere(overlaps) + np.array([start, 0]))
    joined = np.concatenate(pairs)
    return joined[:, 0], joined[:, 1]


def sides(boxes: Floats) -> Floats:
    """Returns the heights and widths [N, 2] of boxes [N, 4]."""
    return np.maximum(boxes[:, 2:] - boxes[:, :2], _MIN_SIDE)


def _centres(boxes: Floats) -> Floats:
    return (boxes[:, :2] + boxes[:, 2:]) / 2

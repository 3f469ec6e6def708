"""Collects ground truth and detections image by image, for a metric to score."""

import abc
import logging
from collections.abc import Hashable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.base.standard_fields import DetectionResultFields, InputDataFields
from object_detection._src.inference.masks import Rle, encode

logger = logging.getLogger(__name__)


class Truth(NamedTuple):
    boxes: NDArray[np.floating[Any]]  # [N, 4]: ymin, xmin, ymax, xmax, in pixels.
    classes: NDArray[np.integer[Any]]  # [N], from 1.
    areas: NDArray[np.floating[Any]]  # [N], in square pixels. 0 means the box's.
    is_crowd: NDArray[np.bool_]
    difficult: NDArray[np.bool_]
    masks: Sequence[Rle] = ()


class Found(NamedTuple):
    boxes: NDArray[np.floating[Any]]  # [M, 4]: ymin, xmin, ymax, xmax, in pixels.
    classes: NDArray[np.integer[Any]]  # [M], from 1.
    scores: NDArray[np.floating[Any]]
    masks: Sequence[Rle] = ()


NOTHING_FOUND = Found(np.zeros((0, 4)), np.zeros(0, int), np.zeros(0))


class DetectionEvaluator(abc.ABC):
    needs_masks = False

    def __init__(self, categories: Iterable[Mapping[str, Any]]) -> None:
        """Each category is a dict with an `id`, from 1, and a `name`."""
        self._categories = [dict(category) for category in categories]
        self._truths: dict[Hashable, Truth] = {}
        self._found: dict[Hashable, Found] = {}

    @abc.abstractmethod
    def evaluate(self) -> dict[str, float]:
        """Returns the metrics by name."""

    def clear(self) -> None:
        self._truths.clear()
        self._found.clear()

    def add(self, image_id: Hashable, truth: Truth, found: Found) -> None:
        self._truths[image_id], self._found[image_id] = truth, found

    def add_single_ground_truth_image_info(
        self, image_id: Hashable, groundtruth_dict: Mapping[str, Any]
    ) -> None:
        if image_id in self._truths:
            logger.warning("Image %r already has ground truth. The first is kept.", image_id)
            return
        fields = InputDataFields
        boxes = _boxes(groundtruth_dict, fields.groundtruth_boxes, image_id)

        def column(key: str, dtype: type, *, optional: bool = True) -> Any:
            if optional and (
                groundtruth_dict.get(key) is None or not np.size(groundtruth_dict[key])
            ):
                return np.zeros(len(boxes), dtype)
            return _column(groundtruth_dict, key, dtype, len(boxes), image_id)

        self._truths[image_id] = Truth(
            boxes=boxes,
            classes=column(fields.groundtruth_classes, int, optional=False),
            areas=column(fields.groundtruth_area, float),
            is_crowd=column(fields.groundtruth_is_crowd, bool),
            difficult=column(fields.groundtruth_difficult, bool),
            masks=self._masks(groundtruth_dict, fields.groundtruth_instance_masks, len(boxes)),
        )

    def add_single_detected_image_info(
        self, image_id: Hashable, detections_dict: Mapping[str, Any]
    ) -> None:
        if image_id not in self._truths:
            raise UserError(f"Image {image_id!r} has no ground truth. Add that first.")
        if image_id in self._found:
            logger.warning("Image %r already has detections. The first are kept.", image_id)
            return
        fields = DetectionResultFields
        boxes = _boxes(detections_dict, fields.detection_boxes, image_id)
        self._found[image_id] = Found(
            boxes=boxes,
            classes=_column(detections_dict, fields.detection_classes, int, len(boxes), image_id),
            scores=_column(detections_dict, fields.detection_scores, float, len(boxes), image_id),
            masks=self._masks(detections_dict, fields.detection_masks, len(boxes)),
        )

    def _masks(self, values: Mapping[str, Any], key: str, count: int) -> list[Rle]:
        if not self.needs_masks:
            return []
        shape = np.shape(values[key])
        if count and (len(shape), shape[0]) != (3, count):
            raise UserError(f"{key} must have shape [{count}, height, width], not {list(shape)}.")
        return [encode(np.asarray(mask)) for mask in values[key]]

    def _images(self) -> list[tuple[Truth, Found]]:
        return [(truth, self._found.get(key, NOTHING_FOUND)) for key, truth in self._truths.items()]


def _boxes(values: Mapping[str, Any], key: str, image_id: Hashable) -> NDArray[np.float64]:
    boxes = np.array(values[key], np.float64)
    if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
        raise UserError(
            f"Image {image_id!r}: {key} must have shape [N, 4], not {list(boxes.shape)}."
        )
    return boxes.reshape(-1, 4)


def _column(
    values: Mapping[str, Any], key: str, dtype: type, count: int, image_id: Hashable
) -> Any:
    column: NDArray[Any] = np.asarray(values[key]).astype(dtype)
    if column.shape != (count,):
        raise UserError(
            f"Image {image_id!r}: {key} must have shape [{count}], one value per box, "
            f"not {list(column.shape)}."
        )
    return column

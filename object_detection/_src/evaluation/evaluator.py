"""Defines the evaluators' base class, which collects ground truth and detections by image."""

import abc
import logging
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.base.standard_fields import DetectionResultFields, InputDataFields
from object_detection._src.datasets.instances import Instances
from object_detection._src.datasets.masks import CroppedMask, Rle

logger = logging.getLogger(__name__)


NO_DETECTIONS = Instances(boxes=np.zeros((0, 4)), classes=np.zeros(0, int))


class ImageResult(NamedTuple):
    """One image's ground truth and detections.

    Boxes are ymin, xmin, ymax, xmax in pixels, and `encoded_masks` are in COCO's RLE format.
    """

    ground_truth: Instances
    detections: Instances


class DetectionEvaluator(abc.ABC):
    """Collects the ground truth and detections of images. A subclass computes metrics from them."""

    needs_masks = False

    def __init__(self, categories: Iterable[Mapping[str, Any]]) -> None:
        """Creates an empty evaluator. Each category is a dict of an `id` (from 1) and a `name`."""
        self._categories = [dict(category) for category in categories]
        self._ground_truth: dict[Hashable, Instances] = {}
        self._detections: dict[Hashable, Instances] = {}

    @abc.abstractmethod
    def evaluate(self) -> dict[str, float]:
        """Returns the metrics by name."""

    def clear(self) -> None:
        """Removes the ground truth and the detections of all images."""
        self._ground_truth.clear()
        self._detections.clear()

    def add(self, image_id: Hashable, ground_truth: Instances, detections: Instances) -> None:
        """Adds an image's ground truth and detections, with boxes in pixels and RLE masks."""
        self._ground_truth[image_id] = ground_truth
        self._detections[image_id] = detections

    def add_single_ground_truth_image_info(
        self, image_id: Hashable, groundtruth_dict: Mapping[str, Any]
    ) -> None:
        """Adds one image's ground truth.

        Args:
            image_id: Any value that no other image has.
            groundtruth_dict: `groundtruth_boxes` [N, 4] (ymin, xmin, ymax, xmax, in pixels) and
                `groundtruth_classes` [N] (from 1). Optionally `groundtruth_area` (square pixels),
                `groundtruth_is_crowd` and `groundtruth_difficult`, each [N]. For mask metrics,
                `groundtruth_instance_masks` [N, H, W].
        """
        if image_id in self._ground_truth:
            logger.warning("Image %r already has ground truth. The first is kept.", image_id)
            return
        fields = InputDataFields
        boxes = _boxes(groundtruth_dict, fields.groundtruth_boxes, image_id)

        def column(key: str, dtype: type, *, optional: bool = True) -> Any:
            """Returns a field with one value per box. An absent optional field is all zeros."""
            if optional and (
                groundtruth_dict.get(key) is None or not np.size(groundtruth_dict[key])
            ):
                return np.zeros(len(boxes), dtype)
            return _column(groundtruth_dict, key, dtype, len(boxes), image_id)

        self._ground_truth[image_id] = Instances(
            boxes=boxes,
            classes=column(fields.groundtruth_classes, int, optional=False),
            areas=column(fields.groundtruth_area, float),
            is_crowd=column(fields.groundtruth_is_crowd, bool),
            difficult=column(fields.groundtruth_difficult, bool),
            encoded_masks=self._masks(
                groundtruth_dict, fields.groundtruth_instance_masks, len(boxes)
            ),
        )

    def add_single_detected_image_info(
        self, image_id: Hashable, detections_dict: Mapping[str, Any]
    ) -> None:
        """Adds one image's detections, after its ground truth.

        Args:
            image_id: As given with the ground truth.
            detections_dict: `detection_boxes` [M, 4] (ymin, xmin, ymax, xmax, in pixels),
                `detection_scores` [M] and `detection_classes` [M] (from 1). For mask metrics,
                `detection_masks` [M, H, W].
        """
        if image_id not in self._ground_truth:
            raise UserError(f"Image {image_id!r} has no ground truth. Add that first.")
        if image_id in self._detections:
            logger.warning("Image %r already has detections. The first are kept.", image_id)
            return
        fields = DetectionResultFields
        boxes = _boxes(detections_dict, fields.detection_boxes, image_id)
        self._detections[image_id] = Instances(
            boxes=boxes,
            classes=_column(detections_dict, fields.detection_classes, int, len(boxes), image_id),
            scores=_column(detections_dict, fields.detection_scores, float, len(boxes), image_id),
            encoded_masks=self._masks(detections_dict, fields.detection_masks, len(boxes)),
        )

    def _masks(self, values: Mapping[str, Any], key: str, count: int) -> list[Rle] | None:
        """Encodes the masks [count, H, W] in `values[key]` as RLE, if the metric needs masks."""
        if not self.needs_masks:
            return None
        shape = np.shape(values[key])
        if not count:
            return []
        if (len(shape), shape[0]) != (3, count):
            raise UserError(f"{key} must have shape [{count}, height, width], not {list(shape)}.")
        return [CroppedMask.from_array(np.asarray(mask)).to_rle() for mask in values[key]]

    def _images(self) -> list[ImageResult]:
        """Returns every image that has ground truth, with its detections, in the order added."""
        return [
            ImageResult(ground_truth, self._detections.get(image_id, NO_DETECTIONS))
            for image_id, ground_truth in self._ground_truth.items()
        ]


def _boxes(values: Mapping[str, Any], key: str, image_id: Hashable) -> NDArray[np.float64]:
    """Returns `values[key]` as boxes [N, 4]. Raises `UserError` if it has another shape."""
    boxes = np.array(values[key], np.float64)
    if boxes.size and (boxes.ndim != 2 or boxes.shape[1] != 4):
        raise UserError(
            f"Image {image_id!r}: {key} must have shape [N, 4], not {list(boxes.shape)}."
        )
    return boxes.reshape(-1, 4)


def _column(
    values: Mapping[str, Any], key: str, dtype: type, count: int, image_id: Hashable
) -> Any:
    """Returns `values[key]` as an array [count]. Raises `UserError` if it has another shape."""
    column: NDArray[Any] = np.asarray(values[key]).astype(dtype)
    if column.shape != (count,):
        raise UserError(
            f"Image {image_id!r}: {key} must have shape [{count}], one value per box, "
            f"not {list(column.shape)}."
        )
    return column

"""Defines the evaluators' interface, and a base class that collects images for scoring."""

import abc
import logging
from collections.abc import Hashable, Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.evaluation.image_dicts import (
    ImageDict,
    images_in,
    require_same_mask_size,
)
from object_detection._src.structures.instances import Instances

logger = logging.getLogger(__name__)

Categories = Iterable[Mapping[str, Any]]  # A dict for each class, with its `id` and `name`.

NO_DETECTIONS = Instances(boxes=np.zeros((0, 4)), classes=np.zeros(0, int))


class ImageResult(NamedTuple):
    """One image's ground truth and detections.

    Boxes are ymin, xmin, ymax, xmax in pixels, and `encoded_masks` are in COCO's RLE format.
    """

    ground_truth: Instances
    detections: Instances


class DetectionEvaluator(abc.ABC):
    """The interface of evaluators: add each image's ground truth and detections, then evaluate."""

    def __init__(self, categories: Categories) -> None:
        """Creates an empty evaluator. Each category is a dict of an `id` (from 1) and a `name`."""
        self._categories = [dict(category) for category in categories]

    @abc.abstractmethod
    def add_single_ground_truth_image_info(
        self, image_id: Hashable, groundtruth_dict: Mapping[str, Any]
    ) -> None:
        """Adds one image's ground truth.

        Args:
            image_id: Any value that no other image has.
            groundtruth_dict: `groundtruth_boxes` [N, 4] (ymin, xmin, ymax, xmax, in pixels) and
                `groundtruth_classes` [N] (from 1). Optionally `groundtruth_area` (square pixels),
                `groundtruth_is_crowd` and `groundtruth_difficult`, each [N]. For mask metrics,
                `groundtruth_instance_masks` [N, H, W]. For keypoint metrics,
                `groundtruth_keypoints` [N, K, 2] (y, x, in pixels), and optionally
                `groundtruth_keypoint_visibilities` [N, K], which is 0 for an unlabelled keypoint.
        """

    @abc.abstractmethod
    def add_single_detected_image_info(
        self, image_id: Hashable, detections_dict: Mapping[str, Any]
    ) -> None:
        """Adds one image's detections, after its ground truth.

        Args:
            image_id: As given with the ground truth.
            detections_dict: `detection_boxes` [M, 4] (ymin, xmin, ymax, xmax, in pixels),
                `detection_scores` [M] and `detection_classes` [M] (from 1). For mask metrics,
                `detection_masks` [M, H, W], which make the boxes optional. For keypoint metrics,
                `detection_keypoints` [M, K, 2].
        """

    @abc.abstractmethod
    def evaluate(self) -> dict[str, Any]:
        """Returns the metrics by name."""

    @abc.abstractmethod
    def clear(self) -> None:
        """Removes the ground truth and the detections of all images."""

    def add_eval_dict(self, eval_dict: Mapping[str, Any]) -> None:
        """Adds the ground truth and detections in `eval_dict`. Works only in eager mode.

        `eval_dict` holds one image or a batch, as built by `eval_util`'s `result_dict_*` functions.
        """
        for image in images_in(eval_dict):
            self.add_single_ground_truth_image_info(image.image_id, image.values)
            self.add_single_detected_image_info(image.image_id, image.values)

    def observe_result_dict_for_single_example(self, eval_dict: Mapping[str, Any]) -> None:
        """An alias of `add_eval_dict`, which adds a result dict's ground truth and detections."""
        self.add_eval_dict(eval_dict)


class CollectingEvaluator(DetectionEvaluator):
    """Keeps the ground truth and detections of all images. A subclass computes the metrics."""

    needs_masks = False
    needs_keypoints = False

    def __init__(
        self, categories: Categories, skip_predictions_for_unlabeled_class: bool = False
    ) -> None:
        super().__init__(categories)
        self._skip_predictions_for_unlabeled_class = skip_predictions_for_unlabeled_class
        self._ground_truth: dict[Hashable, Instances] = {}
        self._detections: dict[Hashable, Instances] = {}
        self._labelled_classes: dict[Hashable, NDArray[Any] | None] = {}

    def clear(self) -> None:
        self._ground_truth.clear()
        self._detections.clear()
        self._labelled_classes.clear()

    def add(self, image_id: Hashable, ground_truth: Instances, detections: Instances) -> None:
        """Adds an image's ground truth and detections, with boxes in pixels and RLE masks."""
        self._ground_truth[image_id] = ground_truth
        self._detections[image_id] = detections

    def add_single_ground_truth_image_info(
        self, image_id: Hashable, groundtruth_dict: Mapping[str, Any]
    ) -> None:
        if image_id in self._ground_truth:
            warn_of_repeat(image_id, "ground truth")
            return
        image = ImageDict(image_id, groundtruth_dict)
        if self._skip_predictions_for_unlabeled_class:
            max_class_id = max(category["id"] for category in self._categories)
            self._labelled_classes[image_id] = image.labelled_classes(max_class_id)
        self._ground_truth[image_id] = image.ground_truth(
            masks=self.needs_masks, keypoints=self.needs_keypoints
        )

    def add_single_detected_image_info(
        self, image_id: Hashable, detections_dict: Mapping[str, Any]
    ) -> None:
        if image_id not in self._ground_truth:
            raise UserError(
                f"Image {image_id!r} has no ground truth. Call add_single_ground_truth_image_info "
                "before you add the image's detections, even if the image has no objects."
            )
        if image_id in self._detections:
            warn_of_repeat(image_id, "detections")
            return
        detections = ImageDict(image_id, detections_dict).detections(
            masks=self.needs_masks, keypoints=self.needs_keypoints
        )
        require_same_mask_size(image_id, self._ground_truth[image_id], detections)
        self._detections[image_id] = of_classes(detections, self._labelled_classes.get(image_id))

    def _images(self) -> list[ImageResult]:
        """Returns every image that has ground truth, with its detections, in the order added."""
        return [
            ImageResult(ground_truth, self._detections.get(image_id, NO_DETECTIONS))
            for image_id, ground_truth in self._ground_truth.items()
        ]


def of_classes(objects: Instances, class_ids: NDArray[Any] | None) -> Instances:
    """Returns the objects of the given classes, or all objects if `class_ids` is None."""
    if class_ids is None:
        return objects
    return objects.select(np.isin(objects.classes, class_ids))


def warn_of_repeat(image_id: Hashable, what: str) -> None:
    """Warns that data was added twice for an image. `what` is "ground truth" or "detections"."""
    logger.warning(
        "Image %r already has %s, so this call is ignored. Give each image a unique id.",
        image_id,
        what,
    )

"""Defines `Runner`, through which `predict` and `evaluate` call a model in any stored format."""

import abc
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys

_MIN_BOX_SIDE = 1e-6
SERVING_KEYS = (
    Keys.detection_boxes,
    Keys.detection_scores,
    Keys.detection_classes,
    Keys.num_detections,
)
DETAIL_KEYS = Keys.detection_masks, Keys.detection_keypoints, Keys.detection_keypoint_scores


class Runner(abc.ABC):
    """Runs a model on one image at a time. Several threads may call a runner at once.

    Each stored format of a model, such as a checkpoint or a TFLite file, has its own subclass.
    """

    card: ModelCard
    has_masks = False

    @property
    def num_keypoints(self) -> int:
        return len(self.card.keypoint_names)

    def __call__(self, image: NDArray[np.uint8]) -> Instances:
        """Returns the detections in an RGB image [H, W, 3] of any size, by descending score."""
        return tidied(self._detect(image))

    @abc.abstractmethod
    def _detect(self, image: NDArray[np.uint8]) -> Instances:
        """Returns the detections in an RGB image [H, W, 3], in any order, without padding rows."""


def tidied(found: Instances) -> Instances:
    """Clips detections to the image, drops empty boxes, and sorts by descending score."""
    boxes = found.boxes.clip(0, 1)
    kept = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] > _MIN_BOX_SIDE).all(axis=1))
    order = kept[np.argsort(-found.scores[kept], kind="stable")]
    return replace(found, boxes=boxes, classes=found.classes.astype(int)).select(order)


def from_serving(outputs: Mapping[str, Any]) -> Instances:
    """Returns the first image's detections from an exported model's batched outputs.

    `outputs` has upstream's keys, such as "detection_boxes", and its classes are label-map ids.
    """
    return Instances.from_batch(
        0,
        outputs[Keys.num_detections],
        boxes=outputs[Keys.detection_boxes],
        scores=outputs[Keys.detection_scores],
        classes=outputs[Keys.detection_classes],
        box_masks=outputs.get(Keys.detection_masks),
        keypoints=outputs.get(Keys.detection_keypoints),
        keypoint_scores=outputs.get(Keys.detection_keypoint_scores),
    )

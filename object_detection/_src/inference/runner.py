"""Defines `Runner`, through which `predict` and `evaluate` call a model in any stored format."""

import abc
import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.inference.batches import in_batches
from object_detection._src.inference.nms_settings import NmsChanges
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
    """Runs a model on images. Several threads may call a runner at once.

    Each stored format of a model, such as a checkpoint or a TFLite file, has its own subclass.
    """

    card: ModelCard
    checkpoint_prefix: str | None = None  # None for an exported model.
    has_masks = False
    batch_size = 1  # The number of images that `detect_batch` should be given at once.

    @property
    def num_keypoints(self) -> int:
        return len(self.card.keypoint_names)

    def __call__(self, image: NDArray[np.uint8]) -> Instances:
        """Returns the detections in an RGB image [H, W, 3] of any size, by descending score."""
        return tidied(self._detect(image))

    def detect_batch(self, images: Sequence[NDArray[np.uint8]]) -> list[Instances]:
        """Returns the detections in each of 1 to `batch_size` images, whose sizes may differ."""
        return [tidied(found) for found in self._detect_batch(images)]

    def detect_each(self, images: Iterable[NDArray[np.uint8]]) -> Iterator[Instances]:
        """Runs the model on any number of images, in batches, and yields each image's results."""
        for batch in in_batches(images, self.batch_size):
            yield from self.detect_batch(batch)

    def with_nms(self, changes: NmsChanges) -> "Runner | None":
        """Returns a copy of this runner whose NMS settings have the user's `changes` applied.

        Returns None if NMS is part of the model's graph, where this method cannot change it.
        """
        if self.card.suppression is None:
            return None
        changed = copy.copy(self)
        changed.card = replace(self.card, suppression=changes.applied_to(self.card.suppression))
        return changed

    def _detect_batch(self, images: Sequence[NDArray[np.uint8]]) -> list[Instances]:
        """Returns each image's detections, one image at a time. `BatchRunner` overrides this."""
        return [self._detect(image) for image in images]

    @abc.abstractmethod
    def _detect(self, image: NDArray[np.uint8]) -> Instances:
        """Returns the detections in an RGB image [H, W, 3], in any order, without padding rows."""


class BatchRunner(Runner):
    """A runner whose model takes batches. A single image runs as a batch of one."""

    def _detect(self, image: NDArray[np.uint8]) -> Instances:
        return self._detect_batch([image])[0]

    @abc.abstractmethod
    def _detect_batch(self, images: Sequence[NDArray[np.uint8]]) -> list[Instances]:
        """Returns each RGB image's detections, in any order, without padding rows."""


def tidied(found: Instances) -> Instances:
    """Clips detections to the image, drops empty boxes, and sorts by descending score."""
    boxes = found.boxes.clip(0, 1)
    kept = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] > _MIN_BOX_SIDE).all(axis=1))
    order = kept[np.argsort(-found.scores[kept], kind="stable")]
    return replace(found, boxes=boxes, classes=found.classes.astype(int)).select(order)


def from_serving(outputs: Mapping[str, Any], index: int = 0) -> Instances:
    """Returns the detections of image `index` from an exported model's batched outputs.

    `outputs` has upstream's keys, such as "detection_boxes", and its classes are label-map ids.
    """
    return Instances.from_batch(
        index,
        outputs[Keys.num_detections],
        boxes=outputs[Keys.detection_boxes],
        scores=outputs[Keys.detection_scores],
        classes=outputs[Keys.detection_classes],
        box_masks=outputs.get(Keys.detection_masks),
        keypoints=outputs.get(Keys.detection_keypoints),
        keypoint_scores=outputs.get(Keys.detection_keypoint_scores),
    )

"""What every stored form of a model is to `predict` and `evaluate`: a function of one image."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.standard_fields import DetectionResultFields as Keys
from object_detection._src.config.card import ModelCard

_LEAST_SIDE = 1e-6
SERVING_KEYS = (
    Keys.detection_boxes,
    Keys.detection_scores,
    Keys.detection_classes,
    Keys.num_detections,
)
DETAIL_KEYS = Keys.detection_masks, Keys.detection_keypoints, Keys.detection_keypoint_scores


class ImageDetections(NamedTuple):
    """One image's detections, as a model gives them."""

    boxes: NDArray[np.float32]  # [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image.
    scores: NDArray[np.float32]  # [N].
    classes: NDArray[Any]  # [N], from 0.
    masks: NDArray[np.float32] | None = None  # [N, h, w]: probabilities within each box.
    keypoints: NDArray[np.float32] | None = None  # [N, K, 2]: y, x, as fractions of the image.
    keypoint_scores: NDArray[np.float32] | None = None  # [N, K].

    @property
    def num_keypoints(self) -> int:
        return 0 if self.keypoints is None else self.keypoints.shape[1]

    def select(self, rows: NDArray[Any] | slice) -> "ImageDetections":
        fields: list[Any] = [None if values is None else values[rows] for values in self]
        return ImageDetections(*fields)

    def moved(self, scale: NDArray[Any], shift: NDArray[Any] | float = 0.0) -> "ImageDetections":
        """Multiplies each y and x by `scale` [2], and adds `shift` [2]."""
        corners = self.boxes.reshape(-1, 2, 2) * scale + shift
        points = None if self.keypoints is None else self.keypoints * scale + shift
        return self._replace(
            boxes=corners.reshape(-1, 4).astype(np.float32),
            keypoints=None if points is None else points.astype(np.float32),
        )

    def tidied(self) -> "ImageDetections":
        """Clips the boxes to the image, drops the empty ones, and puts the best first."""
        boxes = self.boxes.clip(0, 1)
        kept = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] > _LEAST_SIDE).all(axis=1))
        order = kept[np.argsort(-self.scores[kept], kind="stable")]
        return self._replace(boxes=boxes, classes=self.classes.astype(int)).select(order)


class Runner(abc.ABC):
    """A model in any stored form. Several threads may call it at once."""

    card: ModelCard
    has_masks = False

    @property
    def num_keypoints(self) -> int:
        return len(self.card.keypoint_names)

    def __call__(self, image: NDArray[np.uint8]) -> ImageDetections:
        """Takes RGB [H, W, 3] of any size. Returns the detections, best first."""
        return self._detect(image).tidied()

    @abc.abstractmethod
    def _detect(self, image: NDArray[np.uint8]) -> ImageDetections:
        """Returns the detections in any order, without padding."""


def first_of_batch(
    boxes: Any, scores: Any, classes: Any, counts: Any, *details: Any
) -> ImageDetections:
    """Takes a padded batch, as arrays or tensors, with classes from 0.

    `details` are the optional fields of `ImageDetections`, in their order.
    """
    batch = boxes, scores, classes, *details
    fields: list[Any] = [None if values is None else np.asarray(values)[0] for values in batch]
    return ImageDetections(*fields).select(slice(int(np.ravel(counts)[0])))


def from_serving(outputs: Mapping[str, Any]) -> ImageDetections:
    """Takes a batch under the names of upstream's SavedModel, with classes from 1."""
    boxes, scores, ids, counts = (outputs[key] for key in SERVING_KEYS)
    return first_of_batch(
        boxes, scores, np.asarray(ids) - 1, counts, *map(outputs.get, DETAIL_KEYS)
    )

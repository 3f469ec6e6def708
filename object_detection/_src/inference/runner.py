"""Defines `Runner`, through which `predict` and `evaluate` call a model in any stored format."""

import abc
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.standard_fields import DetectionResultFields as Keys

_MIN_BOX_SIDE = 1e-6
SERVING_KEYS = (
    Keys.detection_boxes,
    Keys.detection_scores,
    Keys.detection_classes,
    Keys.num_detections,
)
# The optional outputs, in the order of the optional fields of `ImageDetections`.
DETAIL_KEYS = Keys.detection_masks, Keys.detection_keypoints, Keys.detection_keypoint_scores


class ImageDetections(NamedTuple):
    """A model's detections in one image, as NumPy arrays with one row for each detection."""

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
        """Returns the detections that `rows` selects: indices, a boolean mask or a slice."""
        fields: list[Any] = [None if values is None else values[rows] for values in self]
        return ImageDetections(*fields)

    def moved(self, scale: NDArray[Any], shift: NDArray[Any] | float = 0.0) -> "ImageDetections":
        """Returns the detections with their boxes and keypoints scaled and then shifted.

        Each (y, x) is multiplied by `scale` [2], and `shift` [2] is added.
        """
        corners = self.boxes.reshape(-1, 2, 2) * scale + shift
        keypoints = None
        if self.keypoints is not None:
            keypoints = (self.keypoints * scale + shift).astype(np.float32)
        return self._replace(boxes=corners.reshape(-1, 4).astype(np.float32), keypoints=keypoints)

    def tidied(self) -> "ImageDetections":
        """Clips the boxes to the image, drops empty boxes, and sorts by descending score."""
        boxes = self.boxes.clip(0, 1)
        kept = np.flatnonzero((boxes[:, 2:] - boxes[:, :2] > _MIN_BOX_SIDE).all(axis=1))
        order = kept[np.argsort(-self.scores[kept], kind="stable")]
        return self._replace(boxes=boxes, classes=self.classes.astype(int)).select(order)


class Runner(abc.ABC):
    """Runs a model on one image at a time. Several threads may call a runner at once.

    Each stored format of a model, such as a checkpoint or a TFLite file, has its own subclass.
    """

    card: ModelCard
    has_masks = False

    @property
    def num_keypoints(self) -> int:
        return len(self.card.keypoint_names)

    def __call__(self, image: NDArray[np.uint8]) -> ImageDetections:
        """Returns the detections in an RGB image [H, W, 3] of any size, by descending score."""
        return self._detect(image).tidied()

    @abc.abstractmethod
    def _detect(self, image: NDArray[np.uint8]) -> ImageDetections:
        """Returns the detections in an RGB image [H, W, 3], in any order, without padding rows."""


def first_of_batch(
    boxes: Any, scores: Any, classes: Any, counts: Any, *details: Any
) -> ImageDetections:
    """Returns the detections of the first image in a padded batch, without the padding rows.

    The arguments may be arrays or tensors.

    Args:
        boxes: [B, M, 4]: ymin, xmin, ymax, xmax, as fractions of the image.
        scores: [B, M].
        classes: [B, M], from 0.
        counts: [B]: the number of valid rows for each image.
        *details: The batch's masks, keypoints and keypoint scores, in this order. Any may be None.
    """
    batch = boxes, scores, classes, *details
    fields: list[Any] = [None if values is None else np.asarray(values)[0] for values in batch]
    count = int(np.ravel(counts)[0])
    return ImageDetections(*fields).select(slice(count))


def from_serving(outputs: Mapping[str, Any]) -> ImageDetections:
    """Returns the first image's detections from an exported model's batched outputs.

    `outputs` has upstream's keys, such as "detection_boxes". Classes count from 1 in `outputs`, and
    from 0 in the result.
    """
    boxes, scores, class_ids, counts = (outputs[key] for key in SERVING_KEYS)
    classes = np.asarray(class_ids) - 1
    details = [outputs.get(key) for key in DETAIL_KEYS]
    return first_of_batch(boxes, scores, classes, counts, *details)

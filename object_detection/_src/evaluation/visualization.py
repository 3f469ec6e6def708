"""Draws an evaluation's detections beside the ground truth, for TensorBoard and as files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from object_detection._src.data.records.source import DecodedRecord
from object_detection._src.inference import masks
from object_detection._src.inference.drawing import Mark, encoded, in_view, side_by_side
from object_detection._src.structures.instances import Instances


@dataclass(frozen=True, kw_only=True)
class Visualization:
    """Which images and detections an evaluation draws, and how.

    Attributes:
        num_images: The number of images to draw, from the start of the evaluation set.
        min_score: Only detections with a higher score are drawn.
        max_boxes: The most detections to draw in an image, or None for no limit.
        shows_names: Whether a caption has the class name.
        shows_scores: Whether a detection's caption has its score.
        keypoint_edges: The index pairs of the keypoints that are joined by lines.
        folder: A folder to write the pictures to as well, or "" for none.
        names_files_by_id: Whether those files are named by the records' source ids.
    """

    num_images: int = 0
    min_score: float = 0.0
    max_boxes: int | None = None
    shows_names: bool = True
    shows_scores: bool = True
    keypoint_edges: Sequence[tuple[int, int]] = ()
    folder: str = ""
    names_files_by_id: bool = False

    def draw(self, record: DecodedRecord, detections: Instances, names: Mapping[int, str]) -> bytes:
        """Returns a PNG with the detections on the left and the ground truth on the right."""
        left = self._detection_marks(record, detections, names)
        right = self._ground_truth_marks(record.instances, names)
        return encoded(side_by_side(record.image, left, right))

    def _detection_marks(
        self, record: DecodedRecord, detections: Instances, names: Mapping[int, str]
    ) -> Iterator[Mark]:
        """Yields a `Mark` (an object to draw) for each detection that is to be drawn."""
        rows = np.flatnonzero(detections.scores > self.min_score)[: self.max_boxes]
        keypoints = in_view(detections.keypoints, detections.keypoint_scores, len(detections))
        for row in rows:
            box = detections.boxes[row]
            class_id = detections.classes[row]
            mask = None
            if detections.box_masks is not None:
                mask = masks.paste(detections.box_masks[row], box, record.image.shape[:2])
            caption = self._name(class_id, names)
            if self.shows_scores:
                caption = f"{caption} {detections.scores[row]:.0%}".strip()
            yield Mark(box, class_id, caption, mask, keypoints[row], self.keypoint_edges)

    def _ground_truth_marks(self, objects: Instances, names: Mapping[int, str]) -> Iterator[Mark]:
        """Yields a `Mark` (an object to draw) for each ground-truth object."""
        for row, class_id in enumerate(objects.classes.tolist()):
            mask = None
            if objects.masks is not None:
                mask = objects.masks[row]
            keypoints = None
            if objects.keypoints is not None:
                keypoints = objects.keypoints[row]
            caption = self._name(class_id, names)
            yield Mark(objects.boxes[row], class_id, caption, mask, keypoints, self.keypoint_edges)

    def _name(self, class_id: int, names: Mapping[int, str]) -> str:
        """Returns the class name for a box's caption, or "" if `shows_names` is off."""
        if not self.shows_names:
            return ""
        return names.get(class_id, "N/A")

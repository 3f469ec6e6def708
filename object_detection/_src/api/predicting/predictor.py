"""Defines `Predictor`, which runs a model on images and filters its detections as requested."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from object_detection._src.api.predicting.selection import MinScores, Selection, SelectionOptions
from object_detection._src.inference import masks
from object_detection._src.inference.batches import paired_with_results
from object_detection._src.inference.detections import Detections
from object_detection._src.inference.runner import Runner
from object_detection._src.inference.sources import Frame
from object_detection._src.inference.tiles import by_tiles
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.skeleton import numbered


class PredictOptions(SelectionOptions, total=False):
    """The options that all prediction methods of `Detector` share."""

    tile: int | None
    """The side of the tiles to cut each image into, in pixels, or 0 for whole images. The default
    is the `tile` given to `load`."""


@dataclass(frozen=True)
class Predictor:
    """Runs a model on frames, and keeps the detections that the user asked for."""

    runner: Runner
    model_path: str  # Or a pretrained model's name.
    selection: Selection
    tile_size: int  # In pixels, or 0 for whole images.

    def __call__(self, frame: Frame) -> Detections:
        """Returns the detections in one frame."""
        (detections,) = self.each([frame])
        return detections

    def each(self, frames: Iterable[Frame]) -> Iterator[Detections]:
        """Yields each frame's detections in order, and runs the frames in batches.

        Up to a batch of frames is taken from `frames` before the first result is yielded. If
        `frames` raises an exception, the results of the frames before it are yielded first.
        """
        for frame, found in paired_with_results(frames, self._detect_each):
            yield self._as_detections(found, frame)

    def with_min_scores(self, min_scores: MinScores) -> "Predictor":
        return replace(self, selection=self.selection.with_min_scores(min_scores))

    def _detect_each(self, frames: Iterable[Frame]) -> Iterable[Instances]:
        images = (frame.pixels for frame in frames)
        return by_tiles(self.runner.detect_each, images, self.tile_size)

    def _as_detections(self, found: Instances, frame: Frame) -> Detections:
        """Filters a frame's raw detections, adds class names, and scales masks to the image."""
        card = self.runner.card
        found = self.selection(found)
        ids = found.classes.astype(np.int64)
        cropped_masks = None
        if found.box_masks is not None:
            cropped_masks = masks.paste_all(found.box_masks, found.boxes, frame.pixels.shape[:2])
        return Detections(
            boxes=found.boxes,
            scores=found.scores,
            classes=ids,
            names=list(map(card.name_of, ids.tolist())),
            cropped_masks=cropped_masks,
            image=frame.pixels,
            path=frame.path,
            frame=frame.number,
            time=frame.time,
            keypoints=found.keypoints,
            keypoint_scores=found.keypoint_scores,
            keypoint_names=card.keypoint_names or numbered(found.num_keypoints),
            keypoint_edges=card.keypoint_edges,
            category_ids={id_: card.category_id(id_) for id_ in set(ids.tolist())},
        )

"""What a detector found in one image."""

import functools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base.runtime import optional_module
from object_detection._src.datasets.masks import CroppedMask, CroppedMasks
from object_detection._src.inference import drawing

Rows = slice | Sequence[int] | NDArray[Any]
_PER_OBJECT = "boxes", "scores", "classes", "cropped_masks", "keypoints", "keypoint_scores"
_MAX_WHOLE_MASK_BYTES = 2**28  # For supervision.


class Detection(NamedTuple):
    """One row of `Detections`, in plain Python values."""

    name: str
    score: float
    class_id: int
    box: tuple[float, ...]  # ymin, xmin, ymax, xmax, as fractions.
    xyxy: tuple[float, ...]  # xmin, ymin, xmax, ymax, in pixels.
    cropped_mask: CroppedMask | None
    keypoints: dict[str, tuple[float, ...]] | None  # By name: x and y in pixels, and the score.

    @property
    def mask(self) -> NDArray[np.bool_] | None:
        """[H, W]: the mask at the image's size, which is made on each use. None without masks."""
        return None if self.cropped_mask is None else np.asarray(self.cropped_mask)


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects that were found in one image, best first. A notebook shows it as a picture.

    A slice, a list of rows or a boolean array selects some of them. Iterating, or one row's number,
    gives an object's `name`, `score`, `class_id`, `box`, `xyxy`, `mask`, `cropped_mask` and
    `keypoints`. The keypoints are a dict from each name to x and y in pixels, and the score.

    Attributes:
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the upright image.
        scores: [N], from 0 to 1.
        classes: [N]: label-map ids, from 1.
        names: Each object's class name, or its id as text if the model has no label map.
        cropped_masks: Each object's mask within its box, as `pixels` [h, w] that start at the
            image's row `top` and column `left`. None if the model has no masks.
        image: [H, W, 3]: the upright RGB image.
        path: The file that the image came from, or None.
        frame: The image's number within a video or from a camera, from 0, or None.
        keypoints: [N, K, 2]: y, x, as fractions of the image. None if the model has none.
        keypoint_scores: [N, K]: the chance that each is in view, or None.
        keypoint_names: The K names.
        keypoint_edges: The pairs of keypoints that a drawing joins, by their indices.
        category_ids: The user's own COCO category id of each class id, where the two differ.

    Example:
        found = detector.predict("photo.jpg")
        for each in found[found.scores > 0.5]:
            print(each.name, each.xyxy)
        found.save("found.jpg")
    """

    boxes: NDArray[np.float32]
    scores: NDArray[np.float32]
    classes: NDArray[np.int64]
    names: list[str]
    cropped_masks: CroppedMasks | None = field(repr=False)
    image: NDArray[np.uint8] = field(repr=False)
    path: str | None = None
    frame: int | None = None
    keypoints: NDArray[np.float32] | None = field(default=None, repr=False)
    keypoint_scores: NDArray[np.float32] | None = field(default=None, repr=False)
    keypoint_names: Sequence[str] = field(default=(), repr=False)
    keypoint_edges: Sequence[tuple[int, int]] = field(default=(), repr=False)
    category_ids: Mapping[int, int] = field(default_factory=dict, repr=False)

    @property
    def xyxy(self) -> NDArray[np.float32]:
        """[N, 4]: xmin, ymin, xmax, ymax, in pixels of the upright image."""
        return self.boxes[:, [1, 0, 3, 2]] * np.array(self.image.shape[1::-1] * 2, np.float32)

    @functools.cached_property
    def masks(self) -> NDArray[np.bool_] | None:
        """[N, H, W]: the masks at the image's size, made on first use. None without masks."""
        return None if self.cropped_masks is None else np.asarray(self.cropped_masks)

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        boxes, xyxy = (map(tuple, values.tolist()) for values in (self.boxes, self.xyxy))
        masks = [None] * len(self) if self.cropped_masks is None else self.cropped_masks
        scores, ids = self.scores.tolist(), self.classes.tolist()
        return map(Detection, self.names, scores, ids, boxes, xyxy, masks, self._named_keypoints())

    @overload
    def __getitem__(self, rows: int) -> Detection: ...
    @overload
    def __getitem__(self, rows: Rows) -> "Detections": ...
    def __getitem__(self, rows: int | Rows) -> "Detection | Detections":
        if isinstance(rows, int | np.integer):
            return next(iter(self[[rows]]))
        picks = np.arange(len(self))[rows]
        arrays = {name: getattr(self, name) for name in _PER_OBJECT}
        chosen = {name: values[picks] for name, values in arrays.items() if values is not None}
        return replace(self, names=[self.names[row] for row in picks], **chosen)

    def draw(self) -> Image.Image:
        """Returns the image at its own size, with the detections on it."""
        return drawing.marked(Image.fromarray(self.image), self._marks())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes what `draw` returns, as a .jpg or a .png. Only an earlier drawing is replaced."""
        drawing.save(self.draw(), os.fspath(path))

    def to_json(self) -> str:
        """Returns a list of the objects, as in COCO's results.

        Each has `category_id`, `category_name`, `score`, and a `bbox` of x, y, width and height in
        pixels. A mask is a run-length `segmentation`. `keypoints` are each one's x, y and score.
        """
        return json.dumps(self.coco_results())

    def coco_results(self) -> list[dict[str, Any]]:
        """Returns the rows of `to_json` as dicts."""
        return [_coco_result(detection, self.category_ids) for detection in self]

    def to_supervision(self) -> Any:
        """Returns a `supervision.Detections`, for that package's trackers, zones and drawings.

        Masks that would take over 256 MiB as an array are given as a `supervision.CompactMask`.
        """
        supervision = optional_module("supervision", "supervision")
        return supervision.Detections(
            xyxy=self.xyxy,
            mask=self._supervision_masks(supervision),
            confidence=self.scores,
            class_id=self.classes,
            data={"class_name": np.array(self.names, str)},
        )

    def _supervision_masks(self, supervision: Any) -> Any:
        size = self.image.shape[:2]
        if self.cropped_masks is None or len(self) * size[0] * size[1] <= _MAX_WHOLE_MASK_BYTES:
            return self.masks
        rles = [mask.to_rle() for mask in self.cropped_masks]
        return supervision.CompactMask.from_coco_rle(rles, self.xyxy, size)

    def _repr_png_(self) -> bytes:
        return drawing.encoded(drawing.marked(drawing.as_panel(self.image), self._marks()))

    def _named_keypoints(self) -> list[dict[str, tuple[float, ...]] | None]:
        if self.keypoints is None or self.keypoint_scores is None:
            return [None] * len(self)
        xy = self.keypoints[..., ::-1] * self.image.shape[1::-1]
        rows = np.dstack([xy, self.keypoint_scores]).tolist()
        return [dict(zip(self.keypoint_names, map(tuple, row), strict=True)) for row in rows]

    def _marks(self) -> list[drawing.Mark]:
        points = drawing.in_view(self.keypoints, self.keypoint_scores, len(self))
        return [
            drawing.Mark(
                x.box,
                x.class_id,
                f"{x.name} {x.score:.0%}",
                x.cropped_mask,
                own,
                self.keypoint_edges,
            )
            for x, own in zip(self, points, strict=True)
        ]


def _coco_result(detection: Detection, category_ids: Mapping[int, int]) -> dict[str, Any]:
    xmin, ymin, xmax, ymax = detection.xyxy
    row: dict[str, Any] = {
        "category_id": category_ids.get(detection.class_id, detection.class_id),
        "category_name": detection.name,
        "bbox": [round(value, 2) for value in (xmin, ymin, xmax - xmin, ymax - ymin)],
        "score": round(detection.score, 5),
    }
    if detection.cropped_mask is not None:
        row["segmentation"] = detection.cropped_mask.to_rle()
    if detection.keypoints is not None:
        row["keypoints"] = [round(x, 3) for point in detection.keypoints.values() for x in point]
    return row

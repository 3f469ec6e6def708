"""What a detector found in one image."""

import json
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base.runtime import optional_module
from object_detection._src.inference import drawing, masks

Rows = slice | Sequence[int] | NDArray[Any]
_PER_OBJECT = "boxes", "scores", "classes", "masks", "keypoints", "keypoint_scores"


class Detection(NamedTuple):
    """One row of `Detections`, in plain Python values."""

    name: str
    score: float
    class_id: int
    box: tuple[float, ...]  # ymin, xmin, ymax, xmax, as fractions.
    xyxy: tuple[float, ...]  # xmin, ymin, xmax, ymax, in pixels.
    mask: NDArray[np.bool_] | None
    keypoints: dict[str, tuple[float, ...]] | None  # By name: x and y in pixels, and the score.


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects that were found in one image, best first. A notebook shows it as a picture.

    A slice, a list of rows or a boolean array selects some of them. Iterating, or one row's number,
    gives an object's `name`, `score`, `class_id`, `box`, `xyxy`, `mask` and `keypoints`. Those are
    a dict from each name to x and y in pixels, and the score.

    Attributes:
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the upright image.
        scores: [N], from 0 to 1.
        classes: [N]: label-map ids, from 1.
        names: Each object's class name, or its id as text if the model has no label map.
        masks: [N, H, W], or None if the model has none.
        image: [H, W, 3]: the upright RGB image.
        path: The file that the image came from, or None.
        frame: The image's number within a video or from a camera, from 0, or None.
        keypoints: [N, K, 2]: y, x, as fractions of the image. None if the model has none.
        keypoint_scores: [N, K]: the chance that each is in view, or None.
        keypoint_names: The K names.
        keypoint_edges: The pairs of keypoints that a drawing joins, by their indices.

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
    masks: NDArray[np.bool_] | None = field(repr=False)
    image: NDArray[np.uint8] = field(repr=False)
    path: str | None = None
    frame: int | None = None
    keypoints: NDArray[np.float32] | None = field(default=None, repr=False)
    keypoint_scores: NDArray[np.float32] | None = field(default=None, repr=False)
    keypoint_names: Sequence[str] = field(default=(), repr=False)
    keypoint_edges: Sequence[tuple[int, int]] = field(default=(), repr=False)

    @property
    def xyxy(self) -> NDArray[np.float32]:
        """[N, 4]: xmin, ymin, xmax, ymax, in pixels of the upright image."""
        return self.boxes[:, [1, 0, 3, 2]] * np.array(self.image.shape[1::-1] * 2, np.float32)

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[Detection]:
        boxes, xyxy = (map(tuple, values.tolist()) for values in (self.boxes, self.xyxy))
        masks = [None] * len(self) if self.masks is None else self.masks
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
        return json.dumps(list(map(coco_result, self)))

    def to_supervision(self) -> Any:
        """Returns a `supervision.Detections`, for that package's trackers, zones and drawings."""
        return optional_module("supervision", "supervision").Detections(
            xyxy=self.xyxy,
            mask=self.masks,
            confidence=self.scores,
            class_id=self.classes,
            data={"class_name": np.array(self.names, str)},
        )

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
                x.box, x.class_id, f"{x.name} {x.score:.0%}", x.mask, own, self.keypoint_edges
            )
            for x, own in zip(self, points, strict=True)
        ]


def coco_result(detection: Detection) -> dict[str, Any]:
    xmin, ymin, xmax, ymax = detection.xyxy
    row: dict[str, Any] = {
        "category_id": detection.class_id,
        "category_name": detection.name,
        "bbox": [round(value, 2) for value in (xmin, ymin, xmax - xmin, ymax - ymin)],
        "score": round(detection.score, 5),
    }
    if detection.mask is not None:
        row["segmentation"] = masks.encode(detection.mask)
    if detection.keypoints is not None:
        row["keypoints"] = [round(x, 3) for point in detection.keypoints.values() for x in point]
    return row

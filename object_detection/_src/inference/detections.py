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


class Detection(NamedTuple):
    """One row of `Detections`, in plain Python values."""

    name: str
    score: float
    class_id: int
    box: tuple[float, ...]  # ymin, xmin, ymax, xmax, as fractions.
    xyxy: tuple[float, ...]  # xmin, ymin, xmax, ymax, in pixels.
    mask: NDArray[np.bool_] | None


@dataclass(frozen=True, eq=False)
class Detections:
    """The objects that were found in one image, best first. A notebook shows it as a picture.

    A slice, a list of rows or a boolean array selects some of them. Iterating, or one row's number,
    gives an object's `name`, `score`, `class_id`, `box`, `xyxy` and `mask`.

    Attributes:
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the upright image.
        scores: [N], from 0 to 1.
        classes: [N]: label-map ids, from 1.
        names: Each object's class name, or its id as text if the model has no label map.
        masks: [N, H, W], or None if the model has none.
        image: [H, W, 3]: the upright RGB image.
        path: The file that the image came from, or None.
        frame: The image's number within a video or from a camera, from 0, or None.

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
        return map(Detection, self.names, scores, ids, boxes, xyxy, masks)

    @overload
    def __getitem__(self, rows: int) -> Detection: ...
    @overload
    def __getitem__(self, rows: Rows) -> "Detections": ...
    def __getitem__(self, rows: int | Rows) -> "Detection | Detections":
        if isinstance(rows, int | np.integer):
            return next(iter(self[[rows]]))
        picks = np.arange(len(self))[rows]
        return replace(
            self,
            boxes=self.boxes[picks],
            scores=self.scores[picks],
            classes=self.classes[picks],
            names=[self.names[row] for row in picks],
            masks=None if self.masks is None else self.masks[picks],
        )

    def draw(self) -> Image.Image:
        """Returns the image at its own size, with the detections on it."""
        return drawing.marked(Image.fromarray(self.image), self._marks())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Writes what `draw` returns, as a .jpg or a .png. Only an earlier drawing is replaced."""
        drawing.save(self.draw(), os.fspath(path))

    def to_json(self) -> str:
        """Returns a list of the objects, as in COCO's results.

        Each has `category_id`, `category_name`, `score`, and a `bbox` of x, y, width and height in
        pixels. A mask is a run-length `segmentation`.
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

    def _marks(self) -> list[drawing.Mark]:
        return [drawing.Mark(x.box, x.class_id, f"{x.name} {x.score:.0%}", x.mask) for x in self]


def coco_result(detection: Detection) -> dict[str, Any]:
    xmin, ymin, xmax, ymax = detection.xyxy
    row = {
        "category_id": detection.class_id,
        "category_name": detection.name,
        "bbox": [round(value, 2) for value in (xmin, ymin, xmax - xmin, ymax - ymin)],
        "score": round(detection.score, 5),
    }
    return row if detection.mask is None else row | {"segmentation": masks.encode(detection.mask)}

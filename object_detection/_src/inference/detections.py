"""Defines `Detections`, the result of running a detector on one image."""

import collections
import functools
import json
import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple, overload

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base.errors import UserError
from object_detection._src.base.runtime import optional_module
from object_detection._src.inference import drawing
from object_detection._src.structures.masks import CroppedMask, CroppedMasks

Rows = slice | Sequence[int] | NDArray[Any]
_PER_OBJECT = (
    *("boxes", "scores", "classes", "cropped_masks"),
    *("keypoints", "keypoint_scores", "track_ids"),
)
_CLASSES_IN_REPR = 4
_MAX_WHOLE_MASK_BYTES = 2**28  # Above this size, `to_supervision` returns compact masks.


class Detection(NamedTuple):
    """One detected object, as plain Python values: a row of `Detections`."""

    name: str
    score: float
    class_id: int
    box: tuple[float, ...]  # ymin, xmin, ymax, xmax, as fractions of the image.
    xyxy: tuple[float, ...]  # xmin, ymin, xmax, ymax, in pixels.
    cropped_mask: CroppedMask | None
    keypoints: dict[str, tuple[float, ...]] | None  # By name: x and y in pixels, and the score.
    track_id: int | None = None

    @property
    def mask(self) -> NDArray[np.bool_] | None:
        """The object's mask [H, W] at the image's size, or None if the model predicts no masks.

        The array is built again on each access.
        """
        if self.cropped_mask is None:
            return None
        return np.asarray(self.cropped_mask)


@dataclass(frozen=True, eq=False, repr=False)
class Detections:
    """The objects that were detected in one image, in order of descending score.

    Indexing with a slice, a list of indices or a boolean array selects a subset of the objects.
    Iterating, or indexing with an integer, gives single objects, each with `name`, `score`,
    `class_id`, `box`, `xyxy`, `mask`, `cropped_mask`, `keypoints` and `track_id`. An object's
    `keypoints` are a dict from each keypoint's name to its x and y in pixels, and its score.

    A notebook displays the detections drawn on the image.

    Attributes:
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the height and width of `image`.
        scores: [N], from 0 to 1.
        classes: [N]: label-map ids, from 1.
        names: Each object's class name, or its id as text if the model has no label map.
        cropped_masks: Each object's mask, cropped to its box. A cropped mask has `pixels` [h, w],
            and `top` and `left`, the position of the crop in the image. None if the model has no
            masks.
        image: [H, W, 3]: the RGB image, with its EXIF orientation applied.
        path: The file that the image came from, or None.
        frame: The image's number within a video or from a camera, from 0, or None.
        time: The frame's time in seconds from the start of the video or camera stream, or None.
        track_ids: [N]: each object's id, from 1, which is the same in every frame that shows the
            object. None unless the detections come from `Detector.track`.
        keypoints: [N, K, 2]: y, x, as fractions of the image. None if the model has none.
        keypoint_scores: [N, K]: the probability that each keypoint is visible, or None.
        keypoint_names: The names of the K keypoints.
        keypoint_edges: The skeleton: index pairs of the keypoints that a drawing joins with lines.
        category_ids: Maps a class id to the category id in the user's COCO annotations, for the
            classes where the two ids differ.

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
    cropped_masks: CroppedMasks | None
    image: NDArray[np.uint8]
    path: str | None = None
    frame: int | None = None
    keypoints: NDArray[np.float32] | None = None
    keypoint_scores: NDArray[np.float32] | None = None
    keypoint_names: Sequence[str] = ()
    keypoint_edges: Sequence[tuple[int, int]] = ()
    category_ids: Mapping[int, int] = field(default_factory=dict)
    time: float | None = None
    track_ids: NDArray[np.int64] | None = None

    @property
    def xyxy(self) -> NDArray[np.float32]:
        """The boxes [N, 4] as xmin, ymin, xmax, ymax, in pixels of `image`."""
        height, width = self.image.shape[:2]
        return self.boxes[:, [1, 0, 3, 2]] * np.array([width, height, width, height], np.float32)

    @functools.cached_property
    def masks(self) -> NDArray[np.bool_] | None:
        """The objects' masks [N, H, W] at the image's size, or None if the model predicts none.

        The array is built on first access.
        """
        if self.cropped_masks is None:
            return None
        return np.asarray(self.cropped_masks)

    def __len__(self) -> int:
        return len(self.scores)

    def __repr__(self) -> str:
        """Returns one line, such as `<Detections in 'a.jpg': 2 cat, 1 dog>`."""
        place = ""
        if self.path is not None:
            place += f" in {os.path.basename(self.path)!r}"
        if self.frame is not None:
            place += f" at frame {self.frame}"
        commonest = collections.Counter(self.names).most_common(_CLASSES_IN_REPR)
        parts = [f"{count} {name}" for name, count in commonest]
        num_others = len(self) - sum(count for _, count in commonest)
        if num_others:
            parts.append(f"{num_others} more")
        return f"<Detections{place}: {', '.join(parts) or 'none'}>"

    def __iter__(self) -> Iterator[Detection]:
        xyxy = self.xyxy
        keypoints = self._named_keypoints()
        for row, name in enumerate(self.names):
            cropped_mask = None
            if self.cropped_masks is not None:
                cropped_mask = self.cropped_masks[row]
            track_id = None
            if self.track_ids is not None:
                track_id = int(self.track_ids[row])
            yield Detection(
                name=name,
                score=float(self.scores[row]),
                class_id=int(self.classes[row]),
                box=tuple(self.boxes[row].tolist()),
                xyxy=tuple(xyxy[row].tolist()),
                cropped_mask=cropped_mask,
                keypoints=keypoints[row],
                track_id=track_id,
            )

    @overload
    def __getitem__(self, rows: int) -> Detection: ...
    @overload
    def __getitem__(self, rows: Rows) -> "Detections": ...
    def __getitem__(self, rows: int | Rows) -> "Detection | Detections":
        if isinstance(rows, int | np.integer):
            return next(iter(self[[rows]]))
        indices = np.arange(len(self))[rows]
        arrays = {name: getattr(self, name) for name in _PER_OBJECT}
        chosen = {name: values[indices] for name, values in arrays.items() if values is not None}
        return replace(self, names=[self.names[row] for row in indices], **chosen)

    def draw(self, *, captions: bool = True) -> Image.Image:
        """Returns a copy of the image, at its original size, with the detections drawn on it.

        Args:
            captions: Whether to write each object's class, with its score or its track id. In a
                crowd, a caption is left out if it would cover a higher-scoring object's caption.
        """
        marks = self._marks()
        if not captions:
            marks = [mark._replace(caption="") for mark in marks]
        picture = Image.fromarray(self.image)
        drawing.draw_marks(picture, marks)
        return picture

    def save(self, path: str | os.PathLike[str], *, captions: bool = True) -> None:
        """Saves the image with the detections drawn on it, as a .jpg or a .png file.

        An existing file is replaced only if it is a drawing that this package saved.
        """
        drawing.save(self.draw(captions=captions), os.fspath(path))

    def to_json(self) -> str:
        """Returns the detections as a JSON list in COCO's results format.

        Each object has `category_id`, `category_name`, `score`, and a `bbox` of x, y, width and
        height in pixels. A mask is a run-length encoded `segmentation`. `keypoints` is a flat list
        of each keypoint's x, y and score. A tracked object also has `track_id`.
        """
        return json.dumps(self.coco_results())

    def coco_results(self) -> list[dict[str, Any]]:
        """Returns the detections in COCO's results format, as the dicts that `to_json` encodes."""
        return [_coco_result(detection, self.category_ids) for detection in self]

    def to_mot(self) -> str:
        """Returns this frame's tracked objects in the MOTChallenge text format, one line each.

        A line is `frame,id,left,top,width,height,score,-1,-1,-1`, and ends in a newline. The box is
        in pixels. The format counts frames from 1, so the first column is `self.frame + 1`.

        Raises:
            UserError: If the detections do not come from `Detector.track`.
        """
        if self.track_ids is None or self.frame is None:
            raise UserError("These detections have no track ids. Use `Detector.track`.")
        lines = []
        for detection in self:
            left, top, right, bottom = detection.xyxy
            box = f"{left:.2f},{top:.2f},{right - left:.2f},{bottom - top:.2f}"
            score = f"{detection.score:.5f}"
            lines.append(f"{self.frame + 1},{detection.track_id},{box},{score},-1,-1,-1\n")
        return "".join(lines)

    def to_supervision(self) -> Any:
        """Returns a `supervision.Detections`, for that package's zones, counters and drawings.

        Masks that would take over 256 MiB as an array are given as a `supervision.CompactMask`.
        """
        supervision = optional_module("supervision", "supervision")
        return supervision.Detections(
            xyxy=self.xyxy,
            mask=self._supervision_masks(supervision),
            confidence=self.scores,
            class_id=self.classes,
            tracker_id=self.track_ids,
            data={"class_name": np.array(self.names, str)},
        )

    def _supervision_masks(self, supervision: Any) -> Any:
        """Returns the masks as an array, or as a `supervision.CompactMask` if they are large."""
        size = self.image.shape[:2]
        if self.cropped_masks is None or len(self) * size[0] * size[1] <= _MAX_WHOLE_MASK_BYTES:
            return self.masks
        rles = [mask.to_rle() for mask in self.cropped_masks]
        return supervision.CompactMask.from_coco_rle(rles, self.xyxy, size)

    def _repr_png_(self) -> bytes:
        """Returns the drawing as a PNG, for display in a notebook."""
        return drawing.encoded(drawing.marked(drawing.as_panel(self.image), self._marks()))

    def _named_keypoints(self) -> list[dict[str, tuple[float, ...]] | None]:
        """Returns each object's keypoints by name, as (x, y, score) with x and y in pixels."""
        if self.keypoints is None or self.keypoint_scores is None:
            return [None] * len(self)
        xy = self.keypoints[..., ::-1] * self.image.shape[1::-1]
        rows = np.dstack([xy, self.keypoint_scores]).tolist()
        return [dict(zip(self.keypoint_names, map(tuple, row), strict=True)) for row in rows]

    def _marks(self) -> list[drawing.Mark]:
        """Returns the box, caption, mask and keypoints to draw for each object."""
        visible_keypoints = drawing.in_view(self.keypoints, self.keypoint_scores, len(self))
        return [
            drawing.Mark(
                detection.box,
                detection.class_id,
                _caption(detection),
                detection.cropped_mask,
                keypoints,
                self.keypoint_edges,
            )
            for detection, keypoints in zip(self, visible_keypoints, strict=True)
        ]


def _caption(detection: Detection) -> str:
    """Returns a caption such as "cat 87%", or "cat #3" for a tracked object."""
    if detection.track_id is None:
        return f"{detection.name} {detection.score:.0%}"
    return f"{detection.name} #{detection.track_id}"


def _coco_result(detection: Detection, category_ids: Mapping[int, int]) -> dict[str, Any]:
    """Returns one detection as a dict in COCO's results format."""
    xmin, ymin, xmax, ymax = detection.xyxy
    row: dict[str, Any] = {
        "category_id": category_ids.get(detection.class_id, detection.class_id),
        "category_name": detection.name,
        "bbox": [round(value, 2) for value in (xmin, ymin, xmax - xmin, ymax - ymin)],
        "score": round(detection.score, 5),
    }
    if detection.track_id is not None:
        row["track_id"] = detection.track_id
    if detection.cropped_mask is not None:
        row["segmentation"] = detection.cropped_mask.to_rle()
    if detection.keypoints is not None:
        row["keypoints"] = [round(x, 3) for point in detection.keypoints.values() for x in point]
    return row


def thumbnail(found: Detections, side: int) -> Image.Image:
    """Returns the image with its detections drawn, shrunk to fit a square of `side` pixels."""
    picture = Image.fromarray(found.image)
    picture.thumbnail((side, side))
    return drawing.marked(picture, found._marks())

"""An image with its checked objects, ready to be stored upright with boxes in fractions."""

import collections
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import limits
from object_detection._src.datasets.annotations import Detail, ImageEntry, Shape
from object_detection._src.datasets.examples import CLIPPED, DROPPED
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.images import (
    ORIENTATIONS,
)
from object_detection._src.datasets.ledger import Ledger, Reason
from object_detection._src.datasets.pictures import StoredImage

_FAR_OUTSIDE = 2.0
_STRAY_KEYPOINTS = "Keypoints lie far outside their box. Are they in its unit, with x before y?"
_IGNORED = Reason("crowds and ignore regions, neither objects nor background")
_NO_AREA = Reason("no area", DROPPED)
_NO_BOX = Reason("gives no box", "Shapes give no box, and are left out.")
_NO_OBJECT = Reason(
    "none of its shapes gives a box",
    "Images are left out, because they have objects but no usable box.",
)
_DROPPED: dict[Detail, str] = {
    "angle": "Angles are dropped: a rotated shape becomes the upright box around it.",
    "confidence": "Boxes have a confidence or a track id, which is dropped. Are they predictions?",
    "keypoints": "Keypoints are dropped. The boxes are used. To learn them, add --task keypoints.",
    "record_keypoints": "Keypoints are dropped. To keep them, name these records in a config.",
    "mask": "Masks of this form are dropped. The boxes are used.",
    "weight": "Objects' weights are dropped. To keep them, name these records in a config.",
}


@dataclass(frozen=True)
class CheckedEntry:
    """One annotation's usable objects."""

    entry: ImageEntry
    frame: tuple[int, int]  # The height and width of the image as it was labelled.
    shapes: Sequence[Shape]
    boxes: NDArray[np.float64]  # [N, 4]: ymin, xmin, ymax, xmax, as fractions of the upright image.

    @property
    def objects(self) -> list[Shape]:
        """The shapes that are learnt and scored, which crowds and ignore regions are not."""
        return [shape for shape in self.shapes if not shape.is_crowd]


@dataclass(frozen=True, eq=False)
class CheckedSample:
    """One image, with the usable objects of every annotation of it."""

    picture: StoredImage
    parts: Sequence[CheckedEntry]
    folder: Folder

    @property
    def entry(self) -> ImageEntry:
        return self.parts[0].entry

    @property
    def path(self) -> str:
        """The image's path within DATA, or the name that its annotation file has for it."""
        entry = self.entry
        return self.folder.relative(entry.path) if entry.path else entry.image.replace("\\", "/")

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def shapes(self) -> list[Shape]:
        return [shape for part in self.parts for shape in part.shapes]

    @property
    def objects(self) -> list[Shape]:
        """The shapes that are learnt and scored, which crowds and ignore regions are not."""
        return [shape for part in self.parts for shape in part.objects]

    @property
    def boxes(self) -> NDArray[np.float64]:
        return np.concatenate([part.boxes for part in self.parts])

    def with_objects_alone(self) -> "CheckedSample":
        """Returns the sample without its crowds and ignore regions, for statistics of objects."""
        parts = []
        for part in self.parts:
            is_object = np.array([not shape.is_crowd for shape in part.shapes], bool)
            parts.append(replace(part, shapes=part.objects, boxes=part.boxes[is_object]))
        return replace(self, parts=parts)


def check_samples(
    images: Sequence[Sequence[ImageEntry]],
    pictures: Mapping[ImageEntry, StoredImage],
    folder: Folder,
) -> list[CheckedSample]:
    """Takes the entries of each image. Clips boxes, and leaves out those that cannot be used."""
    ledger, samples, counts = folder.ledger, [], collections.Counter[str]()
    for entries in images:
        picture = pictures[entries[0]]
        sample = CheckedSample(
            picture, [_check(entry, picture, ledger) for entry in entries], folder
        )
        counts.update(found=sum(len(entry.shapes) for entry in entries), kept=len(sample.shapes))
        if len(sample.shapes) > limits.OBJECTS_PER_IMAGE:
            limit = f"{limits.OBJECTS_PER_IMAGE:,}"
            ledger.findings.error(f"{sample.path} has over {limit} objects. Cut it into tiles.")
        for part in sample.parts:
            ignored = len(part.shapes) - len(part.objects)
            ledger.leave_out_objects(part.entry, ignored, _IGNORED, part.entry.place)
        if sample.objects or not any(entry.unread for entry in entries):
            samples.append(sample)
            continue
        ledger.settle_image(sample.entry, used=False, reason=_NO_OBJECT.text)
        ledger.findings.warn(_NO_OBJECT.warning, sample.path)
        for entry in entries:
            ledger.leave_out("file", entry.source, Reason(_NO_OBJECT.text))
    if counts["found"] and 2 * counts["kept"] <= counts["found"]:
        ledger.findings.error(
            f"Only {counts['kept']:,} of {counts['found']:,} boxes can be used. If most are "
            "inverted, the columns were probably mixed up: xmax and ymax are edges. If a table "
            "has a width and a height there, add --box_format xywh."
        )
    elif images and not counts["kept"]:
        ledger.findings.error(f"{images[0][0].source}: no image has a box. Label some objects.")
    elif images and not any(sample.objects for sample in samples):
        ledger.findings.error(
            f"{images[0][0].source}: every annotation is a crowd or an ignore region, so there is "
            "nothing to learn or score. If those marked iscrowd are objects, add --crowds objects."
        )
    return samples


def _check(entry: ImageEntry, picture: StoredImage, ledger: Ledger) -> CheckedEntry:
    frame, findings = picture.frame(entry), ledger.findings
    for description in entry.unread:
        ledger.leave_out_objects(entry, 1, _NO_BOX, description)
    for detail in sorted({detail for shape in entry.shapes for detail in shape.dropped}):
        findings.warn(_DROPPED[detail], entry.place)
    for shape in filter(_has_stray_keypoints, entry.shapes):
        findings.warn(_STRAY_KEYPOINTS, f"{entry.place}: {shape.name!r}")
    raw = np.reshape([shape.box for shape in entry.shapes], (-1, 4))
    raw = raw if entry.in_fractions else raw / np.tile(frame, 2)
    boxes = raw.clip(0, 1)
    usable = np.asarray((boxes[:, 2:] > boxes[:, :2]).all(axis=1))
    is_clipped = (np.abs(boxes - raw) * np.tile(frame, 2) > 1).any(axis=1)
    for index in np.flatnonzero(is_clipped | ~usable):
        shape = entry.shapes[index]
        case = "{}: {!r} at ymin {:g}, xmin {:g}, ymax {:g}, xmax {:g}"
        case = case.format(entry.place, shape.name, *shape.box)
        if raw[index].max() > _FAR_OUTSIDE:
            problem = (
                "Boxes lie far outside their image. If it was made smaller after labelling, "
                "restore it, or write its former width and height into the annotation."
            )
            findings.error(problem, f"{case}, in {frame[1]}x{frame[0]} pixels")
        elif usable[index]:
            findings.warn(CLIPPED, case)
        else:
            ledger.leave_out_objects(entry, 1, _NO_AREA, case)
    if frame != picture.size:
        _, flip_y, flip_x = ORIENTATIONS[picture.orientation]
        boxes = boxes[:, [1, 0, 3, 2]]
        boxes = np.where([flip_y, flip_x] * 2, 1 - boxes[:, [2, 3, 0, 1]], boxes)
    shapes = [shape for shape, is_kept in zip(entry.shapes, usable, strict=True) if is_kept]
    return CheckedEntry(entry, frame, shapes, boxes[usable])


def _has_stray_keypoints(shape: Shape) -> bool:
    ymin, xmin, ymax, xmax = shape.box
    slack = max(ymax - ymin, xmax - xmin) / 2
    return any(
        not (ymin - slack <= y <= ymax + slack and xmin - slack <= x <= xmax + slack)
        for _, y, x in shape.keypoints
    )

"""Validates each image's annotations, and normalizes their boxes to the range 0 to 1.

The normalized boxes refer to the image with its EXIF orientation applied.
"""

import collections
import itertools
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import limits
from object_detection._src.base.wording import flag
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Ledger, Reason
from object_detection._src.data.formats.annotations import DroppedField, ImageEntry, Shape
from object_detection._src.data.ingest.pictures import StoredImage
from object_detection._src.data.records.examples import CLIPPED, DROPPED
from object_detection._src.structures.orientations import ORIENTATIONS

_FAR_OUTSIDE = 2.0  # A coordinate above this multiple of the image's size is an error.
_STRAY_KEYPOINTS = (
    "Some keypoints lie far outside their box. Check that keypoints and boxes use the same unit, "
    "and that x comes before y."
)
_IGNORED = Reason("crowds and ignored regions, neither objects nor background")
_NO_AREA = Reason("no area", DROPPED)
_NO_BOX = Reason(
    "gives no box", "Some annotations cannot be converted to boxes, so they are left out."
)
_NO_OBJECT = Reason(
    "none of its shapes gives a box",
    "Some images are left out, because none of their annotations can be converted to a box.",
)


@dataclass(frozen=True)
class CheckedEntry:
    """One image's valid objects from one annotation file, with their normalized boxes."""

    entry: ImageEntry
    frame: tuple[int, int]  # The height and width of the image as it was labelled.
    shapes: Sequence[Shape]
    boxes: NDArray[np.float64]  # [N, 4]: ymin, xmin, ymax, xmax, normalized, after EXIF rotation.

    @property
    def objects(self) -> list[Shape]:
        """The annotated objects to train and evaluate on: all except crowds and ignored regions."""
        return [shape for shape in self.shapes if not shape.is_crowd]


@dataclass(frozen=True, eq=False)
class CheckedSample:
    """One image, with its validated objects from every annotation file that labels it."""

    picture: StoredImage
    parts: Sequence[CheckedEntry]  # One for each of the image's entries.
    folder: Folder
    # The classes that the image was labelled for, or None for all. An object of another class may
    # be in view without a box.
    labelled_classes: frozenset[str] | None = None
    source_name: str = ""  # The name of the image's source, if there are several sources.

    @property
    def entry(self) -> ImageEntry:
        """The image's annotations from the first file that labels it.

        This `ImageEntry` also holds the image's path and the splits that the image is in.
        """
        return self.parts[0].entry

    @property
    def path(self) -> str:
        """The image's path relative to the data set's root.

        For an image that is embedded in an annotation file, this is the name stored with the image.
        If several data sets are read together, the path starts with the name of the image's data
        set.
        """
        entry = self.entry
        if entry.path:
            path = self.folder.relative(entry.path)
        else:
            path = entry.image.replace("\\", "/")
        if self.source_name:
            return f"{self.source_name}/{path}"
        return path

    @property
    def name(self) -> str:
        return os.path.basename(self.path)

    @property
    def shapes(self) -> list[Shape]:
        """All of the image's valid annotated objects, including crowds and ignored regions."""
        return [shape for part in self.parts for shape in part.shapes]

    @property
    def objects(self) -> list[Shape]:
        """The annotated objects to train and evaluate on: all except crowds and ignored regions."""
        return [shape for part in self.parts for shape in part.objects]

    @property
    def boxes(self) -> NDArray[np.float64]:
        """The normalized boxes [N, 4] (ymin, xmin, ymax, xmax) of all objects, crowds included.

        The coordinates refer to the image with its EXIF orientation applied.
        """
        return np.concatenate([part.boxes for part in self.parts])

    def without_crowds(self) -> "CheckedSample":
        """Returns a copy without crowds and ignored regions, for computing object statistics."""
        parts = []
        for part in self.parts:
            is_object = np.array([not shape.is_crowd for shape in part.shapes], bool)
            parts.append(replace(part, shapes=part.objects, boxes=part.boxes[is_object]))
        return replace(self, parts=parts)

    def with_rows(self, is_kept: Sequence[bool], reason: Reason) -> "CheckedSample":
        """Returns a copy with only the objects for which `is_kept` is true.

        `is_kept` has one value for each item of `self.shapes`. Each removed object is recorded with
        `reason` in the ledger, the log of used and skipped data.
        """
        flags = iter(is_kept)
        parts = []
        for part in self.parts:
            own_flags = np.array(list(itertools.islice(flags, len(part.shapes))), bool)
            shapes = list(itertools.compress(part.shapes, own_flags))
            kept = replace(part, shapes=shapes, boxes=part.boxes[own_flags])
            num_dropped = len(part.objects) - len(kept.objects)
            self.folder.ledger.leave_out_objects(part.entry, num_dropped, reason, part.entry.place)
            parts.append(kept)
        return replace(self, parts=parts)

    def use(self, purpose: str) -> None:
        """Records that the image and its objects are used for `purpose`, such as "training".

        The record goes to the ledger, the log of used and skipped data.
        """
        ledger = self.folder.ledger
        ledger.record_image(self.entry, used=True, reason=purpose)
        for part in self.parts:
            if not part.entry.is_background:
                ledger.use_objects(part.entry, len(part.objects), purpose)

    def leave_out(self, reason: Reason) -> None:
        """Records that the image, its objects and its label files are not used, for `reason`.

        The record goes to the ledger, the log of used and skipped data.
        """
        ledger = self.folder.ledger
        ledger.record_image(self.entry, used=False, reason=reason.text)
        for part in self.parts:
            ledger.leave_out_objects(part.entry, len(part.objects), reason, self.path)
            ledger.leave_out("file", part.entry.source, Reason(reason.text))


def check_samples(
    images: Sequence[Sequence[ImageEntry]],
    pictures: Mapping[ImageEntry, StoredImage],
    folder: Folder,
) -> list[CheckedSample]:
    """Builds a `CheckedSample` for each image, clipping boxes and dropping invalid ones.

    An image without a usable object is dropped if it has an annotation that cannot be converted to
    a box, such as a line. Warnings and errors are reported to `folder.ledger.findings`.

    Args:
        images: For each image, its annotations from each file that labels it.
        pictures: Maps each `ImageEntry` in `images` to the metadata of its image file.
        folder: The data set's files.
    """
    ledger = folder.ledger
    samples = []
    counts = collections.Counter[str]()
    for entries in images:
        picture = pictures[entries[0]]
        parts = [_check_entry(entry, picture, ledger) for entry in entries]
        sample = CheckedSample(picture, parts, folder, entries[0].labelled_classes)
        counts.update(found=sum(len(entry.shapes) for entry in entries), kept=len(sample.shapes))
        if len(sample.shapes) > limits.OBJECTS_PER_IMAGE:
            limit = f"{limits.OBJECTS_PER_IMAGE:,}"
            ledger.findings.error(
                f"The image {sample.path} has over {limit} objects, which is the limit. Cut it "
                "into tiles."
            )
        for part in sample.parts:
            ignored = len(part.shapes) - len(part.objects)
            ledger.leave_out_objects(part.entry, ignored, _IGNORED, part.entry.place)
        if sample.objects or not any(entry.unread for entry in entries):
            samples.append(sample)
            continue
        sample.leave_out(_NO_OBJECT)
    if counts["found"] and 2 * counts["kept"] <= counts["found"]:
        ledger.findings.error(
            f"Only {counts['kept']:,} of {counts['found']:,} boxes can be used. If most boxes are "
            "inverted, the columns were probably mixed up: xmax and ymax must be the right and "
            "bottom edges. If those columns contain width and height, add "
            f"{flag('box_format', 'xywh')}."
        )
    elif images and not counts["kept"]:
        if folder.options.get("unlabelled_images") != "background":
            ledger.findings.error(
                f"{images[0][0].source}: no image has a box. Label some objects. "
                f"{advice_on_backgrounds()}"
            )
    elif images and not any(sample.objects for sample in samples):
        ledger.findings.error(
            f"{images[0][0].source}: every annotation is a crowd or an ignored region, so there is "
            "nothing to train on or evaluate. If the annotations marked iscrowd are single "
            f"objects, add {flag('crowds', 'objects')}."
        )
    return samples


def advice_on_backgrounds() -> str:
    """Returns advice for an error message: how to use data in which no image has an object."""
    return (
        "To use images without objects as negative examples beside other data, add "
        f"{flag('unlabelled_images', 'background')}."
    )


def _check_entry(entry: ImageEntry, picture: StoredImage, ledger: Ledger) -> CheckedEntry:
    """Normalizes and clips one image's boxes, drops those without area, and reports problems."""
    frame = picture.frame(entry)
    findings = ledger.findings
    for description in entry.unread:
        ledger.leave_out_objects(entry, 1, _NO_BOX, description)
    for field in sorted({field for shape in entry.shapes for field in shape.dropped}):
        findings.warn(_warnings_by_dropped_field()[field], entry.place)
    for shape in filter(_has_stray_keypoints, entry.shapes):
        findings.warn(_STRAY_KEYPOINTS, f"{entry.place}: {shape.name!r}")
    raw = np.reshape([shape.box for shape in entry.shapes], (-1, 4))
    if not entry.in_fractions:
        raw = raw / np.tile(frame, 2)
    boxes = raw.clip(0, 1)
    usable = np.asarray((boxes[:, 2:] > boxes[:, :2]).all(axis=1))
    is_clipped = (np.abs(boxes - raw) * np.tile(frame, 2) > 1).any(axis=1)
    for index in np.flatnonzero(is_clipped | ~usable):
        shape = entry.shapes[index]
        ymin, xmin, ymax, xmax = shape.box
        edges = f"ymin {ymin:g}, xmin {xmin:g}, ymax {ymax:g}, xmax {xmax:g}"
        case = f"{entry.place}: {shape.name!r} at {edges}"
        if raw[index].max() > _FAR_OUTSIDE:
            problem = (
                "Some boxes lie far outside their image. If the image was scaled down after "
                "labelling, restore the original, or write the original width and height in the "
                "annotation."
            )
            findings.error(problem, f"{case}, in an image of {frame[1]}x{frame[0]} pixels")
        elif usable[index]:
            findings.warn(CLIPPED, case)
        else:
            ledger.leave_out_objects(entry, 1, _NO_AREA, case)
    if frame != picture.size:  # The image was labelled without its EXIF rotation.
        _, flip_y, flip_x = ORIENTATIONS[picture.orientation]
        boxes = boxes[:, [1, 0, 3, 2]]
        boxes = np.where([flip_y, flip_x] * 2, 1 - boxes[:, [2, 3, 0, 1]], boxes)
    shapes = [shape for shape, is_kept in zip(entry.shapes, usable, strict=True) if is_kept]
    return CheckedEntry(entry, frame, shapes, boxes[usable])


def _has_stray_keypoints(shape: Shape) -> bool:
    """Returns whether a keypoint is outside the box by more than half the box's longer side."""
    ymin, xmin, ymax, xmax = shape.box
    slack = max(ymax - ymin, xmax - xmin) / 2
    return any(
        not (ymin - slack <= y <= ymax + slack and xmin - slack <= x <= xmax + slack)
        for _, y, x in shape.keypoints
    )


def _warnings_by_dropped_field() -> dict[DroppedField, str]:
    """Returns the warning for each annotation field that readers may drop, such as an angle."""
    return {
        "angle": (
            "Some boxes are rotated, which is not supported. Each rotated box becomes its "
            "axis-aligned bounding box."
        ),
        "confidence": (
            "Some boxes have a confidence or a track id, which training ignores. Check that the "
            "files contain ground truth and not predictions."
        ),
        "keypoints": (
            "The annotations have keypoints, which are dropped. Only the boxes are used. To train "
            f"on keypoints, add {flag('task', 'keypoints')}."
        ),
        "record_keypoints": (
            "The TFRecord files have keypoints, which are dropped when the files are read as "
            "labelled images. To keep the keypoints, use these files as the input_path of a "
            "pipeline config."
        ),
        "mask": (
            "Some masks are in an unsupported encoding, so they are dropped. Only the boxes are "
            "used."
        ),
        "weight": (
            "The TFRecord files have object weights, which are dropped when the files are read as "
            "labelled images. To keep the weights, use these files as the input_path of a pipeline "
            "config."
        ),
    }

"""Checks each image against its annotations, and stores it upright with boxes in fractions."""

import hashlib
import io
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection.core import files, limits
from object_detection.core.errors import UserError
from object_detection.core.findings import Findings
from object_detection.dataset_tools.annotations import Entry, Shape
from object_detection.dataset_tools.outlines import to_mask
from object_detection.dataset_tools.writer import LabelledImage, LabelledObject
from object_detection.inputs.examples import CLIPPED, DROPPED
from object_detection.inputs.images import (
    ORIENTATIONS,
    BadImageError,
    ImageInfo,
    decode_image,
    inspect_image,
    turned,
)
from object_detection.inputs.source import too_many_bad
from object_detection.reporting.progress import Counter

_WRONG_SIZE = (
    "Declared image sizes differ from the pixels. The real size is used, so if the images were "
    "resized after labelling, their boxes are misplaced."
)
_FAR_OUTSIDE = 2.0


@dataclass(frozen=True)
class Checked:
    entry: Entry
    digest: str
    num_bytes: int
    orientation: int
    frame: tuple[int, int]  # The height and width of the image as it was labelled.
    labelled_as_stored: bool  # The labelling tool ignored the EXIF rotation.
    shapes: Sequence[Shape]
    boxes: NDArray[np.float64]  # [N, 4], as fractions of the upright image.

    @property
    def name(self) -> str:
        return os.path.basename(self.entry.path or self.entry.image or self.entry.source)

    @property
    def size(self) -> tuple[int, int]:
        """Upright."""
        return self.frame[::-1] if self.labelled_as_stored else self.frame

    @property
    def class_names(self) -> set[str]:
        return {shape.name for shape in self.shapes}

    def labelled(
        self, ids: Mapping[str, int], names: Mapping[int, str], masks: bool
    ) -> LabelledImage:
        encoded = _read(self.entry)
        if self.orientation != 1:
            upright = turned(decode_image(encoded), self.orientation)
            encoded = _encoded(upright, "JPEG", quality=95, subsampling=0)
        objects = [
            LabelledObject(
                box,
                names[ids[shape.name]],
                ids[shape.name],
                self._mask(shape) if masks else None,
                shape.is_crowd,
                shape.difficult,
            )
            for shape, box in zip(self.shapes, self.boxes.tolist(), strict=True)
        ]
        return LabelledImage(self.name, encoded, *self.size, objects)

    def _mask(self, shape: Shape) -> bytes:
        assert shape.outline is not None
        mask = to_mask(shape.outline, self.frame, (1, 1) if self.entry.in_fractions else self.frame)
        if mask.shape != self.frame:
            raise UserError(
                f"{self.entry.source}: a mask of {self.name} is {mask.shape}, and the image "
                f"{self.frame}. Export the masks at the image's size."
            )
        return _encoded(turned(mask, self.orientation) if self.labelled_as_stored else mask, "PNG")


def check_images(entries: Sequence[Entry], findings: Findings) -> list[Checked]:
    counter, checked, bad = Counter("Checking images", len(entries)), [], []
    for entry in entries:
        counter.advance()
        try:
            encoded = _read(entry)
            checked.append(_check(entry, encoded, inspect_image(encoded, thorough=True), findings))
        except BadImageError as error:
            bad.append(f"{entry.path or f'{entry.source}: {entry.image}'}: {error.detail}")
    for case in bad:
        if too_many_bad(len(bad), len(entries)):
            findings.error("Too many images cannot be decoded. Replace or remove them.", case)
        else:
            findings.warn("Images cannot be decoded, and are left out.", case)
    total, kept = (sum(len(x.shapes) for x in xs) for xs in ([c.entry for c in checked], checked))
    if checked and 2 * kept <= total:
        findings.error(
            f"Only {kept:,} of {total:,} boxes can be used. If most are inverted, the columns were "
            "probably mixed up: xmax and ymax are edges, not a width and a height."
            if total
            else f"{entries[0].source}: no image has a box. Label some objects first."
        )
    return checked


def _check(entry: Entry, encoded: bytes, info: ImageInfo, findings: Findings) -> Checked:
    orientation = info.exif_orientation if info.exif_orientation in ORIENTATIONS else 1
    transposed, flip_y, flip_x = ORIENTATIONS[orientation]
    stored = info.height, info.width
    upright = stored[::-1] if transposed else stored
    as_stored = entry.size == stored != upright
    frame, place = stored if as_stored else upright, f"{entry.source}: {entry.image or entry.path}"
    if entry.size not in (None, frame) and entry.size and entry.shapes and not entry.in_fractions:
        sizes = f"declared {entry.size[1]}x{entry.size[0]}, stored {frame[1]}x{frame[0]}"
        findings.warn(_WRONG_SIZE, f"{place}: {sizes}")
    if len(entry.shapes) > limits.OBJECTS_PER_IMAGE:
        findings.error(f"{place} has over {limits.OBJECTS_PER_IMAGE:,} objects. Cut it into tiles.")
    raw = np.reshape([shape.box for shape in entry.shapes], (-1, 4))
    raw = raw if entry.in_fractions else raw / np.tile(frame, 2)
    boxes = raw.clip(0, 1)
    usable = np.asarray((boxes[:, 2:] > boxes[:, :2]).all(axis=1))
    for shape, before, after, kept in zip(entry.shapes, raw, boxes, usable, strict=True):
        case = "{}: {!r} at ymin {:g}, xmin {:g}, ymax {:g}, xmax {:g}"
        case = case.format(place, shape.name, *shape.box)
        if before.max() > _FAR_OUTSIDE:
            problem = "Boxes lie far outside their image. Was it made smaller after labelling?"
            findings.error(problem, f"{case}, in {frame[1]}x{frame[0]} pixels")
        elif not kept or (np.abs(after - before) * np.tile(frame, 2)).max() > 1:
            findings.warn(CLIPPED if kept else DROPPED, case)
    if as_stored:
        boxes = boxes[:, [1, 0, 3, 2]]
        boxes = np.where([flip_y, flip_x] * 2, 1 - boxes[:, [2, 3, 0, 1]], boxes)
    shapes = [shape for shape, kept in zip(entry.shapes, usable, strict=True) if kept]
    digest = hashlib.sha256(encoded).hexdigest()
    return Checked(
        entry, digest, len(encoded), orientation, frame, as_stored, shapes, boxes[usable]
    )


def _read(entry: Entry) -> bytes:
    if entry.read_embedded:
        return entry.read_embedded()
    try:
        return files.read(str(entry.path), limits.RECORD_BYTES)
    except OSError as error:
        raise BadImageError(str(error.strerror)) from None


def _encoded(pixels: NDArray[Any], kind: str, **options: int) -> bytes:
    file = io.BytesIO()
    Image.fromarray(np.ascontiguousarray(pixels)).save(file, kind, **options)
    return file.getvalue()

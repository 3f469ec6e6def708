"""Infers whether box coordinates are in pixels or are normalized to the image size."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.data.formats.annotations import Box, ImageEntry
from object_detection._src.data.ingest.pictures import StoredImage
from object_detection._src.data.interpretation.box_formats import decide_box_format

MAX_NORMALIZED = 1.5  # Normalized coordinates may exceed 1 a little.
_ENOUGH_BOXES = 20  # Fewer boxes could all lie in the image's top left quarter by chance.


def decide_units(pictures: Mapping[ImageEntry, StoredImage], findings: Findings) -> None:
    """Infers whether boxes are in pixels or normalized, and updates the annotations in place.

    The annotations are the keys of `pictures`. Each annotation file, or folder of per-image files,
    is decided separately. If a file leaves its box format open (xyxy, xywh or cxcywh), that is
    inferred too.

    A warning is given if all of a file's boxes lie in the top left quarter of their images, which
    suggests a wrong unit.
    """
    origins = collections.defaultdict(list)
    for entry in pictures:
        if entry.shapes and not entry.in_fractions:
            origins[entry.origin].append(entry)
    for (_, origin), entries in origins.items():
        _mark_normalized_entries(entries, origin, findings)
        if entries[0].box_formats:
            decide_box_format(entries, pictures, findings)
        image_sizes = []
        for entry in entries:
            if entry.in_fractions:
                image_sizes.append((1, 1))
            else:
                image_sizes.append(entry.size or pictures[entry].frame(entry))
        boxes = np.array([shape.box for entry in entries for shape in entry.shapes])
        box_counts = [len(entry.shapes) for entry in entries]
        sizes = np.tile(np.repeat(image_sizes, box_counts, axis=0), 2)
        is_percent = boxes.max() <= 101 and sizes.min() > 200
        if (is_percent or len(boxes) >= _ENOUGH_BOXES) and (boxes / sizes).max() < 0.5:
            findings.warn(
                "All boxes lie in the top left quarter of their images. The coordinates are read "
                "as pixels. Check that they are not percentages, and were not drawn on smaller "
                "copies of the images.",
                origin,
            )


def _mark_normalized_entries(
    entries: Sequence[ImageEntry], origin: str, findings: Findings
) -> None:
    """Finds the images whose boxes are normalized to [0, 1], and sets `entry.in_fractions`.

    In a folder with one annotation file per image, some files may use pixels and others normalized
    coordinates. A mix of both units within one file is reported as an error.

    Args:
        entries: The annotations of each image in one annotation file, or in one folder of per-image
            files.
        origin: The path of that file or folder, for messages.
        findings: Receives the notes and errors.
    """
    normalized = [
        entry
        for entry in entries
        if all(max(shape.box) <= MAX_NORMALIZED for shape in entry.shapes)
    ]
    if len(normalized) < len(entries):
        has_only_small_values = set(normalized)
        normalized = []
        for entry in entries:
            # Among pixel boxes, a tiny box with integer coordinates is only a slip of the mouse.
            if not any(_looks_normalized(shape.box) for shape in entry.shapes):
                continue
            if entry.is_sidecar and entry in has_only_small_values:
                normalized.append(entry)
            else:
                findings.error(
                    "The annotations mix normalized coordinates (0 to 1) and pixel coordinates. "
                    "Use one unit for all boxes.",
                    entry.place,
                )
    for entry in normalized:
        entry.in_fractions = True
        entry.shapes = [dataclasses.replace(shape, area=0) for shape in entry.shapes]
    if normalized:
        findings.note(
            f"The boxes of {len(normalized):,} images in {origin} are read as normalized "
            "coordinates (0 to 1)"
        )


def _looks_normalized(box: Box) -> bool:
    """Returns whether a box has an area, lies roughly in [0, 1], and has a non-integer value."""
    ymin, xmin, ymax, xmax = box
    has_area = ymin < ymax and xmin < xmax
    return has_area and min(box) > -0.5 and max(box) <= 1.05 and any(edge % 1 for edge in box)

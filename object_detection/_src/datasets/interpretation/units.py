"""Decides what the numbers of a file, or of a folder of sidecars, are measured in."""

import collections
import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.datasets.annotations import Box, ImageEntry
from object_detection._src.datasets.interpretation.box_formats import decide_box_format
from object_detection._src.datasets.pictures import StoredImage

_LARGEST_FRACTION = 1.5  # Fractions overshoot a little.
_ENOUGH_BOXES = 20  # For their places in the image to mean something.


def decide_units(pictures: Mapping[ImageEntry, StoredImage], findings: Findings) -> None:
    """Corrects the entries in place."""
    origins = collections.defaultdict(list)
    for entry in pictures:
        if entry.shapes and not entry.in_fractions:
            origins[entry.origin].append(entry)
    for (_, origin), entries in origins.items():
        _find_fractions(entries, origin, findings)
        if entries[0].box_formats:
            decide_box_format(entries, pictures, findings)
        frames = [(1, 1) if e.in_fractions else e.size or pictures[e].frame(e) for e in entries]
        boxes = np.array([shape.box for entry in entries for shape in entry.shapes])
        sizes = np.tile(np.repeat(frames, [len(entry.shapes) for entry in entries], axis=0), 2)
        is_percent = boxes.max() <= 101 and sizes.min() > 200
        if (is_percent or len(boxes) >= _ENOUGH_BOXES) and (boxes / sizes).max() < 0.5:
            findings.warn(
                "All boxes lie in the top left quarter of their images. They are read as pixels: "
                "are they percentages, or were they drawn on smaller copies?",
                origin,
            )


def _find_fractions(entries: Sequence[ImageEntry], origin: str, findings: Findings) -> None:
    small = [e for e in entries if all(max(s.box) <= _LARGEST_FRACTION for s in e.shapes)]
    if len(small) < len(entries):
        # Among pixels, a tiny box of whole numbers is only a slip of the mouse.
        suspects = [e for e in entries if any(_is_fractional(shape.box) for shape in e.shapes)]
        wholly = set(small)
        small = [entry for entry in suspects if entry.is_sidecar and entry in wholly]
        for entry in (e for e in suspects if not (e.is_sidecar and e in wholly)):
            findings.error("Files give some boxes as fractions, and others in pixels.", entry.place)
    for entry in small:
        entry.in_fractions = True
        entry.shapes = [dataclasses.replace(shape, area=0) for shape in entry.shapes]
    if small:
        findings.note(f"The boxes of {len(small):,} images in {origin} are read as fractions")


def _is_fractional(box: Box) -> bool:
    ymin, xmin, ymax, xmax = box
    has_area = ymin < ymax and xmin < xmax
    return has_area and min(box) > -0.5 and max(box) <= 1.05 and any(edge % 1 for edge in box)

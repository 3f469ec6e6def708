"""Tells crowds from painted objects, and gives ignore regions what their records need."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.datasets import geometry
from object_detection._src.datasets.annotations import IGNORE, ImageEntry, Shape
from object_detection._src.datasets.samples import CheckedEntry, CheckedSample


def decide_crowds(entries: Iterable[ImageEntry], choice: str | None, findings: Findings) -> None:
    """Turns the annotations that are marked iscrowd, and are no crowds, into objects, in place.

    Tools that export a painted mask as RLE set iscrowd for it, since COCO has RLE only there.
    A real crowd stands for the rest of a class's objects, beside many that are labelled singly.

    Args:
        entries: All of the data set's.
        choice: The value of --crowds.
        findings: Is told of the classes whose crowds were turned, or could be.
    """
    entries = list(entries)
    shapes = [shape for entry in entries for shape in entry.shapes]
    painted_classes = _painted_classes(shapes, findings) if choice is None else set()

    def is_object(shape: Shape) -> bool:
        if choice == "objects":
            return shape.may_be_object
        return shape.name in painted_classes and _is_rle_crowd(shape)

    for entry in entries:
        entry.shapes = [replace(s, is_crowd=False) if is_object(s) else s for s in entry.shapes]


def _is_rle_crowd(shape: Shape) -> bool:
    return shape.may_be_object and isinstance(shape.outline, dict)


def _painted_classes(shapes: Sequence[Shape], findings: Findings) -> set[str]:
    """Returns the classes that have RLE crowds and no single object."""
    objects = collections.Counter(shape.name for shape in shapes if not shape.is_crowd)
    crowds = collections.Counter(shape.name for shape in shapes if _is_rle_crowd(shape))
    painted = [name for name in crowds if not objects[name]]
    if painted:
        findings.note(
            f"All masks of {', '.join(painted)} are marked iscrowd, and are read as painted "
            "objects. If they are crowds, add --crowds ignore"
        )
    for name, count in crowds.items():
        if 0 < objects[name] < count:
            findings.error(
                "Most annotations of a class are masks marked iscrowd. Add --crowds objects if "
                "each is one painted object, or --crowds ignore if they are crowds.",
                f"{name!r}: {count:,} of {count + objects[name]:,}",
            )
    return set(painted)


def complete_ignore_regions(samples: Sequence[CheckedSample]) -> list[CheckedSample]:
    """Returns the samples with a class for each ignore region, and an outline if objects have one.

    A record's row has one class, and evaluation excuses only detections of that class. A region
    without a class is therefore repeated for every class.
    """
    objects = [shape for sample in samples for shape in sample.objects]
    classes = sorted({shape.name for shape in objects})
    has_outlines = any(shape.outline is not None for shape in objects)

    def rows_for(shape: Shape) -> list[Shape]:
        if shape.is_crowd and has_outlines and shape.outline is None:
            shape = replace(shape, outline=[geometry.corners(shape.box)])
        if shape.name == IGNORE:
            return [replace(shape, name=name) for name in classes]
        return [shape]

    def completed(part: CheckedEntry) -> CheckedEntry:
        rows = [rows_for(shape) for shape in part.shapes]
        repeats = np.array([len(own) for own in rows], int)
        shapes = [shape for own in rows for shape in own]
        return replace(part, shapes=shapes, boxes=part.boxes.repeat(repeats, axis=0))

    return [
        replace(sample, parts=[completed(part) for part in sample.parts])
        if len(sample.objects) < len(sample.boxes)
        else sample
        for sample in samples
    ]

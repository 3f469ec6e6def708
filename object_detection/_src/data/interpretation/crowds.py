"""Decides which `iscrowd` annotations are real crowds, and prepares ignored regions for records."""

import collections
from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import IGNORE, ImageEntry, Shape
from object_detection._src.data.ingest.samples import CheckedEntry, CheckedSample


def decide_crowds(entries: Iterable[ImageEntry], choice: str | None, findings: Findings) -> None:
    """Turns annotations that are wrongly marked `iscrowd` into ordinary objects, in place.

    Some tools set `iscrowd` on every brush mask that they export as RLE, because COCO uses RLE only
    for crowds. A class with real crowds normally has many individually labelled objects too. So by
    default, RLE masks marked `iscrowd` become ordinary objects if their class has no individually
    labelled object.

    Args:
        entries: The annotations of every image in the data set.
        choice: The value of --crowds. "objects" treats `iscrowd` annotations as ordinary objects,
            "ignore" keeps them as ignored regions, and None decides from the data.
        findings: Receives a note of the converted classes, and an error for each ambiguous class.
    """
    entries = list(entries)
    shapes = [shape for entry in entries for shape in entry.shapes]
    painted_classes: set[str] = set()
    if choice is None:
        painted_classes = _painted_classes(shapes, findings)

    def is_object(shape: Shape) -> bool:
        if choice == "objects":
            return shape.may_be_object
        return shape.name in painted_classes and _is_rle_crowd(shape)

    for entry in entries:
        entry.shapes = [
            replace(shape, is_crowd=False) if is_object(shape) else shape for shape in entry.shapes
        ]


def _is_rle_crowd(shape: Shape) -> bool:
    """Returns whether an object is an RLE mask marked `iscrowd`, and not also marked `ignore`."""
    return shape.may_be_object and isinstance(shape.outline, dict)


def _painted_classes(shapes: Sequence[Shape], findings: Findings) -> set[str]:
    """Returns the classes whose `iscrowd` masks are probably single objects drawn with a brush.

    These classes have RLE masks marked `iscrowd`, but no ordinary object. A class that has some
    ordinary objects, but more `iscrowd` masks, is ambiguous and is reported as an error.
    """
    objects = collections.Counter(shape.name for shape in shapes if not shape.is_crowd)
    crowds = collections.Counter(shape.name for shape in shapes if _is_rle_crowd(shape))
    painted = [name for name in crowds if not objects[name]]
    if painted:
        findings.note(
            f"Every mask of these classes is marked iscrowd: {', '.join(painted)}. Some labelling "
            "tools mark all brush masks that way, so each mask is read as one ordinary object. "
            f"If the masks really are crowd regions, add {flag('crowds', 'ignore')}"
        )
    for name, count in crowds.items():
        if 0 < objects[name] < count:
            findings.error(
                "Most annotations of a class are masks marked iscrowd. Add "
                f"{flag('crowds', 'objects')} if each mask is a single object, or "
                f"{flag('crowds', 'ignore')} if the masks are crowds.",
                f"{name!r}: {count:,} of {count + objects[name]:,}",
            )
    return set(painted)


def complete_ignore_regions(samples: Sequence[CheckedSample]) -> list[CheckedSample]:
    """Returns the samples with their crowds and ignored regions ready to write to TFRecords.

    Two changes are made:

    - An ignored region without a class is repeated for every class. Each box in a record has one
      class, and evaluation ignores only detections of that class.
    - If any object has a segmentation, each crowd that has none gets a rectangular polygon in the
      shape of its box.
    """
    objects = [shape for sample in samples for shape in sample.objects]
    classes = sorted({shape.name for shape in objects})
    has_outlines = any(shape.outline is not None for shape in objects)

    def expand(shape: Shape) -> list[Shape]:
        if shape.is_crowd and has_outlines and shape.outline is None:
            shape = replace(shape, outline=[geometry.corners(shape.box)])
        if shape.name == IGNORE:
            return [replace(shape, name=name) for name in classes]
        return [shape]

    def expand_part(part: CheckedEntry) -> CheckedEntry:
        expanded = [expand(shape) for shape in part.shapes]
        repeats = np.array([len(copies) for copies in expanded], int)
        shapes = [shape for copies in expanded for shape in copies]
        return replace(part, shapes=shapes, boxes=part.boxes.repeat(repeats, axis=0))

    completed = []
    for sample in samples:
        has_crowds = len(sample.objects) < len(sample.boxes)
        if has_crowds:
            sample = replace(sample, parts=[expand_part(part) for part in sample.parts])
        completed.append(sample)
    return completed

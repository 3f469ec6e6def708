"""Decides whether a table's four numbers are corners, a corner and a size, or a centre and one."""

import dataclasses
from collections.abc import Mapping, Sequence

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.geometry import BOX_FORMATS
from object_detection._src.datasets.pictures import StoredImage

_OVERSHOOT = 0.01  # Of the image's side.
_CLEAR_LEAD = 3  # A reading is ruled out if it misplaces this many times as many boxes as another.
_COLUMNS = {
    "xyxy": "xmin, ymin, xmax, ymax",
    "xywh": "xmin, ymin, width, height",
    "cxcywh": "cx, cy, width, height",
}


def decide_box_format(
    entries: Sequence[ImageEntry], pictures: Mapping[ImageEntry, StoredImage], findings: Findings
) -> None:
    """Takes the only one of a file's `box_formats` that keeps its boxes within their images.

    The entries' boxes hold the numbers as if they were corners, and are corrected in place.
    """
    rows = [(entry, shape) for entry in entries for shape in entry.shapes]
    y, x, fourth, third = np.array([shape.box for _, shape in rows]).T
    sizes = np.array([_labelled_size(entry, pictures[entry]) for entry, _ in rows])
    misfits = {}
    for name in entries[0].box_formats:
        boxes = np.column_stack(BOX_FORMATS[name](x, y, third, fourth)) / np.tile(sizes, 2)
        is_outside = (np.abs(boxes - 0.5) > 0.5 + _OVERSHOOT).any(axis=1)
        is_inverted = (boxes[:, 2:] < boxes[:, :2]).any(axis=1)
        misfits[name] = int((is_outside | is_inverted).sum())
    fewest = min(misfits.values())
    fitting = [name for name, count in misfits.items() if count <= _CLEAR_LEAD * fewest]
    path = entries[0].source
    if len(fitting) > 1:
        choices = " or ".join(f"--box_format {name} ({_COLUMNS[name]})" for name in fitting)
        findings.error(
            f"{path} does not say what its four numbers are, and the images do not tell. Add "
            f"{choices}, or name the columns so in a header."
        )
        return
    findings.note(f"{path}: boxes are read as {_COLUMNS[fitting[0]]}, which alone fits the images")
    for entry in entries:
        for index, shape in enumerate(entry.shapes):
            box = BOX_FORMATS[fitting[0]](shape.box[1], shape.box[0], shape.box[3], shape.box[2])
            entry.shapes[index] = dataclasses.replace(shape, box=box)


def _labelled_size(entry: ImageEntry, picture: StoredImage) -> tuple[int, int]:
    return (1, 1) if entry.in_fractions else entry.size or picture.frame(entry)

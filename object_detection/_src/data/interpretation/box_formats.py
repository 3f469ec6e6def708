"""Infers whether the boxes of an ambiguous file are in xyxy, xywh or cxcywh format."""

import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.data.formats.annotations import ImageEntry
from object_detection._src.data.formats.geometry import BOX_FORMATS
from object_detection._src.data.ingest.pictures import StoredImage

_OVERSHOOT = 0.01  # How far a box may extend past the image, as a fraction of the image's side.
# A format is ruled out if it gives more than this many times as many invalid boxes as the best.
MAX_INVALID_RATIO = 3
_COLUMNS = {
    "xyxy": "xmin, ymin, xmax, ymax",
    "xywh": "xmin, ymin, width, height",
    "cxcywh": "cx, cy, width, height",
}


def decide_box_format(
    entries: Sequence[ImageEntry], pictures: Mapping[ImageEntry, StoredImage], findings: Findings
) -> None:
    """Infers a file's box format (xyxy, xywh or cxcywh), and converts its boxes.

    The format that keeps the boxes inside their images is chosen.

    Args:
        entries: The annotations of each image in one annotation file. Their boxes were read as
            xyxy, and are corrected in place. Their field `box_formats` lists the candidate formats.
        pictures: The image metadata, such as the size, for each entry.
        findings: Receives a note of the chosen format, or an error if several formats fit.
    """
    rows = [(entry, shape) for entry in entries for shape in entry.shapes]
    y, x, fourth, third = np.array([shape.box for _, shape in rows]).T
    sizes = np.array([_labelled_size(entry, pictures[entry]) for entry, _ in rows])
    invalid_counts = {}
    for name in entries[0].box_formats:
        boxes = np.column_stack(BOX_FORMATS[name](x, y, third, fourth))
        invalid_counts[name] = count_invalid(boxes, sizes)
    fewest = min(invalid_counts.values())
    plausible = [
        name for name, count in invalid_counts.items() if count <= MAX_INVALID_RATIO * fewest
    ]
    usual = entries[0].usual_box_format
    if usual and (usual in plausible or invalid_counts[usual] <= max(len(rows) // 10, 1)):
        plausible = [usual]
    path = entries[0].source
    if len(plausible) > 1:
        choices = " or ".join(
            f"{flag('box_format', name)} ({_COLUMNS[name]})" for name in plausible
        )
        findings.error(
            f"{path}: the box format cannot be inferred from the columns or the image sizes. Add "
            f"{choices}. In a CSV file, you can also add a header row with those column names."
        )
        return
    box_format = plausible[0]
    if box_format != usual:
        findings.note(
            f"{path}: boxes are read as {_COLUMNS[box_format]}, the only box format that fits the "
            "images"
        )
    for entry in entries:
        for index, shape in enumerate(entry.shapes):
            ymin, xmin, ymax, xmax = shape.box
            box = BOX_FORMATS[box_format](xmin, ymin, xmax, ymax)
            entry.shapes[index] = dataclasses.replace(shape, box=box)


def count_invalid(boxes: NDArray[Any], sizes: NDArray[Any]) -> int:
    """Counts the boxes that are inverted or leave their image.

    Args:
        boxes: [N, 4]: ymin, xmin, ymax, xmax.
        sizes: [N, 2]: the height and width of each box's image, in the boxes' unit.
    """
    fractions = boxes / np.tile(sizes, 2)
    is_outside = (np.abs(fractions - 0.5) > 0.5 + _OVERSHOOT).any(axis=1)
    is_inverted = (fractions[:, 2:] < fractions[:, :2]).any(axis=1)
    return int((is_outside | is_inverted).sum())


def _labelled_size(entry: ImageEntry, picture: StoredImage) -> tuple[int, int]:
    """Returns the image's (height, width) in its boxes' units: (1, 1) if they are normalized."""
    if entry.in_fractions:
        return 1, 1
    return entry.size or picture.frame(entry)

"""Reads KITTI's object labels: one text file per image, with one row per object.

A row has the class, the truncation, the occlusion, the viewing angle, the box's left, top, right
and bottom in pixels, seven numbers for the 3D box, and optionally a score.
"""

import itertools
import re

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    IGNORE,
    AnnotationFile,
    ImageEntry,
    Shape,
    class_name,
    keyword,
)
from object_detection._src.data.formats.numbers import confidence, decimal_mark, number
from object_detection._src.data.formats.text_rows import is_in_format, is_number, words_in

_NUM_VALUES = 14  # After the class, without a score.
_BOX = slice(3, 7)
_AT_LEAST_THREE = re.compile(r"([1-9]\d|[3-9])(?!.*[eE]-)")  # Not a fraction such as 7e-05.
# The first line of an image's camera calibration (calib/), or of its ground plane (planes/).
_GEOMETRY_FILE = re.compile(r"P\d: |Width 4$")


def read(document: Document) -> AnnotationFile | None:
    """Reads a KITTI label file. Returns None for a file in any other format."""
    if any(_GEOMETRY_FILE.match(line) for _, line in document.lines[:1]):
        return AnnotationFile([])
    if not is_in_format(document, _is_row):
        return None
    entry = ImageEntry("", document.path, is_sidecar=True)
    for line_number, line in document.lines:
        entry.shapes.append(_shape(line, f"{document.path}:{line_number}"))
    return AnnotationFile([entry])


def _split(line: str) -> tuple[str, list[str]]:
    """Splits a row into its class, which may hold spaces, and the words after the class."""
    words = words_in(line)
    length = 1 + len(list(itertools.takewhile(lambda word: not is_number(word), words[1:])))
    return " ".join(words[:length]), words[length:]


def _is_row(line: str) -> bool:
    """Returns whether a line is a KITTI row, with a box in pixels and a valid occlusion level."""
    _, values = _split(line)
    if len(values) - _NUM_VALUES not in (0, 1) or not all(map(is_number, values)):
        return False
    has_pixels = any(_AT_LEAST_THREE.match(value) for value in values[_BOX])
    return has_pixels and bool(re.match(r"-1|[0-4]([.,]0*)?$", values[1]))  # The occlusion level.


def _shape(line: str, place: str) -> Shape:
    """Converts a row to a `Shape` in pixels. A DontCare row becomes an ignored region."""
    label, values = _split(line)
    if len(values) - _NUM_VALUES not in (0, 1):
        raise UserError(
            f"{place}: the row {line[:60]!r} is not valid. A KITTI row needs a class and "
            f"{_NUM_VALUES} numbers, and may end with a score."
        )
    name = class_name(label, place)
    if keyword(name) == "dontcare":
        name = IGNORE
    mark = decimal_mark(values)
    edges = [number(value, f"{place}: an edge of the box", mark) for value in values[_BOX]]
    box = geometry.from_corners(*edges)
    if len(values) > _NUM_VALUES:
        return Shape(name, box, dropped=("confidence",), score=confidence(values[-1]))
    return Shape(name, box)

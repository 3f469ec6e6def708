"""Reads DOTA's labels: one text file per image, with one rotated box per row.

A row has the x and y of four corners in pixels, the class, and optionally a difficulty. The rows
may follow a header that gives the image's source and resolution.
"""

import re

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    AnnotationFile,
    DroppedField,
    ImageEntry,
    Shape,
    class_name,
)
from object_detection._src.data.formats.numbers import decimal_mark, number
from object_detection._src.data.formats.text_rows import is_in_format, is_number, words_in

_HEADER = re.compile(r"""['"]?(imagesource|gsd|acquisition dates?)['"]?\s*:""", re.IGNORECASE)
_NUM_COORDINATES = 8


def read(document: Document) -> AnnotationFile | None:
    """Reads a DOTA label file. Returns None for a file in any other format."""
    if not is_in_format(document, _is_row):
        return None
    rows = [(index, words_in(line)) for index, line in document.lines if not _HEADER.match(line)]
    mark = decimal_mark(word for _, words in rows for word in words[:_NUM_COORDINATES])
    entry = ImageEntry("", document.path, is_sidecar=True)
    entry.shapes = [_shape(words, f"{document.path}:{index}", mark) for index, words in rows]
    return AnnotationFile([entry])


def _is_row(line: str) -> bool:
    """Returns whether a line is part of DOTA's header, or starts with eight numbers and a name."""
    are_numbers = [is_number(word) for word in words_in(line)[: _NUM_COORDINATES + 1]]
    return are_numbers == [True] * _NUM_COORDINATES + [False] or bool(_HEADER.match(line))


def _shape(words: list[str], place: str, mark: str | None) -> Shape:
    """Converts a row to the axis-aligned box around its corners, in pixels.

    `mark` is the file's decimal separator.
    """
    label = words[_NUM_COORDINATES:]
    difficulty = 0.0  # 1 is difficult. DOTA's tiling tool writes 2 for an object that it has cut.
    if len(label) > 1 and is_number(label[-1]):
        difficulty = number(label.pop(), f"{place}: the difficulty")
    if not label or any(word[0].isdecimal() for word in label[1:]):
        raise UserError(
            f"{place}: the row {' '.join(words)[:80]!r} is not valid. A DOTA row needs the x and y "
            "of four corners, a class, and optionally a difficulty."
        )
    corners = [number(word, f"{place}: a corner", mark) for word in words[:_NUM_COORDINATES]]
    dropped: tuple[DroppedField, ...] = ()
    if len(set(corners[0::2])) > 2 or len(set(corners[1::2])) > 2:
        dropped = ("angle",)
    name = class_name(" ".join(label), place)
    return Shape(name, geometry.bounds([corners]), difficult=difficulty > 0, dropped=dropped)

"""The tutorials' CSV: a row for each box, in pixels, however a spreadsheet has saved it."""

import csv
import io
import itertools
import re
from collections.abc import Iterator

from object_detection.core.errors import UserError
from object_detection.dataset_tools.annotations import (
    Annotations,
    Entry,
    Shape,
    class_name,
    declared_size,
    number,
)
from object_detection.dataset_tools.folder import Folder, text_of

_EDGES = ("ymin", "xmin", "ymax", "xmax")
_SPELLINGS = {
    **dict.fromkeys(("image", "file", "imagename", "imagepath", "imageid", "path"), "filename"),
    **dict.fromkeys(("label", "classname", "labelname", "category", "name"), "class"),
    **dict(zip(("y1", "x1", "y2", "x2"), _EDGES, strict=True)),
}
_REQUIRED = ("filename", "class", *_EDGES)
_TITLE_ROWS = 20


def read(path: str, folder: Folder) -> Annotations | None:
    text = text_of(path)
    for delimiter in ",;\t|":
        rows = _rows(text, delimiter, path)
        for _, cells in itertools.islice(rows, _TITLE_ROWS):
            if set(_EDGES) & set(columns := _columns(cells)):
                return Annotations(_entries(rows, columns, path))
    return None


def _rows(text: str, delimiter: str, path: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text), delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        raise UserError(f"{path}:{reader.line_num}: {error}. Is a quote left open?") from None


def _columns(cells: list[str]) -> list[str]:
    """A column that has a usual name keeps it from the other spellings."""
    plain = [re.sub(r"[\s_-]", "", cell.casefold()) for cell in cells]
    columns = list(plain)
    for index, name in enumerate(plain):
        if (usual := _SPELLINGS.get(name, name)) not in columns:
            columns[index] = usual
    return columns


def _entries(rows: Iterator[tuple[int, list[str]]], columns: list[str], path: str) -> list[Entry]:
    if missing := [name for name in _REQUIRED if name not in columns]:
        raise UserError(
            f"{path} has no column {', '.join(missing)}. It needs {', '.join(_REQUIRED)}."
        )
    if twice := [name for name in _REQUIRED if columns.count(name) > 1]:
        raise UserError(f"{path} has two columns named {twice[0]}. Remove one.")
    entries: dict[str, Entry] = {}
    for line, cells in rows:
        if _columns(cells) == columns:
            continue  # Tables that were joined repeat their header.
        row, place = dict(zip(columns, cells, strict=False)), f"{path}:{line}"
        if any(cells[len(columns) :]):
            raise UserError(
                f"{place} has {len(cells)} cells, and the header {len(columns)}. "
                "Put quotes around a value that holds the separator."
            )
        if not (name := row.get("filename")):
            raise UserError(f"{place} has no filename. Fill it in, or remove the row.")
        size = declared_size(row.get("height"), row.get("width"))
        entry = entries.setdefault(name, Entry(name, path, size=size))
        if any(row.get(key) for key in ("class", *_EDGES)):
            ymin, xmin, ymax, xmax = (number(row.get(e), f"{place}: {e}") for e in _EDGES)
            entry.shapes.append(
                Shape(class_name(row.get("class"), place), (ymin, xmin, ymax, xmax))
            )
    in_fractions = all(max(shape.box) <= 1 for e in entries.values() for shape in e.shapes)
    for entry in entries.values():
        entry.in_fractions = in_fractions
    return list(entries.values())

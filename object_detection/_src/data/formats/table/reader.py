"""Reads CSV and TSV annotations that have one row per box, with or without a header."""

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    AnnotationFile,
    DroppedField,
    ImageEntry,
    Shape,
    class_name,
    is_set,
    keyword,
)
from object_detection._src.data.formats.numbers import decimal_mark, declared_size, number
from object_detection._src.data.formats.table import columns as table_columns
from object_detection._src.data.formats.table.columns import CORNERS, Columns
from object_detection._src.data.formats.table.rows import CsvTable, Row, find_header


def read(document: Document) -> AnnotationFile | None:
    """Reads a table of boxes. Returns None if the file does not look like such a table."""
    path = document.path
    table = find_header(document, table_columns.is_header)
    if table is not None:
        columns = table_columns.from_header(table.header, path)
        rows = _data_rows(table, path)
        return AnnotationFile(_entries(table, rows, columns, document, has_header=True))
    # Without a header, `table.header` is the first row that has a box.
    table = find_header(document, table_columns.is_headerless_row)
    if table is None or any(_is_unknown_header(cells, table) for _, cells in table.above):
        return None
    negatives = [(line, cells) for line, cells in table.above if any(map(names.is_image, cells))]
    rows = [*negatives, (table.line, table.header), *table.rows]
    columns = table_columns.from_layout([cells for _, cells in rows], path)
    return AnnotationFile(_entries(table, rows, columns, document, has_header=False))


def _is_unknown_header(cells: list[str], table: CsvTable) -> bool:
    """Returns whether a CSV row above the first data row is an unrecognized header row.

    The row counts as a header if it fills at least as many cells as the first data row. This tells
    it apart from a spreadsheet's title, which fills only a cell or two.
    """
    return sum(map(bool, cells)) >= sum(map(bool, table.header))


def _data_rows(table: CsvTable, path: str) -> list[Row]:
    """Returns the rows below the header, skipping repeats of the header.

    Raises:
        UserError: A row has values beyond the header's last column.
    """
    header = list(map(table_columns.plain_name, table.header))
    rows = []
    for line, cells in table.rows:
        if table_columns.plain_name(cells[0]) == header[0] and table_columns.is_header(cells):
            continue  # Concatenated tables repeat their header.
        if any(cells[len(header) :]):
            raise UserError(
                f"{path}:{line}: the row has {len(cells)} cells, but the header has {len(header)}. "
                "Put quotes around values that contain the separator."
            )
        rows.append((line, cells))
    return rows


def _possible_box_formats(columns: Columns, *, has_header: bool) -> tuple[str, ...]:
    """Returns the box formats ("xyxy", "xywh", "cxcywh") that the table's columns allow.

    More than one format is returned if the column names or positions leave the format ambiguous.
    """
    keys = table_columns.box_columns(columns)
    if keys == CORNERS:
        is_automl = "split" in columns
        if has_header or is_automl:
            return ("xyxy",)
        return tuple(geometry.BOX_FORMATS)
    if keys[0] == "x":
        return "xywh", "cxcywh"
    if keys[0] == "centre_x":
        return ("cxcywh",)
    return ("xywh",)


def _entries(
    table: CsvTable, rows: list[Row], columns: Columns, document: Document, *, has_header: bool
) -> list[ImageEntry]:
    """Groups the rows of a CSV table into one `ImageEntry` for each (image, split) pair.

    A row without a class or a box lists an image that has no objects. If the box format is
    ambiguous, the boxes are read as xyxy for now, and the candidate formats are stored in each
    entry's `box_formats` for `decide_box_format` to resolve.
    """
    path = document.path
    keys = table_columns.box_columns(columns)
    choice = document.folder.options.get("box_format")
    box_formats: tuple[str, ...]
    if choice:
        box_formats = (choice,)
    else:
        box_formats = _possible_box_formats(columns, has_header=has_header)
    box_format = box_formats[0]
    undecided: tuple[str, ...] = ()
    if len(box_formats) > 1:
        box_format = "xyxy"
        undecided = box_formats
    records = [
        (f"{path}:{line}", {key: cells[i] for key, i in columns.items() if i < len(cells)})
        for line, cells in rows
    ]
    values = (row.get(key) for _, row in records for key in keys)
    mark = decimal_mark(values, dots_may_group=table.separator != ",")
    entries: dict[tuple[str, str], ImageEntry] = {}
    for place, row in records:
        name = row.get("filename")
        if not name:
            raise UserError(f"{place}: the row has no filename. Fill it in, or remove the row.")
        if any("\n" in cell for cell in (name, row.get("class", ""))):
            raise UserError(
                f"{place}: a file name or class name spans several lines. Check for an unclosed "
                "quote on an earlier line."
            )
        folder = row.get("folder")
        if folder and names.name(folder) == names.name(name):  # The column holds the whole path.
            name = folder
        elif folder:
            name = f"{folder}/{name}"
        split = keyword(row.get("split", "")).replace("unassigned", "")
        if (name, split) not in entries:
            size = declared_size(row.get("image_height"), row.get("image_width"), mark)
            entries[name, split] = ImageEntry(
                name, path, size=size, splits={split} - {""}, box_formats=undecided
            )
        if any(row.get(key) for key in ("class", *keys)):
            entries[name, split].shapes.append(_shape(row, keys, box_format, mark, place))
    return list(entries.values())


def _shape(
    row: dict[str, str], keys: tuple[str, ...], box_format: str, mark: str | None, place: str
) -> Shape:
    """Converts a table row to a `Shape`.

    Args:
        row: The row's cells, keyed by standard column name, such as "class" or "xmin".
        keys: The standard names of the four box columns, in the order that `box_format` expects.
        box_format: "xyxy", "xywh" or "cxcywh".
        mark: The file's decimal separator ("." or ","), or None if it is unknown.
        place: The file and line, for error messages.
    """
    x, y, third, fourth = (number(row.get(key), f"{place}: {key}", mark) for key in keys)
    if row.get("angle") and number(row["angle"], f"{place}: the angle", mark):
        raise UserError(
            f"{place}: the row has the angle {row['angle']}, but rotated boxes are not supported "
            "in CSV files. Export axis-aligned boxes, or remove the angle column if the boxes are "
            "already axis-aligned."
        )
    is_crowd = is_set(row.get("is_crowd"))
    is_ignored = is_set(row.get("ignore"))
    confidence = row.get("confidence")
    dropped: tuple[DroppedField, ...] = ()
    if confidence and not is_set(confidence):
        dropped = ("confidence",)
    return Shape(
        class_name(row.get("class"), place),
        geometry.BOX_FORMATS[box_format](x, y, third, fourth),
        is_crowd=is_crowd or is_ignored,
        may_be_object=is_crowd and not is_ignored,
        difficult=is_set(row.get("difficult")),
        dropped=dropped,
    )

"""CSV: a row for each box."""

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import geometry, names
from object_detection._src.datasets.annotations import (
    AnnotationFile,
    ImageEntry,
    Shape,
    class_name,
    is_set,
    keyword,
)
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.formats import table_columns
from object_detection._src.datasets.formats.table_columns import CORNERS, Columns
from object_detection._src.datasets.formats.table_rows import CsvTable, Row, find_header
from object_detection._src.datasets.numbers import decimal_mark, declared_size, number


def read(document: Document) -> AnnotationFile | None:
    path = document.path
    if table := find_header(document, table_columns.is_header):
        columns = table_columns.from_header(table.header, path)
        return AnnotationFile(
            _entries(table, _below_header(table, path), columns, document, has_header=True)
        )
    table = find_header(document, table_columns.is_headerless_row)
    if table is None or any(_is_other_header(cells, table) for _, cells in table.above):
        return None
    negatives = [(line, cells) for line, cells in table.above if any(map(names.is_image, cells))]
    rows = [*negatives, (table.line, table.header), *table.rows]
    columns = table_columns.from_layout([cells for _, cells in rows], path)
    return AnnotationFile(_entries(table, rows, columns, document, has_header=False))


def _is_other_header(cells: list[str], table: CsvTable) -> bool:
    """A title fills a cell or two. A header that we do not know fills as many as a row."""
    return sum(map(bool, cells)) >= sum(map(bool, table.header))


def _below_header(table: CsvTable, path: str) -> list[Row]:
    header = list(map(table_columns.plain_name, table.header))
    rows = []
    for line, cells in table.rows:
        if table_columns.plain_name(cells[0]) == header[0] and table_columns.is_header(cells):
            continue  # Tables that were joined repeat their header.
        if any(cells[len(header) :]):
            raise UserError(
                f"{path}:{line} has {len(cells)} cells, and the header {len(header)}. "
                "Put quotes around a value that holds the separator."
            )
        rows.append((line, cells))
    return rows


def _box_formats(columns: Columns, *, has_header: bool) -> tuple[str, ...]:
    """Returns what the four numbers may be, by the names or the order of the columns."""
    keys = table_columns.box_columns(columns)
    if keys == CORNERS:
        is_automl = "split" in columns
        return ("xyxy",) if has_header or is_automl else tuple(geometry.BOX_FORMATS)
    if keys[0] == "x":
        return "xywh", "cxcywh"
    return ("cxcywh",) if keys[0] == "centre_x" else ("xywh",)


def _entries(
    table: CsvTable, rows: list[Row], columns: Columns, document: Document, *, has_header: bool
) -> list[ImageEntry]:
    path = document.path
    keys = table_columns.box_columns(columns)
    choice = document.folder.options.box_format
    box_formats = (choice,) if choice else _box_formats(columns, has_header=has_header)
    undecided = box_formats if len(box_formats) > 1 else ()
    box_format = "xyxy" if undecided else box_formats[0]
    records = [
        (f"{path}:{line}", {key: cells[i] for key, i in columns.items() if i < len(cells)})
        for line, cells in rows
    ]
    values = (row.get(key) for _, row in records for key in keys)
    mark = decimal_mark(values, dots_may_group=table.separator != ",")
    entries: dict[tuple[str, str], ImageEntry] = {}
    for place, row in records:
        if not (name := row.get("filename")):
            raise UserError(f"{place} has no filename. Fill it in, or remove the row.")
        if any("\n" in cell for cell in (name, row.get("class", ""))):
            raise UserError(f"{place} ends a cell of several lines. Is a quote left open above?")
        if folder := row.get("folder"):  # Or the whole path.
            name = folder if names.name(folder) == names.name(name) else f"{folder}/{name}"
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
    x, y, third, fourth = (number(row.get(key), f"{place}: {key}", mark) for key in keys)
    if row.get("angle") and number(row["angle"], f"{place}: the angle", mark):
        raise UserError(
            f"{place} has the angle {row['angle']}, whose unit and pivot a table does not give. "
            "Export upright boxes, or remove that column if the boxes are upright already."
        )
    is_crowd = is_set(row.get("is_crowd"))
    is_ignored = is_set(row.get("ignore"))
    confidence = row.get("confidence")
    return Shape(
        class_name(row.get("class"), place),
        geometry.BOX_FORMATS[box_format](x, y, third, fourth),
        is_crowd=is_crowd or is_ignored,
        may_be_object=is_crowd and not is_ignored,
        difficult=is_set(row.get("difficult")),
        dropped=("confidence",) if confidence and not is_set(confidence) else (),
    )

"""Maps the columns of a CSV annotation table to standard column names.

Standard names include "filename", "class" and "xmin". The code calls such a name a column's
"meaning". The names are inferred from the header row. Without a header, they are inferred from the
column orders that known tools write.
"""

import re
import unicodedata
from collections.abc import Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import UnreadableError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
# The header names for each meaning, as `plain_name` normalizes them, in order of preference.
_SPELLINGS = {
    "filename": "filename image file imagename imagepath filepath imagefile imagefilename imgname "
    "img imageid path frame",
    "folder": "folder dir directory filepath imagepath path",
    "class": "class classname label labelname category categoryname name classid categoryid",
    "xmin": "xmin x1 left xtl minx bboxxmin bboxx1 bboxleft",
    "ymin": "ymin y1 top ytl miny bboxymin bboxy1 bboxtop",
    "xmax": "xmax x2 right xbr maxx bboxxmax bboxx2",
    "ymax": "ymax y2 bottom ybr maxy bboxymax bboxy2",
    "centre_x": "xcenter xcentre centerx centrex cx xc",
    "centre_y": "ycenter ycentre centery centrey cy yc",
    "x": "bboxx boxx x",
    "y": "bboxy boxy y",
    "box_width": "bboxwidth boxwidth bboxw w",
    "box_height": "bboxheight boxheight bboxh h",
    "image_width": "imagewidth imgwidth",
    "image_height": "imageheight imgheight",
    "width": "width",
    "height": "height",
    "split": "split set subset partition",
    "confidence": "confidence score conf",
    "angle": "angle rotation theta",
    "is_crowd": "iscrowd isgroupof",
    "ignore": "ignore",
    "difficult": "difficult",
}
# The sets of columns that define a box, in order of preference. Each starts with an x and a y.
_BOX_COLUMN_SETS: tuple[tuple[str, ...], ...] = (
    CORNERS,
    ("xmin", "ymin", "box_width", "box_height"),
    ("centre_x", "centre_y", "box_width", "box_height"),
    ("x", "y", "box_width", "box_height"),
)
# The column meanings of known headerless layouts. Each key is a regular expression with a letter
# per column: I for an image's name, N for a number, T for text, _ for an empty column.
_HEADERLESS_LAYOUTS = {
    "INNNNT": ("filename", *CORNERS, "class"),  # keras-retinanet's.
    "ITNNNN": ("filename", "class", *CORNERS),
    "INNNNTNN": ("filename", *CORNERS, "class", "image_width", "image_height"),  # SKU-110K's.
    "INNTNNNN": ("filename", "image_width", "image_height", "class", *CORNERS),
    "[TN]NNNNINN": (  # makesense's.
        *("class", "xmin", "ymin", "box_width", "box_height"),
        *("filename", "image_width", "image_height"),
    ),
    "TITNN(__|NN)NN(NN)?": ("split", "filename", "class", *CORNERS[:2], "", "", *CORNERS[2:]),
}
_NEEDED = "filename, class, and either xmin, ymin, xmax, ymax or x, y, width, height"

Columns = dict[str, int]  # The column index for each meaning.


def is_header(cells: Sequence[str]) -> bool:
    """Returns whether a CSV row is a header row.

    A header names at least four box coordinate columns, or a file name column and at least two box
    coordinate columns.
    """
    columns = _meanings(cells)
    num_box_columns = sum(any(key in box for box in _BOX_COLUMN_SETS) for key in columns)
    if "filename" in columns:
        return num_box_columns >= 2
    return num_box_columns >= 4


def is_headerless_row(cells: Sequence[str]) -> bool:
    """Returns whether a row looks like a box: exactly one image name, and four or more numbers."""
    kinds = [_cell_kind(cell) for cell in cells]
    return kinds.count("I") == 1 and kinds.count("N") >= 4


def from_header(cells: Sequence[str], path: str) -> Columns:
    """Maps standard column names, such as "xmin", to column indices, given a CSV header row.

    Raises:
        UserError: A column is repeated, a required column is missing, or each box is given as four
            corner points.
        UnreadableError: So many box columns are missing that the table may not hold annotations.
    """
    columns = _meanings(cells)
    plain = list(map(plain_name, cells))
    repeated = [cells[i] for i in columns.values() if plain.count(plain[i]) > 1]
    if repeated:
        raise UserError(
            f"The table {path} has two columns named {repeated[0]!r}. Remove one of them."
        )
    # A bare "width" or "height" is the image's, unless no other column gives the box's extent.
    for side, far_edge in (("width", "xmax"), ("height", "ymax")):
        if side not in columns:
            continue
        if columns.keys() & {far_edge, f"box_{side}"}:
            meaning = f"image_{side}"
        else:
            meaning = f"box_{side}"
        columns.setdefault(meaning, columns.pop(side))
    # As in COCO, bbox_x and bbox_y are the top left corner.
    if "bboxx" in plain and "xmin" not in columns and "y" in columns:
        columns["xmin"] = columns.pop("x")
        columns["ymin"] = columns.pop("y")
    if "x3" in plain:
        raise UserError(
            f"The table {path} has four corners for each box, which is not supported. Use the "
            f"columns {_NEEDED}."
        )
    best_box = max(_BOX_COLUMN_SETS, key=lambda box: len(columns.keys() & box))
    missing = [key for key in ("filename", "class", *best_box) if key not in columns]
    if missing:
        message = (
            f"The table {path} has no column {', '.join(missing)}. The required columns are "
            f"{_NEEDED}."
        )
        if len(columns.keys() & best_box) > 2:
            raise UserError(message)
        raise UnreadableError(message)
    return columns


def from_layout(rows: Sequence[Sequence[str]], path: str) -> Columns:
    """Maps standard column names, such as "xmin", to column indices in a headerless CSV table.

    The kind of value in each column (image name, number or text) is compared with the column orders
    that known tools write.

    Raises:
        UnreadableError: The table matches no known column order.
    """
    width = max(map(len, rows))
    kinds_by_column = [{_cell_kind(row[i]) for row in rows if i < len(row)} for i in range(width)]
    # In a column with cells of several kinds, the kind that comes first in "ITN_" wins.
    letters = [next(kind for kind in "ITN_" if kind in kinds) for kinds in kinds_by_column]
    signature = "".join(letters).strip("_")
    first = next(i for i, kinds in enumerate(kinds_by_column) if kinds != {"_"})
    for layout, meanings in _HEADERLESS_LAYOUTS.items():
        if re.fullmatch(layout, signature):
            return {meaning: first + i for i, meaning in enumerate(meanings) if meaning}
    raise UnreadableError(
        f"The table {path} has no header row, and its columns cannot be inferred. Add a header "
        f"with the columns {_NEEDED}."
    )


def box_columns(columns: Columns) -> tuple[str, ...]:
    """Returns the standard names of a table's four box columns, such as xmin, ymin, xmax, ymax."""
    return next(box for box in _BOX_COLUMN_SETS if columns.keys() >= set(box))


def _meanings(cells: Sequence[str]) -> Columns:
    """Maps standard column names to column indices, for each recognized cell of a header row.

    For example, a cell "x1" or "left" is recognized as "xmin".
    """
    plain = list(map(plain_name, cells))
    if {"x0", "y0", "x1", "y1"} <= set(plain) and "x2" not in plain:
        corners = dict(zip(("x0", "y0", "x1", "y1"), CORNERS, strict=True))
        plain = [corners.get(name, name) for name in plain]
    columns = {}
    for meaning, spellings in _SPELLINGS.items():
        for spelling in spellings.split():
            if spelling in plain:
                columns[meaning] = plain.index(spelling)
                break
    return columns


def plain_name(cell: str) -> str:
    """Returns a header cell in lower case, without spaces, punctuation or a "(px)" unit."""
    return re.sub(r"\((px|pixels)\)|[\W_]", "", cell.casefold())


def _cell_kind(cell: str) -> str:
    """Returns "N" for a number, "I" for an image's name, "T" for other text, or "_" if empty."""
    if re.fullmatch(r"[-+]?[\d.,]+( [\d.,]+)?([eE][-+]?\d+)?", unicodedata.normalize("NFKC", cell)):
        return "N"
    if names.is_image(cell):
        return "I"
    if cell:
        return "T"
    return "_"

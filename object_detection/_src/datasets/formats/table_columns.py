"""Decides what a table's columns mean: by its header, or else by the layouts that tools write."""

import re
import unicodedata
from collections.abc import Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import names
from object_detection._src.datasets.documents import UnreadableError

CORNERS = ("xmin", "ymin", "xmax", "ymax")
# Each meaning's spellings, without spaces and punctuation. The first that a table has is taken.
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
# In order of preference. The first two of each are a point.
_BOXES = (
    CORNERS,
    *(
        (*point, "box_width", "box_height")
        for point in (CORNERS[:2], ("centre_x", "centre_y"), ("x", "y"))
    ),
)
# By the kinds of their cells: I for an image's name, N for a number, T for text, _ for none.
_HEADERLESS = {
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

Columns = dict[str, int]  # Each meaning's position.


def is_header(cells: Sequence[str]) -> bool:
    columns = _meanings(cells)
    edges = sum(any(key in box for box in _BOXES) for key in columns)
    return edges >= (2 if "filename" in columns else 4)


def is_headerless_row(cells: Sequence[str]) -> bool:
    kinds = [_kind(cell) for cell in cells]
    return kinds.count("I") == 1 and kinds.count("N") >= 4


def from_header(cells: Sequence[str], path: str) -> Columns:
    columns, plain = _meanings(cells), list(map(plain_name, cells))
    if twice := [cells[i] for i in columns.values() if plain.count(plain[i]) > 1]:
        raise UserError(f"{path} has two columns named {twice[0]}. Remove one.")
    # A plain "width" is the image's, unless the box has no other.
    for side, far_edge in (("width", "xmax"), ("height", "ymax")):
        if side in columns:
            owner = "image" if columns.keys() & {far_edge, f"box_{side}"} else "box"
            columns.setdefault(f"{owner}_{side}", columns.pop(side))
    if "bboxx" in plain and "xmin" not in columns and "y" in columns:  # As in COCO, a corner.
        columns["xmin"], columns["ymin"] = columns.pop("x"), columns.pop("y")
    if "x3" in plain:
        raise UserError(f"{path} has four corners for each box. Give {_NEEDED}.")
    nearest = max(_BOXES, key=lambda box: len(columns.keys() & box))
    if missing := [key for key in ("filename", "class", *nearest) if key not in columns]:
        error = UserError if len(columns.keys() & nearest) > 2 else UnreadableError
        raise error(f"{path} has no column {', '.join(missing)}. It needs {_NEEDED}.")
    return columns


def from_layout(rows: Sequence[Sequence[str]], path: str) -> Columns:
    width = max(map(len, rows))
    found = [{_kind(row[i]) for row in rows if i < len(row)} for i in range(width)]
    kinds = "".join(next(kind for kind in "ITN_" if kind in own) for own in found).strip("_")
    first = next(i for i, own in enumerate(found) if own != {"_"})
    for layout, meanings in _HEADERLESS.items():
        if re.fullmatch(layout, kinds):
            return {meaning: first + i for i, meaning in enumerate(meanings) if meaning}
    raise UnreadableError(
        f"{path} has no header row, and its columns are unclear. Add one: {_NEEDED}."
    )


def box_columns(columns: Columns) -> tuple[str, ...]:
    return next(box for box in _BOXES if columns.keys() >= set(box))


def _meanings(cells: Sequence[str]) -> Columns:
    plain = list(map(plain_name, cells))
    if {"x0", "y0", "x1", "y1"} <= set(plain) and "x2" not in plain:
        corners = dict(zip(("x0", "y0", "x1", "y1"), CORNERS, strict=True))
        plain = [corners.get(name, name) for name in plain]
    columns = {}
    for meaning, spellings in _SPELLINGS.items():
        if found := next((each for each in spellings.split() if each in plain), None):
            columns[meaning] = plain.index(found)
    return columns


def plain_name(cell: str) -> str:
    """Returns a header's cell without case, spacing, punctuation or unit."""
    return re.sub(r"\((px|pixels)\)|[\W_]", "", cell.casefold())


def _kind(cell: str) -> str:
    if re.fullmatch(r"[-+]?[\d.,]+( [\d.,]+)?([eE][-+]?\d+)?", unicodedata.normalize("NFKC", cell)):
        return "N"
    return "I" if names.is_image(cell) else "T" if cell else "_"

"""Reads LabelMe annotations: one JSON file per image, which may also embed the image."""

import base64
import functools
import math
from typing import Any

from object_detection._src.data.folders.documents import Document
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    AnnotationFile,
    DroppedField,
    ImageEntry,
    Keypoint,
    Shape,
    class_name,
    keyword,
)
from object_detection._src.data.formats.drawn import loose_points, painted_masks
from object_detection._src.data.formats.drawn.groups import DrawnShape, assemble
from object_detection._src.data.formats.numbers import declared_size, number

# The shape types that enclose an area, and the details that each loses when it is converted.
_SHAPES: dict[str, tuple[DroppedField, ...]] = {
    **dict.fromkeys(("polygon", "rectangle", "circle", "mask"), ()),
    **dict.fromkeys(("rotation", "oriented_rectangle"), ("angle",)),
}


def read(document: Document) -> AnnotationFile | None:
    """Reads a LabelMe JSON file. Returns None for a file in any other format."""
    path = document.path
    content = document.json
    if not isinstance(content, dict) or not {"shapes", "imagePath"} <= content.keys():
        return None
    size = declared_size(content.get("imageHeight"), content.get("imageWidth"))
    entry = ImageEntry(str(content["imagePath"]), path, size=size, is_sidecar=True)
    drawn = []
    points = []
    warnings = set()
    for index, item in enumerate(content["shapes"], start=1):
        place = f"{path}: shape {index}"
        kind = keyword(item.get("shape_type") or "polygon")
        group = None
        if item.get("group_id") not in (None, ""):
            group = str(item["group_id"])
        if kind == "point" and len(item["points"]) == 1:
            if document.folder.reads_keypoints:
                x, y = (number(value, f"{place}: a point") for value in item["points"][0])
                keypoint = Keypoint(class_name(item.get("label"), place), y, x)
                points.append(loose_points.LoosePoint(keypoint, group, place))
                continue
            warnings.add(loose_points.unused_points_warning())
        if kind not in _SHAPES or not item["points"]:
            entry.unread.append(f"{place}, of the type {kind[:40]!r}")
            continue
        drawn.append(DrawnShape(_shape(item, kind, size, place), group))
    groups = assemble(entry, drawn)
    loose_points.attach(entry, groups, points)
    if content.get("imageData"):
        entry.read_embedded = functools.partial(_read_embedded_image, path, document.folder)
    return AnnotationFile([entry], warnings=list(warnings))


def _shape(item: dict[str, Any], kind: str, size: tuple[int, int] | None, place: str) -> Shape:
    """Converts a LabelMe shape whose `shape_type` is `kind` to a `Shape` in pixels.

    `size` is the image's declared (height, width), which only masks need.
    """
    name = class_name(item.get("label"), place)
    points = [number(value, f"{place}: a point") for x, y in item["points"] for value in (x, y)]
    if kind == "polygon":
        return geometry.polygon_shape(name, points)
    if kind == "circle":
        radius = math.dist(points[:2], points[2:])
        return geometry.ellipse_shape(name, (points[0], points[1]), (radius, radius))
    if kind == "mask" and item.get("mask"):
        top, left, _, _ = geometry.bounds([points])
        pixels = painted_masks.from_base64_png(item["mask"], place)
        size = painted_masks.required_size(size, place)
        mask = painted_masks.placed(pixels, int(top), int(left), size)
        return painted_masks.mask_shape(name, mask)
    return Shape(name, geometry.bounds([points]), dropped=_SHAPES[kind])


def _read_embedded_image(path: str, folder: Folder) -> bytes:
    """Returns the encoded image in a LabelMe file's `imageData`, or b"" if the base64 is bad."""
    encoded = str(Document(path, folder).json["imageData"])
    try:
        return base64.b64decode(encoded)
    except ValueError:
        return b""  # Reported later as an image that cannot be decoded.

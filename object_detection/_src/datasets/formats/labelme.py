"""LabelMe: one JSON file for each image, which may hold the image too."""

import base64
import dataclasses
import functools
import math
from typing import Any

from object_detection._src.datasets import geometry
from object_detection._src.datasets.annotations import (
    AnnotationFile,
    Detail,
    ImageEntry,
    Keypoint,
    Shape,
    class_name,
)
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.formats import loose_points
from object_detection._src.datasets.numbers import declared_size, number

# The shapes that enclose something, and what is lost when each becomes a box.
_SHAPES: dict[str, tuple[Detail, ...]] = {
    **dict.fromkeys(("polygon", "rectangle", "circle"), ()),
    **dict.fromkeys(("rotation", "oriented_rectangle"), ("angle",)),
    "mask": ("mask",),
}


def read(document: Document) -> AnnotationFile | None:
    path, content = document.path, document.json
    if not isinstance(content, dict) or not {"shapes", "imagePath"} <= content.keys():
        return None
    size = declared_size(content.get("imageHeight"), content.get("imageWidth"))
    entry = ImageEntry(str(content["imagePath"]), path, size=size, is_sidecar=True)
    shapes: dict[object, Shape] = {}
    points, warnings = [], set()
    for index, item in enumerate(content["shapes"], start=1):
        place = f"{path}: shape {index}"
        kind = str(item.get("shape_type") or "polygon").strip().lower()
        group = None if item.get("group_id") in (None, "") else str(item["group_id"])
        if kind == "point" and len(item["points"]) == 1:
            if document.folder.reads_keypoints:
                x, y = (number(value, f"{place}: a point") for value in item["points"][0])
                keypoint = Keypoint(class_name(item.get("label"), place), y, x)
                points.append(loose_points.LoosePoint(keypoint, group, place))
                continue
            warnings.add(loose_points.ADVICE)
        if kind not in _SHAPES or not item["points"]:
            entry.unread.append(f"{place}: {kind[:40]}")
            continue
        shape = _shape(item, kind, place)
        key = index if group is None else (shape.name, group)
        shapes[key] = _joined(shapes[key], shape) if key in shapes else shape
    entry.shapes = list(shapes.values())
    groups = [key[1] if isinstance(key, tuple) else None for key in shapes]
    loose_points.attach(entry, groups, points)
    if content.get("imageData"):
        entry.read_embedded = functools.partial(_embedded, path, document.folder)
    return AnnotationFile([entry], warnings=list(warnings))


def _shape(item: dict[str, Any], kind: str, place: str) -> Shape:
    name = class_name(item.get("label"), place)
    points = [number(value, f"{place}: a point") for x, y in item["points"] for value in (x, y)]
    if kind == "polygon":
        return geometry.polygon_shape(name, points)
    if kind == "circle":
        (x, y), radius = points[:2], math.dist(points[:2], points[2:])
        return Shape(name, geometry.ellipse(x, y, radius, radius))
    return Shape(name, geometry.bounds([points]), dropped=_SHAPES[kind])


def _joined(first: Shape, second: Shape) -> Shape:
    """A group's shapes are the visible parts of one object."""
    corners = [(s.box[1], s.box[0], s.box[3], s.box[2]) for s in (first, second)]
    outline = None
    if isinstance(first.outline, list) and isinstance(second.outline, list):
        outline = first.outline + second.outline
    return dataclasses.replace(first, box=geometry.bounds(corners), outline=outline)


def _embedded(path: str, folder: Folder) -> bytes:
    try:
        return base64.b64decode(str(Document(path, folder).json["imageData"]))
    except ValueError:
        return b""  # Named later, as an image that cannot be decoded.

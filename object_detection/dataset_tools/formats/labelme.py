"""LabelMe: one JSON file for each image, which may hold the image too."""

import base64
import binascii
import dataclasses
import functools
import math
from typing import Any

from object_detection.dataset_tools.annotations import (
    Annotations,
    Entry,
    Shape,
    bounds,
    class_name,
    declared_size,
    number,
)
from object_detection.dataset_tools.folder import Folder

_SHAPES = ("polygon", "rectangle", "circle", "mask", "rotation")


def read(path: str, folder: Folder) -> Annotations | None:
    document = folder.json(path)
    if not isinstance(document, dict) or not {"shapes", "imagePath"} <= document.keys():
        return None
    shapes: dict[object, Shape] = {}
    for index, item in enumerate(document["shapes"], start=1):
        if (item.get("shape_type") or "polygon") not in _SHAPES:
            continue  # Points and lines enclose nothing.
        shape, group = _shape(item, f"{path}: shape {index}"), item.get("group_id")
        key = index if group is None else (shape.name, group)
        shapes[key] = _joined(shapes[key], shape) if key in shapes else shape
    size = declared_size(document.get("imageHeight"), document.get("imageWidth"))
    entry = Entry(str(document["imagePath"]), path, list(shapes.values()), size, is_sidecar=True)
    if document.get("imageData"):
        entry.read_embedded = functools.partial(_embedded, path, folder)
    return Annotations([entry])


def _shape(item: dict[str, Any], place: str) -> Shape:
    name, kind = class_name(item.get("label"), place), item.get("shape_type") or "polygon"
    points = [number(value, f"{place}: a point") for x, y in item["points"] for value in (x, y)]
    if kind == "circle":
        (x, y), radius = points[:2], math.dist(points[:2], points[2:])
        return Shape(name, (y - radius, x - radius, y + radius, x + radius))
    return Shape(name, bounds([points]), [points] if kind == "polygon" and points[4:] else None)


def _joined(first: Shape, second: Shape) -> Shape:
    """A group's shapes are the visible parts of one object."""
    corners = [(s.box[1], s.box[0], s.box[3], s.box[2]) for s in (first, second)]
    outline = None
    if isinstance(first.outline, list) and isinstance(second.outline, list):
        outline = first.outline + second.outline
    return dataclasses.replace(first, box=bounds(corners), outline=outline)


def _embedded(path: str, folder: Folder) -> bytes:
    try:
        return base64.b64decode(str(folder.json(path)["imageData"]))
    except (binascii.Error, ValueError):
        return b""  # Named later, as an image that cannot be decoded.

"""CVAT's XML for images: one file for a whole task."""

import math
import re
from xml.etree.ElementTree import Element

from object_detection.core.errors import UserError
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

_SHAPES = ("box", "polygon", "ellipse", "mask")


def read(path: str, folder: Folder) -> Annotations | None:
    root = folder.xml(path)
    if root.tag != "annotations":
        return None
    if root.find("track") is not None:
        raise UserError(f'{path} holds video tracks. Export it as "CVAT for images".')
    labels = root.findall("meta//labels/label")
    classes = [class_name(label.findtext("name"), f"{path}: a label") for label in labels]
    entries = []
    for image in root.findall("image"):
        name, size = image.get("name", ""), declared_size(image.get("height"), image.get("width"))
        place = f"{path}: image {name!r}"
        shapes = [_shape(child, place) for child in image if child.tag in _SHAPES]
        for shape in shapes:
            if classes and shape.name not in classes:
                raise UserError(f"{place} has class {shape.name!r}. Add it to <labels>.")
        subset = {image.get("subset", "default").lower()} - {"default"}
        entries.append(Entry(name, path, shapes, size, splits=subset))
    return Annotations(entries, classes)


def _shape(element: Element, place: str) -> Shape:
    name, place = class_name(element.get("label"), place), f"{place}: {element.tag}"

    def values(*keys: str) -> list[float]:
        return [number(element.get(key), f"{place} {key}") for key in keys]

    if element.tag == "polygon":
        points = [number(v, f"{place} point") for v in re.split("[,;]", element.get("points", ""))]
        return Shape(name, bounds([points]), [points])
    if element.tag == "mask":
        top, left, height, width = values("top", "left", "height", "width")
        return Shape(name, (top, left, top + height, left + width))
    turn = math.radians(number(element.get("rotation", 0), f"{place} rotation"))
    cos, sin = abs(math.cos(turn)), abs(math.sin(turn))
    if element.tag == "ellipse":
        y, x, down, across = values("cy", "cx", "ry", "rx")
        down, across = math.hypot(down * cos, across * sin), math.hypot(across * cos, down * sin)
    else:
        ymin, xmin, ymax, xmax = values("ytl", "xtl", "ybr", "xbr")
        y, x, down, across = (ymin + ymax) / 2, (xmin + xmax) / 2, ymax - ymin, xmax - xmin
        down, across = (down * cos + across * sin) / 2, (across * cos + down * sin) / 2
    return Shape(name, (y - down, x - across, y + down, x + across))

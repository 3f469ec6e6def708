"""CVAT's XML for images: one file for a whole task."""

import math
import re

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import geometry
from object_detection._src.datasets.annotations import AnnotationFile, ImageEntry, Shape, class_name
from object_detection._src.datasets.documents import Document, Element
from object_detection._src.datasets.numbers import declared_size, number

_SHAPES = ("box", "polygon", "ellipse", "mask")


def read(document: Document) -> AnnotationFile | None:
    path, root = document.path, document.xml
    if root.tag != "annotations" or root.find(".//bndbox") is not None:
        return None
    if root.find("track") is not None:
        raise UserError(f'{path} holds video tracks. Export it as "CVAT for images".')
    labels = [label for label in root.findall("meta//labels/label") if not label.findtext("parent")]
    classes = [class_name(label.findtext("name"), f"{path}: a label") for label in labels]
    entries = [_entry(image, path, set(classes)) for image in root.findall("image")]
    return AnnotationFile(entries, classes)


def _entry(image: Element, path: str, classes: set[str]) -> ImageEntry:
    name, size = (
        image.get("name", "").strip(),
        declared_size(image.get("height"), image.get("width")),
    )
    entry, place = ImageEntry(name, path, size=size), f"{path}: image {name!r}"
    entry.splits = {image.get("subset", "").strip().lower()} - {"default", ""}
    for child in image:
        if child.tag in _SHAPES:
            entry.shapes.append(shape := _shape(child, place))
            if classes and shape.name not in classes:
                raise UserError(f"{place} has class {shape.name!r}. Add it to <labels>.")
        elif child.tag != "tag":  # A tag describes the whole image.
            entry.unread.append(f"{place}: {child.tag!s}")
    return entry


def _shape(element: Element, place: str) -> Shape:
    name, place = class_name(element.get("label"), place), f"{place}: {element.tag!s}"

    def values(*keys: str) -> list[float]:
        return [number(element.get(key), f"{place} {key}") for key in keys]

    if element.tag == "polygon":
        words = re.split("[,;]", element.get("points", ""))
        return geometry.polygon_shape(name, [number(word, f"{place} point") for word in words])
    if element.tag == "mask":
        box = geometry.from_corner(*values("left", "top", "width", "height"))
        return Shape(name, box, dropped=("mask",))
    angle = math.radians(number(element.get("rotation", 0), f"{place} rotation"))
    if element.tag == "ellipse":
        box = geometry.ellipse(*values("cx", "cy", "rx", "ry"), angle=angle)
    else:
        ymin, xmin, ymax, xmax = values("ytl", "xtl", "ybr", "xbr")
        box = geometry.rotated((ymin, xmin, ymax, xmax), angle)
    return Shape(name, box, dropped=("angle",) if angle else ())

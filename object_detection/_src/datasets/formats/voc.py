"""PASCAL VOC: one XML file for each image."""

import functools
import math

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import geometry
from object_detection._src.datasets.annotations import (
    AnnotationFile,
    Box,
    Detail,
    ImageEntry,
    Shape,
    class_name,
    is_set,
)
from object_detection._src.datasets.documents import Document, Element
from object_detection._src.datasets.numbers import decimal_mark, declared_size, number

_EDGES = ("ymin", "xmin", "ymax", "xmax")
_DETAILS: dict[str, Detail] = {
    **dict.fromkeys(("polygon", "segm", "segmentation"), "mask"),
    **dict.fromkeys(("keypoints", "landmark", "landmarks"), "keypoints"),
    **dict.fromkeys(("robndbox", "rotated_bndbox"), "angle"),
    **dict.fromkeys(("confidence", "score"), "confidence"),
}


def read(document: Document) -> AnnotationFile | None:
    path, root = document.path, document.xml
    boxes = list(root.iter("bndbox"))
    if root.tag != "annotation" and not (root.tag == "annotations" and boxes):
        return None
    if len({(name.text or "").strip() for name in root.findall("*/filename")}) > 1:
        raise UserError(f"{path} describes several images. Save one XML file for each.")
    mark = decimal_mark(edge.text for box in boxes for edge in box)
    entry = ImageEntry(
        image=(root.findtext("filename") or root.findtext("*/filename") or "").strip(),
        source=path,
        size=declared_size(root.findtext("size/height"), root.findtext("size/width")),
        is_sidecar=True,
    )
    for index, element in enumerate(root.iter("object"), start=1):
        entry.shapes += _shapes(element, f"{path}: object {index}", mark)
    for box in boxes:  # Such as those of a person's parts.
        if (parent := box.getparent()) is not None and parent.tag != "object":
            entry.unread.append(f"{path}:{box.sourceline}: a box in <{parent.tag!s}>")
    for edge in root.iter("xmin"):
        if (parent := edge.getparent()) is not None and parent.tag != "bndbox":
            entry.unread.append(f"{path}:{edge.sourceline}: a box in <{parent.tag!s}>")
    return AnnotationFile([entry])


def _shapes(element: Element, place: str, mark: str | None) -> list[Shape]:
    def values(parent: Element, keys: tuple[str, ...]) -> list[float]:
        return [number(parent.findtext(k), f"{place}: {parent.tag!s}/{k}", mark) for k in keys]

    dropped = {_DETAILS[str(child.tag)] for child in element if child.tag in _DETAILS}
    boxes: list[Box] = []
    for child in element.findall("bndbox"):
        ymin, xmin, ymax, xmax = values(child, _EDGES)
        boxes.append((ymin, xmin, ymax, xmax))
    if angle := _rotation(element, place):
        boxes = [geometry.rotated(box, angle) for box in boxes]
        dropped.add("angle")
    if (turned := element.find("robndbox")) is not None and not boxes:  # roLabelImg's.
        x, y, width, height, angle = values(turned, ("cx", "cy", "w", "h", "angle"))
        boxes = [geometry.rotated(geometry.from_centre(x, y, width, height), angle)]
    if not boxes:
        raise UserError(f"{place} has no bndbox. Give it one, or remove it.")
    shape = functools.partial(
        Shape,
        class_name(element.findtext("name"), place),
        is_crowd=is_set(element.findtext("ignore")),
        difficult=is_set(element.findtext("difficult")),
        dropped=tuple(sorted(dropped)),
    )
    return [shape(box) for box in boxes]


def _rotation(element: Element, place: str) -> float:
    """CVAT keeps it as an attribute, in degrees. Returns radians."""
    for attribute in element.findall("attributes/attribute"):
        if (attribute.findtext("name") or "").strip() == "rotation":
            return math.radians(number(attribute.findtext("value") or 0, f"{place}: rotation"))
    return 0

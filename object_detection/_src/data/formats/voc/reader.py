"""Reads PASCAL VOC annotations: one XML file per image."""

import functools
import math

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders.documents import Document, Element
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    MODEL_LABELLED,
    AnnotationFile,
    Box,
    DroppedField,
    ImageEntry,
    Shape,
    class_name,
    is_set,
)
from object_detection._src.data.formats.numbers import (
    confidence,
    decimal_mark,
    declared_size,
    number,
)
from object_detection._src.data.formats.voc.masks import add_masks

_EDGES = ("ymin", "xmin", "ymax", "xmax")
# Child tags of <object> that are not read, and the detail that is reported as dropped for each.
_DROPPED_BY_TAG: dict[str, DroppedField] = {
    **dict.fromkeys(("polygon", "segm", "segmentation"), "mask"),
    **dict.fromkeys(("keypoints", "landmark", "landmarks"), "keypoints"),
    **dict.fromkeys(("robndbox", "rotated_bndbox"), "angle"),
    **dict.fromkeys(("confidence", "score"), "confidence"),
}


def read(document: Document) -> AnnotationFile | None:
    """Reads a PASCAL VOC XML file. Returns None for a file in any other format."""
    path = document.path
    root = document.xml
    boxes = list(root.iter("bndbox"))
    if root.tag != "annotation" and not (root.tag == "annotations" and boxes):
        return None
    if len({(name.text or "").strip() for name in root.findall("*/filename")}) > 1:
        raise UserError(f"{path} describes several images. Save one XML file per image.")
    mark = decimal_mark(edge.text for box in boxes for edge in box)
    entry = ImageEntry(
        image=(root.findtext("filename") or root.findtext("*/filename") or "").strip(),
        source=path,
        size=declared_size(root.findtext("size/height"), root.findtext("size/width")),
        is_sidecar=True,
    )
    for index, element in enumerate(root.iter("object"), start=1):
        entry.shapes += _shapes(element, f"{path}: object {index}", mark)
    # Report boxes that are not objects, such as the boxes of a person's head and hands.
    for box in boxes:
        parent = box.getparent()
        if parent is not None and parent.tag != "object":
            entry.unread.append(f"{path}:{box.sourceline}: a box in <{parent.tag!s}>")
    for edge in root.iter("xmin"):
        parent = edge.getparent()
        if parent is not None and parent.tag != "bndbox":
            entry.unread.append(f"{path}:{edge.sourceline}: a box in <{parent.tag!s}>")
    return AnnotationFile([entry], warnings=add_masks(entry, document.folder))


def _shapes(element: Element, place: str, mark: str | None) -> list[Shape]:
    """Returns one `Shape` for each box of an <object> element.

    A rotated box becomes the axis-aligned box around it. `mark` is the file's decimal separator
    ("." or ",").
    """

    def values(parent: Element, keys: tuple[str, ...]) -> list[float]:
        return [
            number(parent.findtext(key), f"{place}: {parent.tag!s}/{key}", mark) for key in keys
        ]

    dropped = {_DROPPED_BY_TAG[str(child.tag)] for child in element if child.tag in _DROPPED_BY_TAG}
    if element.getroottree().findtext("source/annotation", "").startswith(MODEL_LABELLED):
        dropped.discard("confidence")
    boxes: list[Box] = []
    for child in element.findall("bndbox"):
        ymin, xmin, ymax, xmax = values(child, _EDGES)
        boxes.append((ymin, xmin, ymax, xmax))
    angle = _rotation(element, place)
    if angle:
        boxes = [geometry.rotated(box, angle) for box in boxes]
        dropped.add("angle")
    rotated_box = element.find("robndbox")  # Written by roLabelImg.
    if rotated_box is not None and not boxes:
        x, y, width, height, angle = values(rotated_box, ("cx", "cy", "w", "h", "angle"))
        boxes = [geometry.rotated(geometry.from_centre(x, y, width, height), angle)]
    if not boxes:
        raise UserError(f"{place} has no bndbox. Add a bndbox, or remove the object.")
    shape = functools.partial(
        Shape,
        class_name(element.findtext("name"), place),
        is_crowd=is_set(element.findtext("ignore")),
        difficult=is_set(element.findtext("difficult")),
        dropped=tuple(sorted(dropped)),
        score=confidence(element.findtext("score") or element.findtext("confidence")),
    )
    return [shape(box) for box in boxes]


def _rotation(element: Element, place: str) -> float:
    """Returns an object's rotation in radians, or 0. CVAT stores it as an attribute, in degrees."""
    for attribute in element.findall("attributes/attribute"):
        if (attribute.findtext("name") or "").strip() == "rotation":
            return math.radians(number(attribute.findtext("value") or 0, f"{place}: rotation"))
    return 0

"""PASCAL VOC: one XML file for each image."""

from xml.etree.ElementTree import Element

from object_detection.dataset_tools.annotations import (
    Annotations,
    Entry,
    Shape,
    class_name,
    declared_size,
    number,
)
from object_detection.dataset_tools.folder import Folder


def read(path: str, folder: Folder) -> Annotations | None:
    root = folder.xml(path)
    if root.tag != "annotation":
        return None
    objects = enumerate(root.findall("object"), start=1)
    entry = Entry(
        image=(root.findtext("filename") or "").strip(),
        source=path,
        shapes=[_shape(element, f"{path}: object {index}") for index, element in objects],
        size=declared_size(root.findtext("size/height"), root.findtext("size/width")),
        is_sidecar=True,
    )
    return Annotations([entry])


def _shape(element: Element, place: str) -> Shape:
    ymin, xmin, ymax, xmax = (
        number(element.findtext(f"bndbox/{edge}"), f"{place}: bndbox/{edge}")
        for edge in ("ymin", "xmin", "ymax", "xmax")
    )
    difficult = (element.findtext("difficult") or "").strip().lower() in ("1", "true")
    name = class_name(element.findtext("name"), place)
    return Shape(name, (ymin, xmin, ymax, xmax), difficult=difficult)

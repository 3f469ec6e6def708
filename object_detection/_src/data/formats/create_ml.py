"""Reads Create ML JSON annotations, which labelImg and Roboflow also write.

A box is given as its centre, width and height, in pixels.
"""

from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    AnnotationFile,
    ImageEntry,
    Shape,
    class_name,
    image_name,
)
from object_detection._src.data.formats.numbers import number

_IMAGE_KEYS = ("image", "imagefilename")
_OBJECT_KEYS = ("annotations", "annotation")


def read(document: Document) -> AnnotationFile | None:
    """Reads a Create ML JSON file. Returns None for a file in any other format."""
    path = document.path
    content = document.json
    if not (isinstance(content, list) and content):
        return None
    first = content[0]
    if not (isinstance(first, dict) and first.keys() & _IMAGE_KEYS and first.keys() & _OBJECT_KEYS):
        return None
    entries = []
    for image in content:
        file_name = image.get("image") or image.get("imagefilename")
        entry = ImageEntry(image_name(file_name, f"{path}: an image"), path)
        entry.is_sidecar = len(content) == 1 and names.stem(path) in document.folder.by_stem
        items = image.get("annotation") or image.get("annotations") or []
        for index, item in enumerate(items, start=1):
            place = f"{entry.place}: annotation {index}"
            box = item["coordinates"]
            name = class_name(item.get("label"), place)
            keys = ("x", "y", "width", "height")
            values = [number(box.get(key), f"{place}: {key}") for key in keys]
            entry.shapes.append(Shape(name, geometry.from_centre(*values)))
        entries.append(entry)
    return AnnotationFile(entries)

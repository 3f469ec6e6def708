"""Create ML's JSON, which labelImg and Roboflow also write: boxes by their centres, in pixels."""

from object_detection._src.datasets import geometry, names
from object_detection._src.datasets.annotations import (
    AnnotationFile,
    ImageEntry,
    Shape,
    class_name,
    image_name,
)
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.numbers import number

_IMAGE_KEYS, _OBJECT_KEYS = ("image", "imagefilename"), ("annotations", "annotation")


def read(document: Document) -> AnnotationFile | None:
    path, content = document.path, document.json
    first = content[0] if isinstance(content, list) and content else None
    if not (isinstance(first, dict) and first.keys() & _IMAGE_KEYS and first.keys() & _OBJECT_KEYS):
        return None
    entries = []
    for image in content:
        written = image.get("image") or image.get("imagefilename")
        entry = ImageEntry(image_name(written, f"{path}: an image"), path)
        entry.is_sidecar = len(content) == 1 and names.stem(path) in document.folder.by_stem
        for index, item in enumerate(image.get("annotation") or image.get("annotations") or [], 1):
            place, box = f"{entry.place}: annotation {index}", item["coordinates"]
            values = (number(box.get(k), f"{place}: {k}") for k in ("x", "y", "width", "height"))
            name = class_name(item.get("label"), place)
            entry.shapes.append(Shape(name, geometry.from_centre(*values)))
        entries.append(entry)
    return AnnotationFile(entries)

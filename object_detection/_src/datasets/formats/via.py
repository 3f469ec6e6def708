"""The VGG Image Annotator's projects and exports (VIA 1 and 2), which makesense also writes."""

import json
from collections.abc import Mapping
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import geometry
from object_detection._src.datasets.annotations import (
    AnnotationFile,
    ImageEntry,
    Shape,
    class_name,
    image_name,
    keyword,
)
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.formats.table_columns import plain_name
from object_detection._src.datasets.formats.table_rows import find_header
from object_detection._src.datasets.numbers import number

# VIA has no classes, only attributes that the user names.
_CLASS_KEYS = ({"class", "classes", "label", "labels"}, {"category", "type", "name", "object"})
_UNNAMED = "object"

Region = dict[str, Any]


def read_json(document: Document) -> AnnotationFile | None:
    content = document.json
    if isinstance(content, dict):
        content = list(content.get("_via_img_metadata", content).values())
    if not (isinstance(content, list) and content and any(map(_is_image, content))):
        return None
    images: dict[str, list[Region]] = {}
    for image in content:
        own = image["regions"]
        images.setdefault(image_name(image["filename"], f"{document.path}: an image"), []).extend(
            own.values() if isinstance(own, dict) else own
        )
    return _annotations(images, document.path)


def read_csv(document: Document) -> AnnotationFile | None:
    found = find_header(document, lambda cells: "regionshapeattributes" in map(plain_name, cells))
    if found is None:
        return None
    images: dict[str, list[Region]] = {}
    header = list(map(plain_name, found.header))
    for line, cells in found.rows:
        row = dict(zip(header, cells, strict=False))
        name = image_name(row.get("filename"), f"{document.path}:{line}")
        regions = images.setdefault(name, [])
        if shape := json.loads(row["regionshapeattributes"] or "{}"):
            attributes = json.loads(row["regionattributes"] or "{}")
            regions.append({"shape_attributes": shape, "region_attributes": attributes})
    return _annotations(images, document.path)


def _is_image(item: object) -> bool:
    return isinstance(item, dict) and {"filename", "regions"} <= item.keys()


def _annotations(images: Mapping[str, list[Region]], path: str) -> AnnotationFile:
    key = _class_key([region for regions in images.values() for region in regions], path)
    entries = []
    for name, regions in images.items():
        # Every image that was loaded is listed, whether or not it was looked at.
        entries.append(entry := ImageEntry(name, path, is_labelled=bool(regions)))
        for index, region in enumerate(regions, start=1):
            place, form = f"{entry.place}: region {index}", region["shape_attributes"]
            value = region.get("region_attributes", {}).get(key) if key else _UNNAMED
            ticked = [k for k, on in value.items() if on] if isinstance(value, dict) else [value]
            shapes = [_shape(form, class_name(each, place), place) for each in ticked or [None]]
            if not all(shapes):
                entry.unread.append(f"{place}: {str(form['name'])[:40]}")
            entry.shapes += filter(None, shapes)
    unnamed = f"VIA's regions have no attributes, so their class is {_UNNAMED!r}."
    return AnnotationFile(entries, warnings=[] if key else [unnamed])


def _class_key(regions: list[Region], path: str) -> str | None:
    keys = {k for r in regions for k, value in r.get("region_attributes", {}).items() if value}
    for usual in (*_CLASS_KEYS, {key.lower() for key in keys}):
        if len(fitting := [key for key in keys if key.lower() in usual]) == 1:
            return fitting[0]
        if fitting:
            raise UserError(
                f"{path}: the class may be in any of the attributes {', '.join(sorted(fitting))}. "
                "Rename the right one to 'class'."
            )
    return None


def _shape(form: dict[str, Any], name: str, place: str) -> Shape | None:
    def values(*keys: str) -> list[float]:
        return [number(form.get(key), f"{place}: {key}") for key in keys]

    kind = keyword(form["name"])
    if kind == "rect":
        return Shape(name, geometry.from_corner(*values("x", "y", "width", "height")))
    if kind == "circle":
        x, y, radius = values("cx", "cy", "r")
        return geometry.ellipse_shape(name, (x, y), (radius, radius))
    if kind == "ellipse":
        x, y, x_radius, y_radius = values("cx", "cy", "rx", "ry")
        angle = number(form.get("theta", 0), f"{place}: theta")
        return geometry.ellipse_shape(name, (x, y), (x_radius, y_radius), angle)
    if kind == "polygon":
        pairs = zip(form["all_points_x"], form["all_points_y"], strict=True)
        return geometry.polygon_shape(name, [number(v, place) for pair in pairs for v in pair])
    return None

"""Reads the JSON and CSV files of the VGG Image Annotator (VIA 1 and 2).

Both VIA's project files and its exported annotations are read. The labelling tool makesense.ai
writes this format too.
"""

import json
from collections.abc import Mapping
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    AnnotationFile,
    ImageEntry,
    Shape,
    class_name,
    image_name,
    keyword,
)
from object_detection._src.data.formats.numbers import number
from object_detection._src.data.formats.table.columns import plain_name
from object_detection._src.data.formats.table.rows import find_header

# VIA has no classes, only attributes that the user names. These names usually hold the class, and
# the first set is preferred.
_CLASS_KEYS = ({"class", "classes", "label", "labels"}, {"category", "type", "name", "object"})
_DEFAULT_CLASS = "object"

Region = dict[str, Any]


def read_json(document: Document) -> AnnotationFile | None:
    """Reads a VIA project or JSON export. Returns None for a file in any other format."""
    content = document.json
    if isinstance(content, dict):
        content = list(content.get("_via_img_metadata", content).values())
    if not (isinstance(content, list) and content and any(map(_is_image, content))):
        return None
    images: dict[str, list[Region]] = {}
    for image in content:
        regions = image["regions"]
        name = image_name(image["filename"], f"{document.path}: an image")
        if isinstance(regions, dict):
            regions = regions.values()
        images.setdefault(name, []).extend(regions)
    return _annotations(images, document.path)


def read_csv(document: Document) -> AnnotationFile | None:
    """Reads a VIA CSV export. Returns None for a file in any other format."""
    table = find_header(document, lambda cells: "regionshapeattributes" in map(plain_name, cells))
    if table is None:
        return None
    images: dict[str, list[Region]] = {}
    header = list(map(plain_name, table.header))
    for line, cells in table.rows:
        row = dict(zip(header, cells, strict=False))
        name = image_name(row.get("filename"), f"{document.path}:{line}")
        regions = images.setdefault(name, [])
        shape = json.loads(row["regionshapeattributes"] or "{}")
        if shape:
            attributes = json.loads(row["regionattributes"] or "{}")
            regions.append({"shape_attributes": shape, "region_attributes": attributes})
    return _annotations(images, document.path)


def _is_image(item: object) -> bool:
    """Returns whether a JSON value is VIA's description of one image."""
    return isinstance(item, dict) and {"filename", "regions"} <= item.keys()


def _annotations(images: Mapping[str, list[Region]], path: str) -> AnnotationFile:
    """Converts VIA's regions (drawn objects), keyed by image name, to an `AnnotationFile`.

    If classes were chosen with checkboxes in VIA, a region becomes one object for each ticked
    class.
    """
    key = _class_key([region for regions in images.values() for region in regions], path)
    entries = []
    for name, regions in images.items():
        # VIA lists every image that was loaded, even if nobody has labelled it.
        entry = ImageEntry(name, path, is_labelled=bool(regions))
        entries.append(entry)
        for index, region in enumerate(regions, start=1):
            place = f"{entry.place}: region {index}"
            attributes = region["shape_attributes"]
            value: Any = _DEFAULT_CLASS
            if key:
                value = region.get("region_attributes", {}).get(key)
            if isinstance(value, dict):
                labels = [label for label, is_ticked in value.items() if is_ticked]
            else:
                labels = [value]
            # With no class ticked, None makes `class_name` raise its error.
            shapes = [
                _shape(attributes, class_name(label, place), place) for label in labels or [None]
            ]
            if not all(shapes):
                entry.unread.append(
                    f"{place} has the unsupported shape {str(attributes['name'])[:40]!r}"
                )
            entry.shapes += filter(None, shapes)
    warnings = []
    if not key:
        warnings.append(
            "The regions in this VIA file have no attributes, so every object gets the class "
            f"{_DEFAULT_CLASS!r}."
        )
    return AnnotationFile(entries, warnings=warnings)


def _class_key(regions: list[Region], path: str) -> str | None:
    """Returns the name of the user-defined VIA attribute that holds each object's class.

    An attribute with a name such as "class" or "label" (see `_CLASS_KEYS`) is preferred. Otherwise,
    if the objects use only one attribute, that attribute is taken. Returns None if they use no
    attribute.

    Raises:
        UserError: Several attributes are equally likely to hold the class.
    """
    keys = {
        key
        for region in regions
        for key, value in region.get("region_attributes", {}).items()
        if value
    }
    for candidates in (*_CLASS_KEYS, {key.lower() for key in keys}):
        matches = [key for key in keys if key.lower() in candidates]
        if len(matches) == 1:
            return matches[0]
        if matches:
            raise UserError(
                f"{path}: it is unclear which of the attributes {', '.join(sorted(matches))} is "
                "the class. Rename the class attribute to 'class'."
            )
    return None


def _shape(attributes: dict[str, Any], name: str, place: str) -> Shape | None:
    """Converts a region's `shape_attributes` to a `Shape` of class `name`, in pixels.

    Returns None unless the region is a rectangle, a circle, an ellipse or a polygon.
    """

    def values(*keys: str) -> list[float]:
        return [number(attributes.get(key), f"{place}: {key}") for key in keys]

    kind = keyword(attributes["name"])
    if kind == "rect":
        return Shape(name, geometry.from_corner(*values("x", "y", "width", "height")))
    if kind == "circle":
        x, y, radius = values("cx", "cy", "r")
        return geometry.ellipse_shape(name, (x, y), (radius, radius))
    if kind == "ellipse":
        x, y, x_radius, y_radius = values("cx", "cy", "rx", "ry")
        angle = number(attributes.get("theta", 0), f"{place}: theta")
        return geometry.ellipse_shape(name, (x, y), (x_radius, y_radius), angle)
    if kind == "polygon":
        pairs = zip(attributes["all_points_x"], attributes["all_points_y"], strict=True)
        points = [number(value, place) for pair in pairs for value in pair]
        return geometry.polygon_shape(name, points)
    return None

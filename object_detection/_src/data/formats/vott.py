"""Reads VoTT 2 JSON annotations: either a project export, or one of VoTT's per-image files."""

from typing import Any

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
from object_detection._src.data.formats.numbers import declared_size, number

_NOT_VISITED = 0  # The `state` of an image that nobody has opened in VoTT.


def read(document: Document) -> AnnotationFile | None:
    """Reads a VoTT JSON file. Returns None for a file in any other format."""
    path = document.path
    content = document.json
    if not isinstance(content, dict):
        return None
    if isinstance(content.get("assets"), dict):
        items = list(content["assets"].values())
    else:
        items = [content]
    assets = [
        item for item in items if isinstance(item, dict) and {"asset", "regions"} <= item.keys()
    ]
    if not assets:
        return None
    classes = [class_name(tag.get("name"), f"{path}: a tag") for tag in content.get("tags", [])]
    entries = [_entry(item["asset"], item["regions"], path) for item in assets]
    return AnnotationFile(entries, classes)


def _entry(asset: dict[str, Any], regions: list[dict[str, Any]], path: str) -> ImageEntry:
    """Converts a VoTT asset (an image) and its drawn regions to an `ImageEntry`.

    A region with several tags (class names) becomes one object per tag.
    """
    size = asset.get("size") or {}
    entry = ImageEntry(
        image_name(asset.get("path") or asset.get("name"), f"{path}: an asset"),
        path,
        size=declared_size(size.get("height"), size.get("width")),
        is_labelled=bool(regions) or asset.get("state") != _NOT_VISITED,
        alias=str(asset.get("name", "")),
    )
    for index, region in enumerate(regions, start=1):
        place = f"{entry.place}: region {index}"
        kind = keyword(region.get("type"))
        if not region.get("tags"):
            entry.unread.append(f"{place} has no tag")
        elif kind not in ("rectangle", "square", "polygon"):
            entry.unread.append(f"{place} has the unsupported type {kind[:40]!r}")
        else:
            for tag in region["tags"]:
                entry.shapes.append(_shape(region, class_name(tag, place), kind, place))
    return entry


def _shape(region: dict[str, Any], name: str, kind: str, place: str) -> Shape:
    """Converts a polygon, rectangle or square region to a `Shape` of class `name`, in pixels."""
    if kind == "polygon":
        points = [
            number(point[axis], f"{place}: a point") for point in region["points"] for axis in "xy"
        ]
        return geometry.polygon_shape(name, points)
    box = region["boundingBox"]
    values = [number(box.get(key), f"{place}: {key}") for key in ("left", "top", "width", "height")]
    return Shape(name, geometry.from_corner(*values))

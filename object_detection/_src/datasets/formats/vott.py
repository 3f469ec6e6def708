"""VoTT 2's JSON: an exported project, or the file that it keeps for each image."""

from typing import Any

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
from object_detection._src.datasets.numbers import declared_size, number

_NOT_VISITED = 0


def read(document: Document) -> AnnotationFile | None:
    path, content = document.path, document.json
    if not isinstance(content, dict):
        return None
    assets = content["assets"].values() if isinstance(content.get("assets"), dict) else [content]
    assets = [a for a in assets if isinstance(a, dict) and {"asset", "regions"} <= a.keys()]
    if not assets:
        return None
    classes = [class_name(tag.get("name"), f"{path}: a tag") for tag in content.get("tags", [])]
    return AnnotationFile(
        [_entry(each["asset"], each["regions"], path) for each in assets], classes
    )


def _entry(asset: dict[str, Any], regions: list[dict[str, Any]], path: str) -> ImageEntry:
    size = asset.get("size") or {}
    entry = ImageEntry(
        image_name(asset.get("path") or asset.get("name"), f"{path}: an asset"),
        path,
        size=declared_size(size.get("height"), size.get("width")),
        is_labelled=bool(regions) or asset.get("state") != _NOT_VISITED,
        alias=str(asset.get("name", "")),
    )
    for index, region in enumerate(regions, start=1):
        place, kind = f"{entry.place}: region {index}", keyword(region.get("type"))
        if kind not in ("rectangle", "square", "polygon") or not region.get("tags"):
            entry.unread.append(f"{place}: {kind[:40] if region.get('tags') else 'no tag'}")
            continue
        for name in (class_name(tag, place) for tag in region["tags"]):
            entry.shapes.append(_shape(region, name, kind, place))
    return entry


def _shape(region: dict[str, Any], name: str, kind: str, place: str) -> Shape:
    if kind == "polygon":
        points = [number(p[axis], f"{place}: a point") for p in region["points"] for axis in "xy"]
        return geometry.polygon_shape(name, points)
    box, keys = region["boundingBox"], ("left", "top", "width", "height")
    return Shape(name, geometry.from_corner(*(number(box.get(k), f"{place}: {k}") for k in keys)))

"""COCO's JSON, with boxes, polygons or run lengths."""

from typing import Any

from pycocotools import mask as coco_mask

from object_detection.core.errors import UserError
from object_detection.dataset_tools.annotations import (
    Annotations,
    Box,
    Entry,
    Outline,
    Shape,
    bounds,
    class_name,
    declared_size,
    number,
)
from object_detection.dataset_tools.folder import Folder
from object_detection.dataset_tools.outlines import compressed


def read(path: str, folder: Folder) -> Annotations | None:
    document = folder.json(path)
    if not isinstance(document, dict) or not {"images", "categories"} <= document.keys():
        return None
    categories = sorted(document["categories"], key=lambda c: number(c["id"], f"{path}: an id"))
    names = {str(c["id"]): class_name(c["name"], f"{path}: category {c['id']}") for c in categories}
    entries: dict[str, Entry] = {}
    for image in document["images"]:
        size = declared_size(image.get("height"), image.get("width"))
        entry = Entry(str(image["file_name"]), path, size=size)
        if entries.setdefault(str(image["id"]), entry).image != entry.image:
            raise UserError(f"{path}: two images have the id {image['id']}. Give each its own.")
    for index, item in enumerate(document.get("annotations", [])):
        place = f"{path}: annotation {item.get('id', index)}"
        for key, known in (("image_id", entries), ("category_id", names)):
            if str(item[key]) not in known:
                raise UserError(f"{place} has {key} {item[key]!r}, which the file does not list.")
        outline = _outline(item.get("segmentation"), place)
        name, box = names[str(item["category_id"])], _box(item, outline, place)
        is_crowd = item.get("iscrowd") in (1, "1")
        entries[str(item["image_id"])].shapes.append(Shape(name, box, outline, is_crowd))
    used = {shape.name for entry in entries.values() for shape in entry.shapes}
    unused_parents = {category.get("supercategory") for category in categories} - used
    # A class that is its own parent is only unused in this split.
    unused_parents -= {c["name"] for c in categories if c["name"] == c.get("supercategory")}
    classes = [name for name in names.values() if name not in unused_parents]
    return Annotations(list(entries.values()), classes)


def _outline(segmentation: Any, place: str) -> Outline | None:
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        return compressed(segmentation, place)
    polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
    # Some tools write a box of four numbers here, which is no outline.
    whole = (polygon for polygon in polygons if len(polygon) >= 6 and len(polygon) % 2 == 0)
    return [[number(value, f"{place}: a point") for value in each] for each in whole] or None


def _box(item: dict[str, Any], outline: Outline | None, place: str) -> Box:
    values = item.get("bbox")
    if not values and isinstance(outline, list):
        return bounds(outline)
    if not values and isinstance(outline, dict):
        values = coco_mask.toBbox(outline).tolist()
    if not isinstance(values, list) or len(values) != 4:
        raise UserError(f"{place}: bbox is {str(values)[:60]}. It must be x, y, width and height.")
    x, y, width, height = (number(value, f"{place}: a bbox value") for value in values)
    return y, x, y + height, x + width

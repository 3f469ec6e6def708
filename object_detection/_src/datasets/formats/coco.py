"""COCO's JSON, with boxes, polygons, run lengths or keypoints."""

import collections
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pycocotools import mask as coco_mask

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import geometry
from object_detection._src.datasets.annotations import (
    AnnotationFile,
    Box,
    Detail,
    ImageEntry,
    Keypoint,
    Outline,
    Shape,
    class_name,
    image_name,
    is_set,
    keyword,
)
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.numbers import declared_size, number
from object_detection._src.datasets.outlines import compressed
from object_detection._src.datasets.skeleton import Skeleton, numbered

_SAMPLED = 1000  # Annotations whose boxes are compared with their polygons.


def read(document: Document) -> AnnotationFile | None:
    path, content = document.path, document.json
    if not isinstance(content, dict) or not {"images", "categories"} <= content.keys():
        return None
    if any("segments_info" in item for item in content.get("annotations", [])[:1]):
        return None  # Panoptic segmentation.
    names = _names(content["categories"], path)
    has_keypoints = any(category.get("keypoints") for category in content["categories"])
    entries: dict[str, ImageEntry] = {}
    for image in content["images"]:
        size = declared_size(image.get("height"), image.get("width"))
        entry = ImageEntry(
            image_name(image["file_name"], f"{path}: image {image['id']}"),
            path,
            size=size,
            is_keypoints_file=has_keypoints,
        )
        entry.is_labelled = "annotations" in content
        entry.splits = {keyword(image["split"])} if image.get("split") else set()
        if entries.setdefault(_id(image["id"]), entry).image != entry.image:
            raise UserError(f"{path}: two images have the id {image['id']}. Give each its own.")
    items = content.get("annotations", [])
    options = document.folder.options
    box_format = options.box_format or _box_format(items, path)
    reads_keypoints = document.folder.reads_keypoints
    skeletons = _skeletons(content["categories"], path) if reads_keypoints else {}
    for index, item in enumerate(items):
        place = f"{path}: annotation {item.get('id', index)}"
        for key, known in (("image_id", entries), ("category_id", names)):
            if _id(item[key]) not in known:
                raise UserError(f"{place} has {key} {item[key]!r}, which the file does not list.")
        entry, name = entries[_id(item["image_id"])], names[_id(item["category_id"])]
        skeleton = skeletons.get(_id(item["category_id"]))
        points = _keypoints(item.get("keypoints") or (), skeleton, place) if reads_keypoints else ()
        if not item.get("keypoints") or item.get("bbox") or item.get("segmentation"):
            shape = _shape(item, name, place, box_format)
            if _is_painted_in_cvat(item) and shape.may_be_object and options.crowds is None:
                shape = replace(shape, is_crowd=False, may_be_object=False)
            is_dropped = not reads_keypoints and any(item.get("keypoints") or ())
            dropped: tuple[Detail, ...] = ("keypoints",) if is_dropped else ()
            entry.shapes.append(replace(shape, keypoints=points, dropped=shape.dropped + dropped))
        elif points:
            entry.shapes.append(Shape(name, geometry.around_keypoints(points), keypoints=points))
        else:
            entry.unread.append(f"{place}: keypoints without a box")
    warnings = []
    if box_format != "xywh" and not options.box_format:
        warnings.append(f"By its areas or polygons, bbox is read as {box_format}, not COCO's xywh.")
    used = {shape.name for entry in entries.values() for shape in entry.shapes}
    categories = content["categories"]
    unused_parents = {category.get("supercategory") for category in categories} - used
    # A class that is its own parent is only unused in this split.
    unused_parents -= {c["name"] for c in categories if c["name"] == c.get("supercategory")}
    classes = [name for name in names.values() if name not in unused_parents]
    ids = {name: int(id_) for id_, name in names.items() if name in classes and id_.isdecimal()}
    return AnnotationFile(list(entries.values()), classes, ids, warnings, list(skeletons.values()))


def _skeletons(categories: list[dict[str, Any]], path: str) -> dict[str, Skeleton]:
    """Returns each category's, by its id."""
    skeletons = {}
    for category in (each for each in categories if each.get("keypoints")):
        place = f"{path}: category {category['name']!r}"
        names = tuple(class_name(name, f"{place}: a keypoint") for name in category["keypoints"])
        if len(set(names)) < len(names):
            raise UserError(f"{place} has two keypoints of one name. Give each its own.")
        pairs = [pair for pair in category.get("skeleton") or () if len(pair) == 2]
        # COCO counts from 1, and some tools from 0.
        by_number = dict(enumerate(names, start=0 if any(0 in pair for pair in pairs) else 1))
        edges = ((by_number[a], by_number[b]) for a, b in pairs if {a, b} <= by_number.keys())
        skeletons[_id(category["id"])] = Skeleton(names, tuple(edges))
    return skeletons


def _keypoints(
    values: Sequence[Any], skeleton: Skeleton | None, place: str
) -> tuple[Keypoint, ...]:
    """Each is x, y and a visibility, which is 0 for one that was not labelled."""
    names = skeleton.names if skeleton else numbered(len(values) // 3)
    if values and len(values) != 3 * len(names):
        raise UserError(
            f"{place} has {len(values)} keypoint values. It needs x, y and a visibility for each "
            f"of {len(names)} keypoints."
        )
    numbers = [number(value, f"{place}: a keypoint") for value in values]
    rows = zip(names, numbers[::3], numbers[1::3], numbers[2::3], strict=False)
    return tuple(Keypoint(name, y, x) for name, x, y, visibility in rows if visibility > 0)


def _id(value: object) -> str:
    """pandas writes 1 as 1.0, and some tools as "1"."""
    return str(value).strip().removesuffix(".0")


def _names(categories: list[dict[str, Any]], path: str) -> dict[str, str]:
    names: dict[str, str] = {}
    for category in sorted(categories, key=lambda c: number(c["id"], f"{path}: a category's id")):
        id_ = _id(category["id"])
        name = class_name(category["name"], f"{path}: category {id_}")
        if names.setdefault(id_, name) != name:
            raise UserError(
                f"{path}: the categories {names[id_]!r} and {name!r} both have the id {id_}. "
                "Give each its own."
            )
    return names


def _box_format(items: list[dict[str, Any]], path: str) -> str:
    """Returns what bbox holds. Converters get it wrong, and the areas or polygons show that."""
    if _has_corners(items):
        return "xyxy"
    misfits = collections.Counter[str]()
    compared = 0
    for item in items[:_SAMPLED]:
        is_polygon = isinstance(item.get("segmentation"), list)
        polygons = _outline(item["segmentation"], path) if is_polygon else None
        is_plain = not (_attributes(item).get("rotation") or "bbox_mode" in item)
        if not (isinstance(polygons, list) and is_plain and len(item.get("bbox") or ()) == 4):
            continue
        compared += 1
        ymin, xmin, ymax, xmax = around = geometry.bounds(polygons)
        slack = 2 + 0.2 * max(ymax - ymin, xmax - xmin)
        for name in geometry.BOX_FORMATS:
            box = _box(item, polygons, path, name)
            misfits[name] += any(abs(a - b) > slack for a, b in zip(box, around, strict=True))
    best = min(("xywh", "xyxy", "cxcywh"), key=misfits.__getitem__)
    if 2 * misfits[best] > compared:
        raise UserError(
            f"{path}: most boxes do not fit their polygons. Export it again, or say what bbox "
            "holds: --box_format xywh, xyxy or cxcywh."
        )
    return best


def _has_corners(items: list[dict[str, Any]]) -> bool:
    """Whether the areas are those of boxes given as xmin, ymin, xmax, ymax."""
    is_shown = False
    for item in items:
        values: list[Any] = [*(item.get("bbox") or ()), item.get("area")]
        if len(values) != 5 or not all(type(value) in (int, float) for value in values):
            return False
        x, y, third, fourth, area = values
        if not math.isclose(area, (third - x) * (fourth - y), rel_tol=1e-3) or third <= x:
            return False
        is_shown |= not math.isclose(area, third * fourth, rel_tol=0.05)
    return is_shown


def _attributes(item: dict[str, Any]) -> dict[str, Any]:
    """Returns an annotation's attributes, which CVAT nests."""
    return item["attributes"] if isinstance(item.get("attributes"), dict) else item


def _is_painted_in_cvat(item: dict[str, Any]) -> bool:
    """CVAT sets iscrowd for every mask. Its users mark real crowds with an attribute."""
    attributes = item.get("attributes")
    if not (isinstance(attributes, dict) and "occluded" in attributes):
        return False
    is_marked = any(is_set(attributes.get(key)) for key in ("is_crowd", "iscrowd"))
    return isinstance(item.get("segmentation"), dict) and not is_marked


def _shape(item: dict[str, Any], name: str, place: str, box_format: str) -> Shape:
    outline = _outline(item.get("segmentation"), place)
    box = _box(item, outline, place, box_format)
    dropped: list[Detail] = []
    attributes = _attributes(item)
    if degrees := number(attributes.get("rotation") or 0, f"{place}: rotation"):
        box = geometry.rotated(box, math.radians(degrees))
        dropped.append("angle")
    if item.get("score") not in (None, 1):
        dropped.append("confidence")
    is_crowd = is_set(item.get("iscrowd"))
    is_ignored = is_set(item.get("ignore")) or is_set(attributes.get("ignore"))
    return Shape(
        name,
        box,
        outline,
        is_crowd=is_crowd or is_ignored,
        may_be_object=is_crowd and not is_ignored,
        area=max(_area(item.get("area")), 0),
        dropped=tuple(dropped),
    )


def _area(value: object) -> float:
    try:
        return number(value, "")
    except UserError:
        return 0  # The box's area then stands in.


def _outline(segmentation: Any, place: str) -> Outline | None:
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        return compressed(segmentation, place)
    polygons = segmentation if isinstance(segmentation[0], list) else [segmentation]
    # Some tools write a box of four numbers here, which is no outline.
    whole = (polygon for polygon in polygons if len(polygon) >= 6 and len(polygon) % 2 == 0)
    return [[number(value, f"{place}: a point") for value in each] for each in whole] or None


def _box(item: dict[str, Any], outline: Outline | None, place: str, box_format: str) -> Box:
    values = item.get("bbox")
    if not values and isinstance(outline, list):
        return geometry.bounds(outline)
    if not values and isinstance(outline, dict):
        return geometry.from_corner(*coco_mask.toBbox(outline).tolist())
    if not isinstance(values, list) or len(values) != 4:
        raise UserError(f"{place}: bbox is {str(values)[:60]}. It must be x, y, width and height.")
    x, y, third, fourth = (number(value, f"{place}: a bbox value") for value in values)
    if item.get("bbox_mode") == 0:  # Detectron2's mark for corners.
        box_format = "xyxy"
    return geometry.BOX_FORMATS[box_format](x, y, third, fourth)

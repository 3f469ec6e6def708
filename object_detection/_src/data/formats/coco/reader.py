"""Reads COCO JSON annotations: boxes, polygons, RLE masks and keypoints."""

import collections
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from pycocotools import mask as coco_mask

from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    MODEL_LABELLED,
    OCCLUDED,
    AnnotationFile,
    Box,
    DroppedField,
    ImageEntry,
    Keypoint,
    Outline,
    Shape,
    class_name,
    image_name,
    is_set,
    keyword,
)
from object_detection._src.data.formats.numbers import confidence, declared_size, number
from object_detection._src.data.formats.outlines import compressed
from object_detection._src.structures.skeleton import Skeleton, numbered

# The box format is inferred by comparing this many annotations' boxes with their polygons.
_MAX_COMPARED_ANNOTATIONS = 1000


def read(document: Document) -> AnnotationFile | None:
    """Reads a COCO JSON file. Returns None for any other file, and for COCO panoptic files."""
    path = document.path
    content = document.json
    if not isinstance(content, dict) or not {"images", "categories"} <= content.keys():
        return None
    items = content.get("annotations", [])
    if any("segments_info" in item for item in items[:1]):
        return None  # Panoptic segmentation.
    categories = content["categories"]
    names = _category_names(categories, path)
    has_keypoints = any(category.get("keypoints") for category in categories)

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
        if image.get("split"):
            entry.splits = {keyword(image["split"])}
        if isinstance(image.get("labelled_classes"), list):
            listed = image["labelled_classes"]
            entry.labelled_classes = frozenset(class_name(name, entry.place) for name in listed)
        first_with_id = entries.setdefault(_normalized_id(image["id"]), entry)
        if first_with_id.image != entry.image:
            raise UserError(
                f"{path}: two images have the id {image['id']}. Give each image a unique id."
            )

    options = document.folder.options
    box_format = options.get("box_format") or _infer_box_format(items, path)
    reads_keypoints = document.folder.reads_keypoints
    is_model_labelled = MODEL_LABELLED in str(content.get("info"))
    skeletons: dict[str, Skeleton] = {}
    if reads_keypoints:
        skeletons = _skeletons(categories, path)
    for index, item in enumerate(items):
        place = f"{path}: annotation {item.get('id', index)}"
        for key, known in (("image_id", entries), ("category_id", names)):
            if _normalized_id(item[key]) not in known:
                raise UserError(
                    f"{place} has {key} {item[key]!r}, which the file does not define. Correct "
                    "the id, or remove the annotation."
                )
        entry = entries[_normalized_id(item["image_id"])]
        category_id = _normalized_id(item["category_id"])
        name = names[category_id]
        points: tuple[Keypoint, ...] = ()
        occluded: frozenset[str] = frozenset()
        if reads_keypoints:
            values = item.get("keypoints") or ()
            points, occluded = _keypoints(values, skeletons.get(category_id), place)
        if not item.get("keypoints") or item.get("bbox") or item.get("segmentation"):
            shape = _shape(item, name, place, box_format)
            if _is_painted_in_cvat(item) and shape.may_be_object and options.get("crowds") is None:
                shape = replace(shape, is_crowd=False, may_be_object=False)
            dropped = shape.dropped
            if not reads_keypoints and any(item.get("keypoints") or ()):
                dropped = (*dropped, "keypoints")
            if item.get("score") not in (None, 1) and not is_model_labelled:
                dropped = (*dropped, "confidence")
            shape = replace(shape, keypoints=points, occluded_keypoints=occluded, dropped=dropped)
            entry.shapes.append(shape)
        elif points:
            box = geometry.around_keypoints(points)
            entry.shapes.append(Shape(name, box, keypoints=points, occluded_keypoints=occluded))
        else:
            entry.unread.append(f"{place} has keypoints without a box")

    warnings = []
    if box_format != "xywh" and not options.get("box_format"):
        warnings.append(
            f"The bbox values are read as {box_format} instead of COCO's xywh, because "
            f"{box_format} matches the annotations' areas or polygons. To override this, set "
            f"{flag('box_format')}."
        )
    used = {shape.name for entry in entries.values() for shape in entry.shapes}
    unused_parents = {category.get("supercategory") for category in categories} - used
    # A category that is its own supercategory is a real class, with no objects in this split.
    unused_parents -= {
        category["name"]
        for category in categories
        if category["name"] == category.get("supercategory")
    }
    classes = [name for name in names.values() if name not in unused_parents]
    ids = {name: int(id_) for id_, name in names.items() if name in classes and id_.isdecimal()}
    return AnnotationFile(list(entries.values()), classes, ids, warnings, list(skeletons.values()))


def _skeletons(categories: list[dict[str, Any]], path: str) -> dict[str, Skeleton]:
    """Returns the keypoint names and edges of each COCO category with keypoints, by its id."""
    skeletons = {}
    for category in categories:
        if not category.get("keypoints"):
            continue
        place = f"{path}: category {category['name']!r}"
        names = tuple(class_name(name, f"{place}: a keypoint") for name in category["keypoints"])
        if len(set(names)) < len(names):
            raise UserError(
                f"{place} has two keypoints with the same name. Give each keypoint a unique name."
            )
        pairs = [pair for pair in category.get("skeleton") or () if len(pair) == 2]
        # COCO numbers keypoints from 1, but some tools number them from 0.
        first_number = 1
        if any(0 in pair for pair in pairs):
            first_number = 0
        by_number = dict(enumerate(names, start=first_number))
        edges = tuple(
            (by_number[start], by_number[end])
            for start, end in pairs
            if {start, end} <= by_number.keys()
        )
        skeletons[_normalized_id(category["id"])] = Skeleton(names, edges)
    return skeletons


def _keypoints(
    values: Sequence[Any], skeleton: Skeleton | None, place: str
) -> tuple[tuple[Keypoint, ...], frozenset[str]]:
    """Returns the labelled keypoints of an annotation, and the names of the occluded ones.

    Args:
        values: COCO's flat list of x, y and visibility for each keypoint. A visibility of 0 marks
            a keypoint as not labelled.
        skeleton: The category's keypoint names. Without a skeleton, keypoints are numbered.
        place: The annotation's location, for error messages.
    """
    if skeleton:
        names = skeleton.names
    else:
        names = numbered(len(values) // 3)
    if values and len(values) != 3 * len(names):
        raise UserError(
            f"{place} has {len(values)} keypoint values. It needs x, y and a visibility for each "
            f"of {len(names)} keypoints."
        )
    numbers = [number(value, f"{place}: a keypoint") for value in values]
    rows = list(zip(names, numbers[::3], numbers[1::3], numbers[2::3], strict=False))
    points = tuple(Keypoint(name, y, x) for name, x, y, visibility in rows if visibility > 0)
    return points, frozenset(name for name, _, _, visibility in rows if visibility == OCCLUDED)


def _normalized_id(value: object) -> str:
    """Returns an id as a string, so that 1, 1.0 (as pandas writes it) and "1" compare equal."""
    return str(value).strip().removesuffix(".0")


def _category_names(categories: list[dict[str, Any]], path: str) -> dict[str, str]:
    """Returns the class name for each category id, in ascending order of id."""
    names: dict[str, str] = {}
    by_id = sorted(categories, key=lambda each: number(each["id"], f"{path}: a category's id"))
    for category in by_id:
        id_ = _normalized_id(category["id"])
        name = class_name(category["name"], f"{path}: category {id_}")
        if names.setdefault(id_, name) != name:
            raise UserError(
                f"{path}: the categories {names[id_]!r} and {name!r} both have the id {id_}. Give "
                "each category a unique id."
            )
    return names


def _infer_box_format(items: list[dict[str, Any]], path: str) -> str:
    """Infers whether a file's `bbox` values are "xywh", "xyxy" or "cxcywh".

    COCO specifies xywh, but some converters write another format. `items` are the file's
    annotations. The format is found by comparing each annotation's box with its `area` field or
    with its polygons.

    Raises:
        UserError: Most boxes disagree with their polygons, whichever format is assumed.
    """
    if _areas_imply_xyxy(items):
        return "xyxy"
    mismatches = collections.Counter[str]()
    compared = 0
    for item in items[:_MAX_COMPARED_ANNOTATIONS]:
        polygons = None
        if isinstance(item.get("segmentation"), list):
            polygons = _outline(item["segmentation"], path)
        is_plain = not (_attributes(item).get("rotation") or "bbox_mode" in item)
        if not (isinstance(polygons, list) and is_plain and len(item.get("bbox") or ()) == 4):
            continue
        compared += 1
        polygon_box = geometry.bounds(polygons)
        ymin, xmin, ymax, xmax = polygon_box
        tolerance = 2 + 0.2 * max(ymax - ymin, xmax - xmin)
        for name in geometry.BOX_FORMATS:
            box = _box(item, polygons, path, name)
            edge_pairs = zip(box, polygon_box, strict=True)
            if any(abs(edge - polygon_edge) > tolerance for edge, polygon_edge in edge_pairs):
                mismatches[name] += 1
    best = min(("xywh", "xyxy", "cxcywh"), key=mismatches.__getitem__)
    if 2 * mismatches[best] > compared:
        raise UserError(
            f"{path}: most boxes do not match their polygons. Export the file again, or set the "
            f"format of bbox with {flag('box_format')}: xywh, xyxy or cxcywh."
        )
    return best


def _areas_imply_xyxy(items: list[dict[str, Any]]) -> bool:
    """Returns whether the `area` fields show that `bbox` holds xmin, ymin, xmax, ymax.

    Every `area` must equal the area of its box read as xyxy. At least one must also differ from the
    area of its box read as xywh.
    """
    rules_out_xywh = False
    for item in items:
        values: list[Any] = [*(item.get("bbox") or ()), item.get("area")]
        if len(values) != 5 or not all(type(value) in (int, float) for value in values):
            return False
        x, y, third, fourth, area = values
        if not math.isclose(area, (third - x) * (fourth - y), rel_tol=1e-3) or third <= x:
            return False
        rules_out_xywh |= not math.isclose(area, third * fourth, rel_tol=0.05)
    return rules_out_xywh


def _attributes(item: dict[str, Any]) -> dict[str, Any]:
    """Returns the dict in which to look up a COCO annotation's attributes, such as "rotation".

    CVAT nests them in an `attributes` dict. Without that key, the annotation itself is returned.
    """
    return item["attributes"] if isinstance(item.get("attributes"), dict) else item


def _is_painted_in_cvat(item: dict[str, Any]) -> bool:
    """Returns whether an annotation is an RLE mask from CVAT that the user did not mark as a crowd.

    The annotation's `iscrowd` field is ignored, because CVAT sets it on every mask. CVAT users mark
    real crowds in the annotation's `attributes` dict instead.
    """
    attributes = item.get("attributes")
    if not (isinstance(attributes, dict) and "occluded" in attributes):
        return False
    is_marked = any(is_set(attributes.get(key)) for key in ("is_crowd", "iscrowd"))
    return isinstance(item.get("segmentation"), dict) and not is_marked


def _shape(item: dict[str, Any], name: str, place: str, box_format: str) -> Shape:
    """Converts a COCO annotation to a `Shape` of class `name` in pixels, without keypoints."""
    outline = _outline(item.get("segmentation"), place)
    box = _box(item, outline, place, box_format)
    dropped: list[DroppedField] = []
    attributes = _attributes(item)
    degrees = number(attributes.get("rotation") or 0, f"{place}: rotation")
    if degrees:
        box = geometry.rotated(box, math.radians(degrees))
        dropped.append("angle")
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
        score=confidence(item.get("score")),
    )


def _area(value: object) -> float:
    """Parses an annotation's `area`. Returns 0, which means unknown, if it is not a number."""
    try:
        return number(value, "")
    except UserError:
        return 0  # The box's area is used instead.


def _outline(segmentation: Any, place: str) -> Outline | None:
    """Converts COCO's `segmentation` to polygons or compressed RLE, or None if it has neither."""
    if not segmentation:
        return None
    if isinstance(segmentation, dict):
        return compressed(segmentation, place)
    if isinstance(segmentation[0], list):
        polygons = segmentation
    else:
        polygons = [segmentation]
    # Some tools write a box of four numbers here, which is not a polygon.
    valid = (polygon for polygon in polygons if len(polygon) >= 6 and len(polygon) % 2 == 0)
    return [[number(value, f"{place}: a point") for value in polygon] for polygon in valid] or None


def _box(item: dict[str, Any], outline: Outline | None, place: str, box_format: str) -> Box:
    """Returns an annotation's box as (ymin, xmin, ymax, xmax).

    `bbox` is read in `box_format`. If `bbox` is missing, the result is the bounding box of
    `outline`, the object's polygons or RLE mask.
    """
    values = item.get("bbox")
    if not values and isinstance(outline, list):
        return geometry.bounds(outline)
    if not values and isinstance(outline, dict):
        return geometry.from_corner(*coco_mask.toBbox(outline).tolist())
    if not isinstance(values, list) or len(values) != 4:
        raise UserError(f"{place}: bbox is {str(values)[:60]}. It must be x, y, width and height.")
    x, y, third, fourth = (number(value, f"{place}: a bbox value") for value in values)
    if item.get("bbox_mode") == 0:  # Detectron2's code for xyxy.
        box_format = "xyxy"
    return geometry.BOX_FORMATS[box_format](x, y, third, fourth)

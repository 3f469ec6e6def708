"""Reads Label Studio's JSON and JSON-MIN exports.

Label Studio gives coordinates as percentages of the image size. They are returned normalized.
"""

import math
import re
import urllib.parse
from dataclasses import replace
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    AnnotationFile,
    ImageEntry,
    Keypoint,
    Shape,
    class_name,
)
from object_detection._src.data.formats.drawn import loose_points, painted_masks
from object_detection._src.data.formats.drawn.groups import DrawnShape, assemble
from object_detection._src.data.formats.numbers import declared_size, number
from object_detection._src.structures.masks import CroppedMask

# The eight hex digits that Label Studio puts in front of an uploaded file's name.
_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)")
# A region with one of these keys encloses an area: a polygon, rectangle, ellipse or brush mask.
_AREA_KEYS = {"points", "height", "radiusY", "rle", "imageDataURL"}
_GEOMETRY_KEYS = {*_AREA_KEYS, "x", "vertices"}

Region = dict[str, Any]


def read(document: Document) -> AnnotationFile | None:
    """Reads a Label Studio JSON or JSON-MIN file. Returns None for a file in any other format."""
    tasks = document.json
    if not isinstance(tasks, list):
        tasks = [tasks]
    if not tasks or not all(isinstance(task, dict) for task in tasks):
        return None
    if all(isinstance(task.get("data"), dict) for task in tasks):
        if any(task.keys() & {"annotations", "completions"} for task in tasks):
            return AnnotationFile([entry for task in tasks for entry in _entries(task, document)])
    elif any("annotation_id" in task for task in tasks):
        return AnnotationFile([_json_min_entry(task, document) for task in tasks])
    return None


def _entries(task: dict[str, Any], document: Document) -> list[ImageEntry]:
    """Returns one `ImageEntry` for each non-cancelled annotation of a Label Studio task.

    In Label Studio, a task is one image, and an annotation is one person's labels for it.
    Annotations are not merged here, because a later step compares all annotations of an image. If
    some are marked as ground truth, the rest get `is_labelled=False`. A task without annotations
    gives one entry with `is_labelled=False`.
    """
    annotations = task.get("annotations") or task.get("completions") or []
    annotations = [each for each in annotations if not each.get("was_cancelled")]
    entries = [_entry(task["data"], document, _regions(each["result"])) for each in annotations]
    for entry, annotation in zip(entries, annotations, strict=True):
        entry.is_labelled = annotation.get("ground_truth") or not any(
            other.get("ground_truth") for other in annotations
        )
    if not entries:
        entries.append(_entry(task["data"], document, []))
        entries[0].is_labelled = False
    return entries


def _regions(results: list[dict[str, Any]]) -> list[Region]:
    """Converts a Label Studio `result` list to one flat dict per region (drawn object).

    Label Studio may store a region's geometry and its class as separate results with the same id.
    Results with the same id and position are therefore merged.
    """
    regions: dict[object, Region] = {}
    for index, result in enumerate(results):
        metadata = {
            key: value
            for key, value in result.items()
            if key.startswith("original_") or key in ("id", "parentID")
        }
        value = result.get("value", {})
        position = tuple(str(value.get(key)) for key in ("x", "y", "points"))
        region = regions.setdefault((result.get("id", index), position), {})
        region.update(metadata | value)
    return list(regions.values())


def _json_min_entry(task: dict[str, Any], document: Document) -> ImageEntry:
    """Converts one image's item ("task") in a Label Studio JSON-MIN export to an `ImageEntry`.

    The export has no fixed key for the drawn objects, so every list in `task` is searched for them.
    """
    lists = (value for value in task.values() if isinstance(value, list))
    regions = [item for each in lists for item in each if isinstance(item, dict)]
    entry = _entry(task, document, regions)
    entry.is_labelled = bool(task.get("annotation_id"))
    return entry


def _entry(data: dict[str, Any], document: Document, regions: list[Region]) -> ImageEntry:
    """Builds the `ImageEntry` for one image of a Label Studio export.

    `data` is Label Studio's `data` field, which holds the image's path or URL. `regions` are the
    objects drawn on the image.

    Raises:
        UserError: `data` names no image, or several images.
    """
    path = document.path
    images = [name for name in map(_file_name, data.values()) if names.is_image(name)]
    images = images or [_file_name(data[key]) for key in data.keys() & {"image", "img"}]
    # Paths that end in the same file name are the same image. The longest path is kept.
    by_file_name = {names.name(image): image for image in sorted(images, key=len)}
    images = list(by_file_name.values())
    if len(images) != 1:
        raise UserError(
            f"{path}: a task has {len(images)} images in {str(data)[:80]}. Each task must have "
            "exactly 1 image."
        )
    entry = ImageEntry(images[0], path, in_fractions=True, alias=_UPLOAD_PREFIX.sub("", images[0]))
    regions = [region for region in regions if region.keys() & _GEOMETRY_KEYS]
    _add_regions(entry, regions, reads_keypoints=document.folder.reads_keypoints)
    return entry


def _add_regions(entry: ImageEntry, regions: list[Region], *, reads_keypoints: bool) -> None:
    """Adds Label Studio regions (drawn objects and keypoints) to an image's `entry`, in place.

    A region that is nested under another region is a part or a keypoint of that parent object.
    Regions that cannot be used are listed in `entry.unread`.
    """
    drawn = []
    points = []
    parents = {region.get("parentID") for region in regions} - {None}
    for index, region in enumerate(regions, start=1):
        place = f"{entry.place}: region {index}"
        size = declared_size(region.get("original_height"), region.get("original_width"))
        entry.size = size or entry.size
        labels = [
            class_name(label, place)
            for key, value in region.items()
            if key.endswith("labels")
            for label in value
        ]
        parent = region.get("parentID")
        if not labels:
            entry.unread.append(f"{place}: no label")
        elif region.keys() & _AREA_KEYS:
            shape = _shape(region, labels[0], entry, place)
            group = None
            if parent:
                group = parent
            elif region.get("id") in parents:
                group = region["id"]
            drawn += [DrawnShape(replace(shape, name=label), group) for label in labels]
        elif "x" in region and reads_keypoints:
            x, y = (number(region.get(key), f"{place}: {key}") / 100 for key in "xy")
            points.append(loose_points.LoosePoint(Keypoint(labels[0], y, x), parent, place))
        elif "x" in region:
            entry.unread.append(f"{place}: a point (add --task keypoints to use points)")
        else:
            entry.unread.append(f"{place}: a path")
    groups = assemble(entry, drawn)
    loose_points.attach(entry, groups, points)


def _file_name(value: object) -> str:
    """Extracts the file path from Label Studio's reference to an image.

    The reference is an upload path, a URL, or "/data/local-files/?d=PATH".
    """
    before, _, query = str(value).partition("?")
    return urllib.parse.parse_qs(query).get("d", [before])[0]


def _shape(region: Region, name: str, entry: ImageEntry, place: str) -> Shape:
    """Converts a brush mask, polygon, ellipse or rectangle to a `Shape` in normalized units."""
    if region.keys() & {"rle", "imageDataURL"}:
        mask = _painted_mask(region, entry, place)
        shape = painted_masks.mask_shape(name, mask)
        in_fractions = shape.scaled(1 / mask.image_size[0], 1 / mask.image_size[1])
        return replace(in_fractions, area=mask.area)
    if "points" in region:
        values = (value for point in region["points"] for value in point)
        polygon = [number(value, f"{place}: a point") / 100 for value in values]
        return geometry.polygon_shape(name, polygon)
    is_ellipse = "radiusY" in region
    if is_ellipse:
        keys = ("x", "y", "radiusX", "radiusY")
    else:
        keys = ("x", "y", "width", "height")
    x, y, x_extent, y_extent = (number(region.get(key), f"{place}: {key}") / 100 for key in keys)
    angle = math.radians(number(region.get("rotation") or 0, f"{place}: rotation"))
    if angle and not entry.size:
        raise UserError(f"{place} is rotated, but has no original_width. Export it again.")
    # Rotate in pixels, because normalized coordinates distort angles in a non-square image.
    height = width = 1
    if angle and entry.size:
        height, width = entry.size
    x *= width
    y *= height
    x_extent *= width
    y_extent *= height
    if is_ellipse:
        shape = geometry.ellipse_shape(name, (x, y), (x_extent, y_extent), angle)
    else:  # A rectangle turns clockwise about its first corner.
        cos = math.cos(angle)
        sin = math.sin(angle)
        corners = [(0, 0), (x_extent, 0), (x_extent, y_extent), (0, y_extent)]
        rotated = [(x + dx * cos - dy * sin, y + dx * sin + dy * cos) for dx, dy in corners]
        shape = Shape(name, geometry.bounds(rotated))
        if angle:
            shape = replace(shape, dropped=("angle",))
    return shape.scaled(1 / height, 1 / width)


def _painted_mask(region: Region, entry: ImageEntry, place: str) -> CroppedMask:
    """Decodes a brush region, stored as RLE or as a PNG, to a mask at the image's declared size."""
    size = painted_masks.required_size(entry.size, place)
    if "rle" in region:
        return painted_masks.from_label_studio_rle(region["rle"], size, place)
    pixels = painted_masks.from_base64_png(region["imageDataURL"], place)
    return CroppedMask.from_array(pixels).resized(size)

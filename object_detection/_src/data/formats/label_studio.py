"""Reads Label Studio's JSON and JSON-MIN exports.

Label Studio gives coordinates as percentages of the image size. They are returned normalized.
"""

import math
import re
import urllib.parse
from dataclasses import replace
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.base.groups import connected_groups
from object_detection._src.base.wording import flag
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
Drawing = tuple[ImageEntry, list[Region]]  # An entry without objects yet, and its regions.


def read(document: Document) -> AnnotationFile | None:
    """Reads a Label Studio JSON or JSON-MIN file. Returns None for a file in any other format."""
    tasks = document.json
    if not isinstance(tasks, list):
        tasks = [tasks]
    if not tasks or not all(isinstance(task, dict) for task in tasks):
        return None
    if all(isinstance(task.get("data"), dict) for task in tasks):
        if not any(task.keys() & {"annotations", "completions"} for task in tasks):
            return None
        drawings = [drawing for task in tasks for drawing in _drawings(task, document)]
    elif any("annotation_id" in task for task in tasks):
        drawings = [_json_min_drawing(task, document) for task in tasks]
    else:
        return None
    has_areas = any(region.keys() & _AREA_KEYS for _, regions in drawings for region in regions)
    reads_keypoints = document.folder.reads_keypoints
    for entry, regions in drawings:
        _add_regions(entry, regions, reads_keypoints=reads_keypoints, has_areas=has_areas)
    return AnnotationFile([entry for entry, _ in drawings])


def _drawings(task: dict[str, Any], document: Document) -> list[Drawing]:
    """Returns one (`ImageEntry`, drawn regions) pair for each person's labels of an image.

    Label Studio calls the image a "task", and one person's labels for it an "annotation". Cancelled
    annotations are skipped. The others are not merged here, because a later step compares all
    annotations of an image.

    If some annotations are marked as ground truth, the rest get `is_labelled=False`. An image
    without annotations gives one `ImageEntry` with `is_labelled=False`.
    """
    annotations = task.get("annotations") or task.get("completions") or []
    annotations = [each for each in annotations if not each.get("was_cancelled")]
    if not annotations:
        return [(_entry(task["data"], document, is_labelled=False), [])]
    ground_truth = [each for each in annotations if each.get("ground_truth")]
    drawings = []
    for annotation in annotations:
        is_labelled = bool(annotation.get("ground_truth")) or not ground_truth
        entry = _entry(task["data"], document, is_labelled=is_labelled)
        drawings.append((entry, _regions(annotation["result"])))
    return drawings


def _regions(results: list[dict[str, Any]]) -> list[Region]:
    """Converts a Label Studio `result` list to one flat dict per region (drawn object).

    Label Studio may store a region's geometry and its class as separate results with the same id.
    Results with the same id and position are therefore merged.
    """
    regions: dict[object, Region] = {}
    relations = [result for result in results if result.get("type") == "relation"]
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
    _link_points(list(regions.values()), relations)
    return list(regions.values())


def _link_points(regions: list[Region], relations: list[dict[str, Any]]) -> None:
    """Sets each keypoint's `parentID`, in place, to the id of the object that it is linked to.

    `relations` are the links that the user drew in Label Studio between two `regions`, which are
    objects or points. A point may be linked to its object through other points, as in a skeleton.
    If the image has nothing but points, each connected set of points gets its first point as the
    parent.
    """
    rows = {region.get("id"): row for row, region in enumerate(regions)}
    pairs = [(relation.get("from_id"), relation.get("to_id")) for relation in relations]
    links = [(rows[start], rows[end]) for start, end in pairs if start in rows and end in rows]
    for row, region in enumerate(regions):
        if region.get("parentID") and region["parentID"] in rows:
            links.append((row, rows[region["parentID"]]))
    has_areas = any(region.keys() & _AREA_KEYS for region in regions)
    links = [link for link in links if any(_is_point(regions[row]) for row in link)]
    for group in connected_groups(len(regions), links):
        members = [regions[row] for row in group]
        objects = [region for region in members if not _is_point(region)]
        if len(members) == 1 or len(objects) != int(has_areas):
            continue
        owner = (objects or members)[0]
        for point in filter(_is_point, members):
            point["parentID"] = owner.get("id")


def _is_point(region: Region) -> bool:
    return "x" in region and not region.keys() & _AREA_KEYS


def _json_min_drawing(task: dict[str, Any], document: Document) -> Drawing:
    """Returns an `ImageEntry` and the drawn objects for one image of a JSON-MIN export.

    `task` is Label Studio's dict for the image. This format has no fixed key for the drawn objects,
    so they are collected from every list in `task`.
    """
    lists = (value for value in task.values() if isinstance(value, list))
    regions = [item for each in lists for item in each if isinstance(item, dict)]
    return _entry(task, document, is_labelled=bool(task.get("annotation_id"))), regions


def _entry(data: dict[str, Any], document: Document, *, is_labelled: bool) -> ImageEntry:
    """Builds the `ImageEntry` for one image of a Label Studio export, without objects.

    `data` is Label Studio's `data` field, which holds the image's path or URL.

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
            f"{path}: a Label Studio task names {len(images)} images, but each task must name "
            f"exactly 1 image. Correct or remove the task. The task's data is {str(data)[:80]}"
        )
    alias = _UPLOAD_PREFIX.sub("", images[0])
    return ImageEntry(images[0], path, in_fractions=True, alias=alias, is_labelled=is_labelled)


def _add_regions(
    entry: ImageEntry, regions: list[Region], *, reads_keypoints: bool, has_areas: bool
) -> None:
    """Adds Label Studio regions (drawn objects and keypoints) to an image's `entry`, in place.

    A region that is nested under another region is a part or a keypoint of that parent object.
    Regions that cannot be used are listed in `entry.unread`.

    Args:
        entry: The image's annotations.
        regions: The regions drawn on the image.
        reads_keypoints: Whether points are used.
        has_areas: Whether the export has any boxes, polygons or masks. If it has only points, the
            objects are made from the points.
    """
    regions = [region for region in regions if region.keys() & _GEOMETRY_KEYS]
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
            entry.unread.append(f"{place} has no label")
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
            entry.unread.append(
                f"{place} is a point. To use points, add {flag('task', 'keypoints')}"
            )
        else:
            entry.unread.append(f"{place} is a vector path, which is not supported")
    if has_areas:
        groups = assemble(entry, drawn)
        loose_points.attach(entry, groups, points)
    else:
        loose_points.make_objects(entry, points)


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
        raise UserError(
            f"{place} is rotated, but has no original_width, which is needed to compute its box. "
            "Export the annotations again."
        )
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

"""Label Studio's JSON and JSON-MIN. Their coordinates are percentages of the image."""

import math
import re
import urllib.parse
from dataclasses import replace
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import geometry, names
from object_detection._src.datasets.annotations import (
    AnnotationFile,
    ImageEntry,
    Keypoint,
    Shape,
    class_name,
)
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.formats import loose_points, painted_masks
from object_detection._src.datasets.formats.groups import DrawnShape, assemble
from object_detection._src.datasets.masks import CroppedMask
from object_detection._src.datasets.numbers import declared_size, number

_UPLOAD_PREFIX = re.compile(r"(?<=/)[0-9a-f]{8}-(?=[^/]+$)")
_ENCLOSING = {"points", "height", "radiusY", "rle", "imageDataURL"}
_GEOMETRY = {*_ENCLOSING, "x", "vertices"}

Region = dict[str, Any]


def read(document: Document) -> AnnotationFile | None:
    tasks = document.json if isinstance(document.json, list) else [document.json]
    if not tasks or not all(isinstance(task, dict) for task in tasks):
        return None
    if all(isinstance(task.get("data"), dict) for task in tasks):
        if any(task.keys() & {"annotations", "completions"} for task in tasks):
            return AnnotationFile([entry for task in tasks for entry in _entries(task, document)])
    elif any("annotation_id" in task for task in tasks):
        return AnnotationFile([_minimal_entry(task, document) for task in tasks])
    return None


def _entries(task: dict[str, Any], document: Document) -> list[ImageEntry]:
    """Each annotation is an entry, so that those of several people are compared like any others."""
    done = task.get("annotations") or task.get("completions") or []
    done = [each for each in done if not each.get("was_cancelled")]
    entries = [_entry(task["data"], document, _regions(each["result"])) for each in done]
    for entry, annotation in zip(entries, done, strict=True):
        entry.is_labelled = annotation.get("ground_truth") or not any(
            other.get("ground_truth") for other in done
        )
    if not entries:
        entries.append(_entry(task["data"], document, []))
        entries[0].is_labelled = False
    return entries


def _regions(results: list[dict[str, Any]]) -> list[Region]:
    """A region's shape and its label may be separate results of one id."""
    regions: dict[object, Region] = {}
    for index, result in enumerate(results):
        outer = {
            key: value
            for key, value in result.items()
            if key.startswith("original_") or key in ("id", "parentID")
        }
        value = result.get("value", {})
        place = tuple(str(value.get(key)) for key in ("x", "y", "points"))
        regions.setdefault((result.get("id", index), place), {}).update(outer | value)
    return list(regions.values())


def _minimal_entry(task: dict[str, Any], document: Document) -> ImageEntry:
    lists = (value for value in task.values() if isinstance(value, list))
    regions = [item for each in lists for item in each if isinstance(item, dict)]
    entry = _entry(task, document, regions)
    entry.is_labelled = bool(task.get("annotation_id"))
    return entry


def _entry(data: dict[str, Any], document: Document, regions: list[Region]) -> ImageEntry:
    path = document.path
    images = [name for value in data.values() if names.is_image(name := _file_name(value))]
    images = images or [_file_name(data[key]) for key in data.keys() & {"image", "img"}]
    images = list({names.name(image): image for image in sorted(images, key=len)}.values())
    if len(images) != 1:
        raise UserError(f"{path}: a task has {len(images)} images in {str(data)[:80]}. It needs 1.")
    entry = ImageEntry(images[0], path, in_fractions=True, alias=_UPLOAD_PREFIX.sub("", images[0]))
    regions = [region for region in regions if region.keys() & _GEOMETRY]
    _add_regions(entry, regions, reads_keypoints=document.folder.reads_keypoints)
    return entry


def _add_regions(entry: ImageEntry, regions: list[Region], *, reads_keypoints: bool) -> None:
    """A region that is nested under another is a part or a keypoint of that object."""
    drawn, points = [], []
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
        elif region.keys() & _ENCLOSING:
            shape = _shape(region, labels[0], entry, place)
            group = parent or (region["id"] if region.get("id") in parents else None)
            drawn += [DrawnShape(replace(shape, name=label), group) for label in labels]
        elif "x" in region and reads_keypoints:
            x, y = (number(region.get(key), f"{place}: {key}") / 100 for key in "xy")
            points.append(loose_points.LoosePoint(Keypoint(labels[0], y, x), parent, place))
        elif "x" in region:
            entry.unread.append(f"{place}: a point, which --task keypoints reads")
        else:
            entry.unread.append(f"{place}: a path")
    loose_points.attach(entry, assemble(entry, drawn), points)


def _file_name(value: object) -> str:
    """Takes an upload's path, a URL, or /data/local-files/?d=PATH."""
    before, _, query = str(value).partition("?")
    return urllib.parse.parse_qs(query).get("d", [before])[0]


def _shape(region: Region, name: str, entry: ImageEntry, place: str) -> Shape:
    if region.keys() & {"rle", "imageDataURL"}:
        mask = _painted_mask(region, entry, place)
        shape = painted_masks.mask_shape(name, mask)
        in_fractions = shape.scaled(1 / mask.image_size[0], 1 / mask.image_size[1])
        return replace(in_fractions, area=mask.area)
    if "points" in region:
        values = (value for point in region["points"] for value in point)
        return geometry.polygon_shape(name, [number(v, f"{place}: a point") / 100 for v in values])
    keys = (
        ("x", "y", "radiusX", "radiusY") if "radiusY" in region else ("x", "y", "width", "height")
    )
    x, y, across, down = (number(region.get(key), f"{place}: {key}") / 100 for key in keys)
    angle = math.radians(number(region.get("rotation") or 0, f"{place}: rotation"))
    if angle and not entry.size:
        raise UserError(f"{place} is rotated, but has no original_width. Export it again.")
    # Rotation happens in pixels, which fractions stretch.
    height, width = entry.size if angle and entry.size else (1, 1)
    x, y, across, down = x * width, y * height, across * width, down * height
    if "radiusY" in region:
        shape = geometry.ellipse_shape(name, (x, y), (across, down), angle)
    else:  # A rectangle turns clockwise about its first corner.
        cos, sin = math.cos(angle), math.sin(angle)
        corners = [(0, 0), (across, 0), (across, down), (0, down)]
        box = geometry.bounds([(x + a * cos - d * sin, y + a * sin + d * cos) for a, d in corners])
        shape = Shape(name, box, dropped=("angle",) if angle else ())
    return shape.scaled(1 / height, 1 / width)


def _painted_mask(region: Region, entry: ImageEntry, place: str) -> CroppedMask:
    size = painted_masks.required_size(entry.size, place)
    if "rle" in region:
        return painted_masks.from_label_studio_rle(region["rle"], size, place)
    pixels = painted_masks.from_base64_png(region["imageDataURL"], place)
    return CroppedMask.from_array(pixels).resized(size)

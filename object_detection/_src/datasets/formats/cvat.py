"""CVAT's XML for images: one file for a whole task."""

import math
import re
from dataclasses import replace

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import geometry
from object_detection._src.datasets.annotations import (
    BACKGROUND,
    AnnotationFile,
    ImageEntry,
    Keypoint,
    Shape,
    class_name,
    is_set,
    keyword,
)
from object_detection._src.datasets.documents import Document, Element
from object_detection._src.datasets.formats import loose_points, painted_masks
from object_detection._src.datasets.formats.groups import DrawnShape, assemble
from object_detection._src.datasets.numbers import declared_size, number
from object_detection._src.datasets.similar_names import comparison_key
from object_detection._src.datasets.skeleton import Skeleton, numbered

_SHAPES = ("box", "polygon", "ellipse", "mask")
_IGNORING = ("is_crowd", "iscrowd", "ignore")  # Attributes that users give to a label.


def read(document: Document) -> AnnotationFile | None:
    path, root = document.path, document.xml
    if root.tag != "annotations" or root.find(".//bndbox") is not None:
        return None
    if root.find("track") is not None:
        raise UserError(f'{path} holds video tracks. Export it as "CVAT for images".')
    labels = [label for label in root.findall("meta//labels/label") if not label.findtext("parent")]
    classes = [class_name(label.findtext("name"), f"{path}: a label") for label in labels]
    reads_keypoints = document.folder.reads_keypoints
    known = set(map(comparison_key, classes))
    entries = [
        _entry(image, path, known, reads_keypoints=reads_keypoints)
        for image in root.findall("image")
    ]
    if not reads_keypoints:
        has_points = root.find("image//points") is not None
        return AnnotationFile(entries, classes, warnings=[loose_points.ADVICE] * has_points)
    shapes = [shape for entry in entries for shape in entry.shapes]
    of_points = {point.name for shape in shapes for point in shape.keypoints}
    of_points |= {c for c, x in zip(classes, labels, strict=True) if x.findtext("type") == "points"}
    of_points -= {shape.name for shape in shapes}
    parts = [label for label in root.findall("meta//labels/label") if label.findtext("parent")]
    names = [class_name(label.findtext("name"), f"{path}: a label") for label in parts]
    skeleton = Skeleton((*names, *(name for name in classes if name in of_points)))
    classes = [name for name in classes if name not in of_points]
    return AnnotationFile(entries, classes, skeletons=[skeleton])


def _entry(image: Element, path: str, classes: set[str], *, reads_keypoints: bool) -> ImageEntry:
    name, size = (
        image.get("name", "").strip(),
        declared_size(image.get("height"), image.get("width")),
    )
    entry, place = ImageEntry(name, path, size=size), f"{path}: image {name!r}"
    entry.splits = {keyword(image.get("subset", ""))} - {"default", ""}
    drawn, poses = [], []
    for child in image:
        if child.tag in _SHAPES:
            shape = _shape(child, size, place)
            if _is_ignored(child):
                shape = replace(shape, is_crowd=True)
            layer = number(child.get("z_order") or 0, f"{place}: z_order")
            drawn.append((layer, DrawnShape(shape, _group(child))))
            if classes and comparison_key(shape.name) not in classes:
                raise UserError(f"{place} has class {shape.name!r}. Add it to <labels>.")
        elif reads_keypoints and child.tag in ("skeleton", "points"):
            poses.append(child)
        elif child.tag != "tag":  # A tag describes the whole image.
            entry.unread.append(f"{place}: {child.tag!s}")
    if any(each.shape.name == BACKGROUND for _, each in drawn):
        drawn.sort(key=lambda pair: pair[0])
    groups = assemble(entry, [each for _, each in drawn])
    _add_poses(entry, groups, poses, place)
    return entry


def _is_ignored(element: Element) -> bool:
    return any(
        keyword(attribute.get("name")) in _IGNORING and is_set(attribute.text)
        for attribute in element.findall("attribute")
    )


def _group(element: Element) -> str | None:
    return None if (group := element.get("group_id", "0").strip()) in ("", "0") else group


def _add_poses(entry: ImageEntry, groups: list[object], poses: list[Element], place: str) -> None:
    """A skeleton is an object of its own, unless it is grouped with a box."""
    loose: list[loose_points.LoosePoint] = []
    for pose in poses:
        group, points = _group(pose), _keypoints(pose, place)
        if pose.tag == "points" or (group and group in groups):
            loose += [loose_points.LoosePoint(point, group, place) for point in points]
        elif points:
            name, box = class_name(pose.get("label"), place), geometry.around_keypoints(points)
            entry.shapes.append(Shape(name, box, keypoints=points))
        else:
            entry.unread.append(f"{place}: a skeleton with no point in view")
    loose_points.attach(entry, groups, loose)


def _keypoints(pose: Element, place: str) -> tuple[Keypoint, ...]:
    """Several points under one label go by their numbers."""
    found: list[Keypoint] = []
    for element in (each for each in pose.iter("points") if each.get("outside") != "1"):
        words = re.split("[,;]", element.get("points", ""))
        values = [number(word, f"{place}: a point") for word in words]
        if len(values) % 2:
            raise UserError(f"{place}: a point has an x and no y. Export the task again.")
        label = class_name(element.get("label"), place)
        names = numbered(len(values) // 2) if len(values) > 2 else (label,)
        found += map(Keypoint, names, values[1::2], values[::2])
    return tuple(found)


def _shape(element: Element, size: tuple[int, int] | None, place: str) -> Shape:
    name, place = class_name(element.get("label"), place), f"{place}: {element.tag!s}"

    def values(*keys: str) -> list[float]:
        return [number(element.get(key), f"{place} {key}") for key in keys]

    if element.tag == "polygon":
        words = re.split("[,;]", element.get("points", ""))
        return geometry.polygon_shape(name, [number(word, f"{place} point") for word in words])
    if element.tag == "mask":
        left, top, width, height = map(round, values("left", "top", "width", "height"))
        pixels = painted_masks.from_cvat_rle(element.get("rle", ""), height, width, place)
        size = painted_masks.required_size(size, place)
        return painted_masks.mask_shape(name, painted_masks.placed(pixels, top, left, size))
    angle = math.radians(number(element.get("rotation", 0), f"{place} rotation"))
    if element.tag == "ellipse":
        x, y, x_radius, y_radius = values("cx", "cy", "rx", "ry")
        return geometry.ellipse_shape(name, (x, y), (x_radius, y_radius), angle)
    ymin, xmin, ymax, xmax = values("ytl", "xtl", "ybr", "xbr")
    box = geometry.rotated((ymin, xmin, ymax, xmax), angle)
    return Shape(name, box, dropped=("angle",) if angle else ())

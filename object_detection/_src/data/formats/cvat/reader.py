"""Reads CVAT's XML formats, in which one file annotates many images or the frames of a video."""

import itertools
import math
import re
from collections.abc import Iterable
from dataclasses import replace

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders.documents import Document, Element
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    BACKGROUND,
    AnnotationFile,
    ImageEntry,
    Keypoint,
    Shape,
    class_name,
    is_set,
    keyword,
)
from object_detection._src.data.formats.cvat.tracks import frames_of
from object_detection._src.data.formats.drawn import loose_points, painted_masks
from object_detection._src.data.formats.drawn.groups import DrawnShape, assemble
from object_detection._src.data.formats.numbers import declared_size, number
from object_detection._src.data.ingest.similar_names import comparison_key
from object_detection._src.structures.skeleton import Skeleton, numbered

_SHAPE_TAGS = ("box", "polygon", "ellipse", "mask")
# Names of the user-defined attributes that mark a shape as a crowd or an ignored region.
_IGNORE_ATTRIBUTES = ("is_crowd", "iscrowd", "ignore")


def read(document: Document) -> AnnotationFile | None:
    """Reads a CVAT XML file. Returns None for a file in any other format."""
    path = document.path
    root = document.xml
    if root.tag != "annotations" or root.find(".//bndbox") is not None:
        return None
    images: Iterable[Element] = root.findall("image")
    warnings: list[str] = []
    if root.find("track") is not None:
        with_shapes = [image for image in images if any(child.tag != "tag" for child in image)]
        images = itertools.chain(with_shapes, frames_of(document, warnings))
    labels = [label for label in root.findall("meta//labels/label") if not label.findtext("parent")]
    classes = [class_name(label.findtext("name"), f"{path}: a label") for label in labels]
    reads_keypoints = document.folder.reads_keypoints
    known = set(map(comparison_key, classes))
    entries = [_entry(image, path, known, reads_keypoints=reads_keypoints) for image in images]
    if not reads_keypoints:
        if root.find("*//points") is not None:
            warnings.append(loose_points.unused_points_warning())
        return AnnotationFile(entries, classes, warnings=warnings)
    # CVAT lists keypoint names among the labels. Those labels are not classes.
    shapes = [shape for entry in entries for shape in entry.shapes]
    keypoint_names = {point.name for shape in shapes for point in shape.keypoints}
    keypoint_names |= {
        name
        for name, label in zip(classes, labels, strict=True)
        if label.findtext("type") == "points"
    }
    keypoint_names -= {shape.name for shape in shapes}
    sublabels = [label for label in root.findall("meta//labels/label") if label.findtext("parent")]
    names = [class_name(label.findtext("name"), f"{path}: a label") for label in sublabels]
    skeleton = Skeleton((*names, *(name for name in classes if name in keypoint_names)))
    classes = [name for name in classes if name not in keypoint_names]
    return AnnotationFile(entries, classes, warnings=warnings, skeletons=[skeleton])


def _entry(image: Element, path: str, classes: set[str], *, reads_keypoints: bool) -> ImageEntry:
    """Converts an <image> element to an `ImageEntry`.

    Args:
        image: The <image> element.
        path: The path of the XML file.
        classes: The class names that the file declares under <labels>, normalized with
            `comparison_key`. An object of an undeclared class is an error, unless this set is
            empty.
        reads_keypoints: Whether to read <skeleton> and <points> elements as keypoints.
    """
    name = image.get("name", "").strip()
    size = declared_size(image.get("height"), image.get("width"))
    entry = ImageEntry(name, path, size=size)
    entry.splits = {keyword(image.get("subset", ""))} - {"default", ""}
    place = f"{path}: image {name!r}"
    layered_shapes = []
    poses = []
    for child in image:
        if child.tag in _SHAPE_TAGS:
            shape = _shape(child, size, place)
            if _is_ignored(child):
                shape = replace(shape, is_crowd=True)
            z_order = number(child.get("z_order") or 0, f"{place}: z_order")
            layered_shapes.append((z_order, DrawnShape(shape, _group(child))))
            if classes and comparison_key(shape.name) not in classes:
                raise UserError(
                    f"{place} has class {shape.name!r}, which is not in the file's <labels>. Add "
                    "the class there."
                )
        elif reads_keypoints and child.tag in ("skeleton", "points"):
            poses.append(child)
        elif child.tag != "tag":  # A tag describes the whole image.
            entry.unread.append(f"{place} has a <{child.tag!s}> element")
    # The stacking order matters only where background shapes cut holes.
    if any(drawn.shape.name == BACKGROUND for _, drawn in layered_shapes):
        layered_shapes.sort(key=lambda pair: pair[0])
    groups = assemble(entry, [drawn for _, drawn in layered_shapes])
    _add_poses(entry, groups, poses, place)
    return entry


def _is_ignored(element: Element) -> bool:
    """Returns whether a CVAT object has an <attribute> that marks it as a crowd or ignored."""
    return any(
        keyword(attribute.get("name")) in _IGNORE_ATTRIBUTES and is_set(attribute.text)
        for attribute in element.findall("attribute")
    )


def _group(element: Element) -> str | None:
    """Returns the `group_id` of an object's XML element, or None if the object is ungrouped."""
    group = element.get("group_id", "0").strip()
    if group in ("", "0"):
        return None
    return group


def _add_poses(entry: ImageEntry, groups: list[object], poses: list[Element], place: str) -> None:
    """Adds the keypoints of <skeleton> and <points> elements to `entry`, in place.

    A <skeleton> that shares a group id with an existing object gives that object its keypoints. Any
    other <skeleton> becomes a new object. A <points> element never becomes an object: its points
    are attached to existing objects.

    Args:
        entry: The image's annotations, with its boxes and masks already added.
        groups: The group id of each of `entry.shapes`.
        poses: The image's <skeleton> and <points> elements.
        place: The image's location in the file, for messages.
    """
    loose: list[loose_points.LoosePoint] = []
    for pose in poses:
        group = _group(pose)
        points, occluded = _keypoints(pose, place)
        if pose.tag == "points" or (group and group in groups):
            loose += [
                loose_points.LoosePoint(point, group, place, point.name in occluded)
                for point in points
            ]
        elif points:
            name = class_name(pose.get("label"), place)
            box = geometry.around_keypoints(points)
            entry.shapes.append(Shape(name, box, keypoints=points, occluded_keypoints=occluded))
        else:
            entry.unread.append(f"{place} has a skeleton with no visible keypoint")
    loose_points.attach(entry, groups, loose)


def _keypoints(pose: Element, place: str) -> tuple[tuple[Keypoint, ...], frozenset[str]]:
    """Returns the keypoints of a <skeleton> or <points> element, and the names of occluded ones.

    Points marked `outside` are skipped. A single point is named after its label. Several points
    under one label are named "1", "2" and so on.
    """
    occluded: set[str] = set()
    keypoints: list[Keypoint] = []
    for element in pose.iter("points"):
        if element.get("outside") == "1":
            continue
        words = re.split("[,;]", element.get("points", ""))
        values = [number(word, f"{place}: a point") for word in words]
        if len(values) % 2:
            raise UserError(f"{place}: a point has an x and no y. Export the task again.")
        label = class_name(element.get("label"), place)
        if len(values) > 2:
            names = numbered(len(values) // 2)
        else:
            names = (label,)
        keypoints += map(Keypoint, names, values[1::2], values[::2])
        if is_set(element.get("occluded")):
            occluded.update(names)
    return tuple(keypoints), frozenset(occluded)


def _shape(element: Element, size: tuple[int, int] | None, place: str) -> Shape:
    """Converts a <box>, <polygon>, <ellipse> or <mask> element to a `Shape` in pixels.

    `size` is the image's declared (height, width), which only masks need.
    """
    name = class_name(element.get("label"), place)
    place = f"{place}: {element.tag!s}"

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
    if angle:
        return Shape(name, box, dropped=("angle",))
    return Shape(name, box)

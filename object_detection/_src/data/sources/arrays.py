"""Checks the label arrays of an image in memory, and converts them to `Shape`s."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import counted
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    OCCLUDED,
    VISIBLE,
    Box,
    ImageEntry,
    Keypoint,
    Outline,
    Shape,
    class_name,
    is_set,
)
from object_detection._src.data.formats.outlines import compressed
from object_detection._src.data.ingest.pictures import StoredImage
from object_detection._src.data.interpretation.box_formats import MAX_INVALID_RATIO, count_invalid
from object_detection._src.data.interpretation.units import MAX_NORMALIZED
from object_detection._src.data.sources.description import MemoryItem, MemorySource
from object_detection._src.structures.masks import CroppedMask, Size
from object_detection._src.structures.skeleton import numbered

# The converter to ymin, xmin, ymax, xmax for each value of a `Dataset`'s `box_format`.
BOX_FORMATS: dict[str, Callable[..., Box]] = {
    **geometry.BOX_FORMATS,
    "yxyx": lambda ymin, xmin, ymax, xmax: (ymin, xmin, ymax, xmax),
}
# A box format is doubted if at least this many boxes, and this share of them, are invalid in it.
_MIN_INVALID = 2
_MIN_INVALID_SHARE = 0.05


def shapes_of(
    item: MemoryItem, source: MemorySource, size: Size, place: str, *, with_keypoints: bool
) -> list[Shape]:
    """Validates an in-memory image's label arrays, and returns one `Shape` per object.

    The boxes are not converted here. They keep the user's unit (pixels, or fractions of the image)
    and the user's order of the four numbers. `check_coordinates` reorders them later.

    Args:
        item: The image and its labels.
        source: The in-memory data set that `item` belongs to.
        size: The image's height and width, in pixels.
        place: The image's location, which error messages start with.
        with_keypoints: Whether to read keypoints.

    Raises:
        UserError: An array has the wrong shape or values.
    """
    boxes = _numbers(item.boxes, "boxes", place)
    if not boxes.size:
        boxes = boxes.reshape(0, 4)
    if boxes.ndim != 2 or boxes.shape[1] != 4:
        raise UserError(
            f"{place}: the boxes have the shape {list(boxes.shape)}, not [N, 4]. Give one row of "
            "four coordinates per box."
        )
    if not np.isfinite(boxes).all():
        raise UserError(f"{place}: a box holds NaN or infinity. Remove that box.")
    count = len(boxes)
    labels = _rows(item.labels, count, "label", place)
    if not count:
        return []
    outlines = _outlines(item, count, size, place)
    keypoints: Sequence[tuple[Keypoint, ...]] = [()] * count
    occluded: Sequence[frozenset[str]] = [frozenset()] * count
    if with_keypoints and item.keypoints is not None:
        keypoints, occluded = _keypoints(item.keypoints, count, source, place)
    crowds = [False] * count
    if item.is_crowd is not None:
        crowds = list(map(is_set, _rows(item.is_crowd, count, "crowd flag", place)))
    return [
        Shape(
            _name_of(labels[row], source.class_names, place),
            tuple(boxes[row].tolist()),
            outlines[row],
            is_crowd=crowds[row],
            may_be_object=crowds[row],
            keypoints=keypoints[row],
            occluded_keypoints=occluded[row],
        )
        for row in range(count)
    ]


def has_coco_visibilities(keypoints: Any) -> bool:
    """Returns whether any of the keypoints [N, K, 2 or 3] has a visibility of 2, as in COCO.

    The answer decides what a visibility of 1 means: occluded in COCO, but visible in torchvision.
    """
    return bool((np.asarray(keypoints)[..., 2:] == VISIBLE).any())


def check_coordinates(
    source: MemorySource, origin: str, pictures: Mapping[ImageEntry, StoredImage]
) -> None:
    """Validates in-memory boxes, and converts them to ymin, xmin, ymax, xmax, in place.

    Args:
        source: The in-memory data set, which declares the boxes' unit and format.
        origin: The data set's name, for error messages.
        pictures: Maps each image's annotations, which are modified, to the image's metadata.

    Raises:
        UserError: The boxes contradict the unit or the box format that the user declared.
    """
    rows = [(entry, shape) for entry in pictures for shape in entry.shapes]
    if not rows:
        return
    numbers = np.array([shape.box for _, shape in rows])
    _check_unit(source, origin, numbers, [entry for entry, _ in rows])
    sizes = np.ones((len(rows), 2))
    if not source.normalized:
        sizes = np.array([entry.size or pictures[entry].frame(entry) for entry, _ in rows])
    invalid = {
        name: count_invalid(np.column_stack(convert(*numbers.T)), sizes)
        for name, convert in BOX_FORMATS.items()
    }
    declared = invalid[source.box_format]
    better = [name for name, count in invalid.items() if MAX_INVALID_RATIO * count < declared]
    if better and declared >= max(_MIN_INVALID, _MIN_INVALID_SHARE * len(rows)):
        raise UserError(
            f"{origin}: with box_format={source.box_format!r}, {declared:,} of "
            f"{counted(len(rows), 'box')} are inverted or leave their image. They fit "
            f"{' or '.join(map(repr, better))}. Correct `box_format`, or clip the boxes."
        )
    convert = BOX_FORMATS[source.box_format]
    for entry in pictures:
        entry.shapes = [replace(shape, box=convert(*shape.box)) for shape in entry.shapes]


def _check_unit(
    source: MemorySource, origin: str, numbers: NDArray[np.float64], entries: Sequence[ImageEntry]
) -> None:
    """Raises `UserError` if boxes look normalized but are declared as pixels, or the reverse.

    Args:
        source: The in-memory data set, which declares the unit.
        origin: The data set's name, for error messages.
        numbers: The boxes, [N, 4].
        entries: For each box, the annotations of its image, for error messages.
    """
    largest = numbers.max(axis=1)
    if source.normalized:
        row = int(largest.argmax())
        if largest[row] > MAX_NORMALIZED:
            raise UserError(
                f"{entries[row].place}: the box {numbers[row].tolist()} has coordinates outside "
                "the range 0 to 1. For coordinates in pixels, remove `normalized=True`."
            )
        return
    # Among pixel boxes, a tiny box with integer coordinates is only a slip of the mouse.
    looks_normalized = (largest <= MAX_NORMALIZED) & (numbers % 1 != 0).any(axis=1)
    if looks_normalized.any() or largest.max() <= MAX_NORMALIZED:
        row = int(looks_normalized.argmax())
        raise UserError(
            f"{entries[row].place}: the box {numbers[row].tolist()} looks normalized (0 to 1), "
            f"but pixels are expected. If the coordinates of {origin} are fractions of the image, "
            "add `normalized=True`."
        )


def _numbers(values: Any, what: str, place: str) -> NDArray[np.float64]:
    """Returns a list, an array or a tensor as an array of floats. None gives an empty array.

    `what` names the values, such as "boxes", in the error for values that are not numbers.
    """
    if values is None:
        return np.zeros(0)
    try:
        return np.array(np.asarray(values), np.float64)
    except (TypeError, ValueError) as error:
        raise UserError(
            f"{place}: the {what} are not an array of numbers: {error}. Give them as a NumPy "
            "array, or as lists of numbers."
        ) from None


def _rows(values: Any, count: int, noun: str, place: str) -> list[Any]:
    """Returns a list, an array or a tensor as a list, and checks that it has one item per box.

    `count` is the number of boxes. `noun` names an item, such as "label", in error messages.
    """
    rows = []
    if values is not None:
        if isinstance(values, str | bytes | Mapping) or not np.iterable(values):
            raise UserError(f"{place}: give a list with a {noun} for each box, not {values!r:.80}.")
        rows = list(values)
    if len(rows) != count:
        raise UserError(
            f"{place} has {counted(count, 'box')}, but {counted(len(rows), noun)}. Give one {noun} "
            "for each box."
        )
    return rows


def _name_of(label: Any, class_names: Mapping[int, str], place: str) -> str:
    """Returns the class name for `label`, which is a class name or a class id.

    If `class_names` is empty, an id is converted to text and used as the name.
    """
    array = np.asarray(label)
    value = array.item() if array.size == 1 else None
    if isinstance(value, bytes):
        value = value.decode(errors="backslashreplace")
    if isinstance(value, str):
        return class_name(value, f"{place}: a box")
    if not (isinstance(value, int | float) and float(value).is_integer() and value >= 0):
        raise UserError(
            f"{place}: the label {label!r:.80} is neither a class name nor an id. Give each box "
            "one string or one non-negative integer."
        )
    id_ = int(value)
    if not class_names:
        return str(id_)
    if id_ not in class_names:
        raise UserError(
            f"{place} has the class id {id_}, but the class names have ids from "
            f"{min(class_names)} to {max(class_names)}. For ids that do not count from 0, give "
            "`class_names` as a dict from id to name."
        )
    return class_names[id_]


def _outlines(item: MemoryItem, count: int, size: Size, place: str) -> list[Outline | None]:
    """Returns each object's polygons or run-length encoded mask, or None where it has neither."""
    if item.masks is not None:
        return [
            _encoded_mask(mask, size, place) for mask in _rows(item.masks, count, "mask", place)
        ]
    if item.segmentations is not None:
        segmentations = _rows(item.segmentations, count, "segmentation", place)
        return [_coco_outline(segmentation, place) for segmentation in segmentations]
    return [None] * count


def _encoded_mask(mask: Any, size: Size, place: str) -> Outline | None:
    """Returns a mask [H, W] as a COCO RLE, which takes little memory, or None if it is empty."""
    pixels = np.asarray(mask)
    if pixels.shape != size:
        raise UserError(
            f"{place}: a mask has the shape {list(pixels.shape)}, but the image has {list(size)}. "
            "Give the masks as [N, height, width]."
        )
    if pixels.dtype != bool and not np.isin(pixels, (0, 1, 255)).all():
        raise UserError(
            f"{place}: a mask is not binary. Its values must be 0 for the background, and 1 or 255 "
            "for the object. Give each object its own mask, and threshold any probabilities."
        )
    cropped = CroppedMask.from_array(pixels)
    if not cropped.area:
        return None
    return cropped.to_rle()


def _coco_outline(segmentation: Any, place: str) -> Outline | None:
    """Validates a COCO `segmentation`, and returns it as a compressed RLE or a list of polygons.

    Polygons with fewer than three points are dropped. Returns None if no segmentation remains.
    """
    if segmentation is None:
        return None
    if isinstance(segmentation, Mapping) and {"size", "counts"} <= segmentation.keys():
        return compressed(dict(segmentation), place)
    polygons = [_numbers(polygon, "polygons", place) for polygon in segmentation]
    for polygon in polygons:
        if polygon.ndim != 1 or len(polygon) % 2 or not np.isfinite(polygon).all():
            raise UserError(
                f"{place}: a segmentation is neither COCO's RLE nor a list of polygons. Give each "
                "polygon as a flat list of numbers: x, y, x, y and so on."
            )
    return [polygon.tolist() for polygon in polygons if len(polygon) >= 6] or None


def _keypoints(
    values: Any, count: int, source: MemorySource, place: str
) -> tuple[list[tuple[Keypoint, ...]], list[frozenset[str]]]:
    """Returns each object's labelled keypoints, and the names of its occluded keypoints.

    A keypoint is unlabelled if it contains NaN or has a visibility of 0. It is occluded if it has a
    visibility of 1.
    """
    points = _numbers(values, "keypoints", place)
    if points.ndim != 3 or len(points) != count or points.shape[2] not in (2, 3):
        raise UserError(
            f"{place}: the keypoints have the shape {list(points.shape)}, not [{count}, K, 2] or "
            f"[{count}, K, 3]. Give K keypoints for each box."
        )
    names = source.keypoint_names or numbered(points.shape[1])
    if len(names) != points.shape[1]:
        raise UserError(
            f"{place}: each object has {counted(points.shape[1], 'keypoint')}, but "
            f"`keypoint_names` has {len(names)}. Give one name for each keypoint."
        )
    is_labelled = np.asarray(np.isfinite(points).all(axis=2) & (points[..., 2:] > 0).all(axis=2))
    yx = points[..., 1::-1]
    if source.box_format == "yxyx":
        yx = points[..., :2]
    is_occluded = is_labelled & (points[..., 2:] == OCCLUDED).any(axis=2)
    keypoints = []
    occluded = []
    for row in range(count):
        labelled = np.flatnonzero(is_labelled[row]).tolist()
        keypoints.append(tuple(Keypoint(names[k], *yx[row, k].tolist()) for k in labelled))
        occluded.append(frozenset(names[k] for k in labelled if is_occluded[row, k]))
    return keypoints, occluded

"""Converts the boxes, polygons and masks drawn in a labelling tool into annotated objects.

Drawn shapes with the same class and group id are merged into one object. Shapes labelled
`_background_` cut holes in the objects that they overlap.
"""

import collections
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    BACKGROUND,
    IGNORE,
    Box,
    ImageEntry,
    Shape,
)
from object_detection._src.data.formats.drawn.painted_masks import placed, required_size
from object_detection._src.data.formats.outlines import to_mask
from object_detection._src.data.ingest.similar_names import comparison_key, spelling_sort_key
from object_detection._src.structures.masks import CroppedMask

# How far an outline may stick out of the box drawn around it, as a fraction of the box's side.
_BOX_TOLERANCE = 0.1


class DrawnShape(NamedTuple):
    """A box, polygon or mask drawn in a labelling tool, and its group id (None if ungrouped)."""

    shape: Shape
    group: object = None


def assemble(entry: ImageEntry, drawn: Sequence[DrawnShape]) -> list[object]:
    """Converts an image's drawn boxes, polygons and masks to objects, and sets `entry.shapes`.

    Shapes with the same class and group id are the visible parts of one object, and are merged.
    Shapes labelled `_background_` cut holes in masks and polygons.

    Args:
        entry: The image's annotations, which are modified in place.
        drawn: The shapes in drawing order, from bottom to top.

    Returns:
        The group id of each shape in `entry.shapes`, or None for a shape without a group.
    """
    holes = [(order, each) for order, each in enumerate(drawn) if each.shape.name == BACKGROUND]
    parts_by_key: dict[object, list[Shape]] = collections.defaultdict(list)
    groups: dict[object, object] = {}
    for order, (shape, group) in enumerate(drawn):
        key: object = order
        if shape.name in (BACKGROUND, IGNORE):
            parts_by_key[key].append(shape)
            groups[key] = None
            continue
        if group is not None:
            key = (comparison_key(shape.name), group)
        cutting_holes = [
            hole.shape
            for hole_order, hole in holes
            if _cuts(hole.shape, shape, is_on_top=hole_order > order)
        ]
        if cutting_holes:
            shape = _subtract_holes(shape, cutting_holes, entry)
        parts_by_key[key].append(shape)
        groups[key] = group
    entry.shapes = [_merge_parts(parts, entry) for parts in parts_by_key.values()]
    return list(groups.values())


def _cuts(hole: Shape, shape: Shape, *, is_on_top: bool) -> bool:
    """Returns whether the region `hole` should be removed from the polygon or mask of `shape`.

    `hole` is a region that the user labelled as background. If it was drawn on top of the object
    (`is_on_top`), it is removed whenever its bounding box overlaps the object's box. If it was
    drawn underneath, it is removed only if its box lies entirely inside the object's box.
    """
    if shape.outline is None:
        return False
    if not is_on_top:
        return _contains(shape.box, hole.box, tolerance=0)
    return all(
        hole.box[axis] < shape.box[axis + 2] and shape.box[axis] < hole.box[axis + 2]
        for axis in range(2)
    )


def _subtract_holes(shape: Shape, holes: Sequence[Shape], entry: ImageEntry) -> Shape:
    """Returns an object with the `holes` cut out of its mask, and its box and area updated."""
    whole = _rasterize(shape, entry)
    remaining = whole.pixels
    for hole in holes:
        cut = remaining & ~_crop(_rasterize(hole, entry), whole.box)
        if cut.any():  # Otherwise the object lies within another object's hole.
            remaining = cut
    mask = placed(remaining, whole.top, whole.left, whole.image_size)
    if mask.area == whole.area:
        return shape
    box = shape.box
    if mask.box != whole.box:
        box = _box_in_entry_units(entry, mask)
    return replace(shape, box=box, outline=mask.to_rle(), area=mask.area)


def _merge_parts(parts: Sequence[Shape], entry: ImageEntry) -> Shape:
    """Merges the separately drawn parts of one object into one `Shape`, with a box around all.

    The merged segmentation is a list of polygons if no part is a mask, and an RLE mask otherwise.
    If all parts are plain boxes, the result has no segmentation.
    """
    if len(parts) == 1:
        return parts[0]
    whole = replace(
        parts[0],
        name=min((part.name for part in parts), key=spelling_sort_key),
        box=geometry.bounds([geometry.corners(part.box) for part in parts]),
        is_crowd=any(part.is_crowd for part in parts),
        area=0,
        dropped=tuple(sorted({detail for part in parts for detail in part.dropped})),
    )
    outlined = [part.box for part in parts if part.outline is not None]
    if not outlined:
        return whole
    # A rectangle that encloses the outlines is the object's box. Other rectangles are parts.
    outline_bounds = geometry.bounds([geometry.corners(box) for box in outlined])
    outlines = [
        part.outline or [geometry.corners(part.box)]
        for part in parts
        if part.outline is not None
        or not _contains(part.box, outline_bounds, tolerance=_BOX_TOLERANCE)
    ]
    polygons = [outline for outline in outlines if isinstance(outline, list)]
    if len(polygons) == len(outlines):
        return replace(whole, outline=[polygon for outline in polygons for polygon in outline])
    masks = [_rasterize(replace(whole, outline=outline), entry) for outline in outlines]
    top, left, _, _ = np.min([mask.box for mask in masks], axis=0).tolist()
    _, _, bottom, right = np.max([mask.box for mask in masks], axis=0).tolist()
    pixels = np.zeros((bottom - top, right - left), bool)
    for mask in masks:
        pixels |= _crop(mask, (top, left, bottom, right))
    union = placed(pixels, top, left, masks[0].image_size)
    return replace(whole, outline=union.to_rle(), area=union.area)


def _contains(outer: Box, inner: Box, tolerance: float) -> bool:
    """Returns whether box `inner` lies strictly inside box `outer`.

    `outer` is first enlarged at each edge by `tolerance` times its height or width.
    """
    for axis in range(2):
        margin = tolerance * (outer[axis + 2] - outer[axis])
        if inner[axis] <= outer[axis] - margin or inner[axis + 2] >= outer[axis + 2] + margin:
            return False
    return True


def _rasterize(shape: Shape, entry: ImageEntry) -> CroppedMask:
    """Returns an object's binary mask, from its segmentation or, if it has none, from its box."""
    size = required_size(entry.size, entry.place)
    outline = shape.outline or [geometry.corners(shape.box)]
    if entry.in_fractions:
        return to_mask(outline, size, (1, 1))
    return to_mask(outline, size, size)


def _crop(mask: CroppedMask, box: tuple[int, int, int, int]) -> np.ndarray:
    """Returns the part of `mask` in `box` (top, left, bottom, right, in pixels) as bool [h, w]."""
    top, left, bottom, right = box
    return np.asarray(mask.sampled(np.arange(top, bottom), np.arange(left, right)))


def _box_in_entry_units(entry: ImageEntry, mask: CroppedMask) -> Box:
    """Returns a mask's bounding box, normalized if `entry.in_fractions` and in pixels otherwise."""
    height = width = 1
    if entry.in_fractions:
        height, width = mask.image_size
    top, left, bottom, right = mask.box
    return top / height, left / width, bottom / height, right / width

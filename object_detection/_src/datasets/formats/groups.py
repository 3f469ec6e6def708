"""Makes objects of drawn shapes: joins the shapes of a group, and cuts holes."""

import collections
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from object_detection._src.datasets import geometry
from object_detection._src.datasets.annotations import BACKGROUND, IGNORE, Box, ImageEntry, Shape
from object_detection._src.datasets.formats.painted_masks import placed, required_size
from object_detection._src.datasets.masks import CroppedMask
from object_detection._src.datasets.outlines import to_mask
from object_detection._src.datasets.similar_names import comparison_key, oddness

_SLACK = 0.1  # Of a box's side: an outline may stick out of the box that was drawn around it.


class DrawnShape(NamedTuple):
    """A shape, and its group in the labelling tool or None."""

    shape: Shape
    group: object = None


def assemble(entry: ImageEntry, drawn: Sequence[DrawnShape]) -> list[object]:
    """Sets the entry's shapes from those that were drawn, in order. Returns each one's group.

    The shapes of one class in one group are the visible parts of one object.
    """
    holes = [(order, each) for order, each in enumerate(drawn) if each.shape.name == BACKGROUND]
    parts_by_key: dict[object, list[Shape]] = collections.defaultdict(list)
    groups: dict[object, object] = {}
    for order, (shape, group) in enumerate(drawn):
        is_object = shape.name not in (BACKGROUND, IGNORE)
        key = (comparison_key(shape.name), group) if is_object and group is not None else order
        cutting = [
            hole.shape
            for hole_order, hole in holes
            if is_object and _cuts(hole.shape, shape, is_on_top=hole_order > order)
        ]
        parts_by_key[key].append(_without(shape, cutting, entry) if cutting else shape)
        groups[key] = group if is_object else None
    entry.shapes = [_joined(parts, entry) for parts in parts_by_key.values()]
    return list(groups.values())


def _cuts(hole: Shape, shape: Shape, *, is_on_top: bool) -> bool:
    """A background under an object is painted over, unless it can only be meant as a hole."""
    if shape.outline is None:
        return False
    if not is_on_top:
        return _contains(shape.box, hole.box, slack=0)
    return all(
        hole.box[axis] < shape.box[axis + 2] and shape.box[axis] < hole.box[axis + 2]
        for axis in range(2)
    )


def _without(shape: Shape, holes: Sequence[Shape], entry: ImageEntry) -> Shape:
    whole = _mask(shape, entry)
    remaining = whole.pixels
    for hole in holes:
        cut = remaining & ~_window(_mask(hole, entry), whole.box)
        if cut.any():  # Otherwise the object lies within another object's hole.
            remaining = cut
    mask = placed(remaining, whole.top, whole.left, whole.image_size)
    if mask.area == whole.area:
        return shape
    box = shape.box
    if mask.box != whole.box:
        box = _in_unit_of(entry, mask)
    return replace(shape, box=box, outline=mask.to_rle(), area=mask.area)


def _joined(parts: Sequence[Shape], entry: ImageEntry) -> Shape:
    if len(parts) == 1:
        return parts[0]
    whole = replace(
        parts[0],
        name=min((part.name for part in parts), key=oddness),
        box=geometry.bounds([geometry.corners(part.box) for part in parts]),
        is_crowd=any(part.is_crowd for part in parts),
        area=0,
        dropped=tuple(sorted({detail for part in parts for detail in part.dropped})),
    )
    outlined = [part.box for part in parts if part.outline is not None]
    if not outlined:
        return whole
    # A rectangle around the outlines is the object's box. Any other is one more part.
    around = geometry.bounds([geometry.corners(box) for box in outlined])
    outlines = [
        part.outline or [geometry.corners(part.box)]
        for part in parts
        if part.outline is not None or not _contains(part.box, around, slack=_SLACK)
    ]
    polygons = [outline for outline in outlines if isinstance(outline, list)]
    if len(polygons) == len(outlines):
        return replace(whole, outline=[polygon for own in polygons for polygon in own])
    masks = [_mask(replace(whole, outline=outline), entry) for outline in outlines]
    top, left, _, _ = np.min([mask.box for mask in masks], axis=0).tolist()
    _, _, bottom, right = np.max([mask.box for mask in masks], axis=0).tolist()
    pixels = np.zeros((bottom - top, right - left), bool)
    for mask in masks:
        pixels |= _window(mask, (top, left, bottom, right))
    union = placed(pixels, top, left, masks[0].image_size)
    return replace(whole, outline=union.to_rle(), area=union.area)


def _contains(outer: Box, inner: Box, slack: float) -> bool:
    for axis in range(2):
        margin = slack * (outer[axis + 2] - outer[axis])
        if inner[axis] <= outer[axis] - margin or inner[axis + 2] >= outer[axis + 2] + margin:
            return False
    return True


def _mask(shape: Shape, entry: ImageEntry) -> CroppedMask:
    size = required_size(entry.size, entry.place)
    outline = shape.outline or [geometry.corners(shape.box)]
    return to_mask(outline, size, (1, 1) if entry.in_fractions else size)


def _window(mask: CroppedMask, box: tuple[int, int, int, int]) -> np.ndarray:
    """Returns a mask's pixels within a top, left, bottom and right, as bool [h, w]."""
    top, left, bottom, right = box
    return np.asarray(mask.sampled(np.arange(top, bottom), np.arange(left, right)))


def _in_unit_of(entry: ImageEntry, mask: CroppedMask) -> Box:
    height, width = mask.image_size if entry.in_fractions else (1, 1)
    top, left, bottom, right = mask.box
    return top / height, left / width, bottom / height, right / width

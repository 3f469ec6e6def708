"""Drops an object that one annotation lists twice, which no detector could find twice."""

import collections
from collections.abc import Mapping

from object_detection._src.datasets.annotations import ImageEntry, Shape
from object_detection._src.datasets.ledger import Ledger, Reason
from object_detection._src.datasets.pictures import StoredImage

_DOUBLED = Reason("listed twice")
_MOST_COMPARED = 8


def drop_doubled_boxes(pictures: Mapping[ImageEntry, StoredImage], ledger: Ledger) -> None:
    """Keeps one of the shapes that have the same class and, to the pixel, the same box."""
    for entry, picture in pictures.items():
        scale = picture.frame(entry) * 2 if entry.in_fractions else (1, 1, 1, 1)
        kept: list[Shape] = []
        rows_by_box: dict[object, list[int]] = collections.defaultdict(list)
        for shape in entry.shapes:
            edges = (round(edge * factor) for edge, factor in zip(shape.box, scale, strict=True))
            rows = rows_by_box[shape.name, shape.is_crowd, tuple(edges)]
            twins = [row for row in rows[:_MOST_COMPARED] if _is_same_object(kept[row], shape)]
            if twins:
                kept[twins[0]] = max(kept[twins[0]], shape, key=lambda each: each.detail_count)
            else:
                rows.append(len(kept))
                kept.append(shape)
        ledger.leave_out_objects(entry, len(entry.shapes) - len(kept), _DOUBLED, entry.place)
        entry.shapes = kept


def _is_same_object(first: Shape, second: Shape) -> bool:
    """Two objects may share a box, as crossed wires do. Their outlines or keypoints then differ."""
    pairs = ((first.outline, second.outline), (first.keypoints, second.keypoints))
    return all(not ours or not theirs or ours == theirs for ours, theirs in pairs)

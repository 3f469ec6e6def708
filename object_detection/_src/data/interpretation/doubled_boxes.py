"""Removes duplicate boxes from an image's annotations, since a detector predicts one per object."""

import collections
from collections.abc import Mapping

from object_detection._src.data.folders.ledger import Ledger, Reason
from object_detection._src.data.formats.annotations import Box, ImageEntry, Shape
from object_detection._src.data.ingest.pictures import StoredImage

_DOUBLED = Reason("listed twice")
_MIN_IOU = 0.95  # Tiny objects that lie side by side can round to the same pixels.
_MAX_COMPARED = 8  # Limits the comparisons per shape where many shapes have the same box.


def drop_doubled_boxes(pictures: Mapping[ImageEntry, StoredImage], ledger: Ledger) -> None:
    """Removes duplicate objects from each image's annotations (the keys of `pictures`), in place.

    Two objects are duplicates if they have the same class, crowd flag and box (rounded to pixels).
    Their IoU must also be near 1, and their segmentations and keypoints must not differ. The object
    with more segmentation and keypoint data is kept. Removals are recorded in `ledger`, the log of
    used and skipped data.
    """
    for entry, picture in pictures.items():
        scale = (1, 1, 1, 1)
        if entry.in_fractions:
            height, width = picture.frame(entry)
            scale = (height, width, height, width)
        kept: list[Shape] = []
        rows_by_box: dict[object, list[int]] = collections.defaultdict(list)
        for shape in entry.shapes:
            edges = (round(edge * factor) for edge, factor in zip(shape.box, scale, strict=True))
            rows = rows_by_box[shape.name, shape.is_crowd, tuple(edges)]
            duplicates = [row for row in rows[:_MAX_COMPARED] if _is_same_object(kept[row], shape)]
            if duplicates:
                if shape.detail_count > kept[duplicates[0]].detail_count:
                    kept[duplicates[0]] = shape
            else:
                rows.append(len(kept))
                kept.append(shape)
        ledger.leave_out_objects(entry, len(entry.shapes) - len(kept), _DOUBLED, entry.place)
        entry.shapes = kept


def _is_same_object(first: Shape, second: Shape) -> bool:
    """Returns whether two annotations with almost the same box describe the same object.

    Different objects can share a box, as two crossed wires do, so segmentations and keypoints are
    compared too. Each is compared only if both annotations have it.
    """
    if _iou(first.box, second.box) < _MIN_IOU:
        return False
    pairs = ((first.outline, second.outline), (first.keypoints, second.keypoints))
    return all(not ours or not theirs or ours == theirs for ours, theirs in pairs)


def _iou(first: Box, second: Box) -> float:
    """Returns the IoU of two boxes, which is 1 for equal boxes even if they have no area."""
    if first == second:
        return 1.0
    height = min(first[2], second[2]) - max(first[0], second[0])
    width = min(first[3], second[3]) - max(first[1], second[1])
    if min(height, width) <= 0:
        return 0.0
    areas = sum((box[2] - box[0]) * (box[3] - box[1]) for box in (first, second))
    return height * width / (areas - height * width)

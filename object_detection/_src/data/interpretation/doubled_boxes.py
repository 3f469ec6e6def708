"""Removes duplicate boxes from an image's annotations, since a detector predicts one per object."""

import collections
from collections.abc import Mapping

import numpy as np

from object_detection._src.data.folders.ledger import Ledger, Reason
from object_detection._src.data.formats.annotations import ImageEntry, Shape
from object_detection._src.data.ingest.pictures import StoredImage
from object_detection._src.structures.boxes import elementwise_iou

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
    is_same_box = first.box == second.box  # Even boxes without an area, whose IoU is 0.
    if not is_same_box and elementwise_iou(np.array(first.box), np.array(second.box)) < _MIN_IOU:
        return False
    pairs = ((first.outline, second.outline), (first.keypoints, second.keypoints))
    return all(not ours or not theirs or ours == theirs for ours, theirs in pairs)

"""Removes duplicate boxes from annotations, because a detector predicts one box per object."""

import collections
from collections.abc import Mapping, Sequence
from dataclasses import replace

import numpy as np

from object_detection._src.data.folders.ledger import Ledger, Reason
from object_detection._src.data.formats.annotations import ImageEntry, Shape
from object_detection._src.data.ingest.pictures import StoredImage
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.structures.boxes import elementwise_iou

_DUPLICATE = Reason("listed twice")
_MIN_IOU = 0.95  # Tiny objects that lie side by side can round to the same pixels.
_MAX_COMPARED = 8  # Limits the comparisons per shape where many shapes have the same box.


def drop_duplicate_boxes(pictures: Mapping[ImageEntry, StoredImage], ledger: Ledger) -> None:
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
        kept = [entry.shapes[row] for row in _distinct_rows(entry.shapes, scale)]
        ledger.leave_out_objects(entry, len(entry.shapes) - len(kept), _DUPLICATE, entry.place)
        entry.shapes = kept


def without_duplicate_boxes(sample: CheckedSample) -> CheckedSample:
    """Returns a copy of `sample` without duplicate objects, which merging classes can create.

    Duplicates have the same class and box, as in `drop_duplicate_boxes`. The removals are recorded
    in the ledger, the log of used and skipped data.
    """
    pairs = zip(sample.shapes, sample.boxes.tolist(), strict=True)
    shapes = [replace(shape, box=tuple(box)) for shape, box in pairs]
    kept = set(_distinct_rows(shapes, sample.picture.size * 2))
    return sample.with_rows([row in kept for row in range(len(shapes))], _DUPLICATE)


def _distinct_rows(shapes: Sequence[Shape], scale: Sequence[int]) -> list[int]:
    """Returns the indices of the objects in `shapes` that remain once duplicates are removed.

    `scale` holds four factors, which convert a box's ymin, xmin, ymax and xmax to pixels.
    """
    kept: list[int] = []
    slots_by_box: dict[object, list[int]] = collections.defaultdict(list)  # Positions in `kept`.
    for row, shape in enumerate(shapes):
        edges = (round(edge * factor) for edge, factor in zip(shape.box, scale, strict=True))
        slots = slots_by_box[shape.name, shape.is_crowd, tuple(edges)]
        same = [
            slot for slot in slots[:_MAX_COMPARED] if _is_same_object(shapes[kept[slot]], shape)
        ]
        if not same:
            slots.append(len(kept))
            kept.append(row)
        elif shape.completeness > shapes[kept[same[0]]].completeness:
            kept[same[0]] = row
    return kept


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

"""Operations on `BoxList`s. Each returns a new one. A window is ymin, xmin, ymax, xmax too."""

from collections.abc import Sequence

import numpy as np

from object_detection.utils import np_box_ops
from object_detection.utils.np_box_list import BoxList
from object_detection.utils.np_box_ops import Array


class SortOrder:
    """For `sort_by_field`."""

    ASCEND, DESCEND = 1, 2


def area(boxlist: BoxList) -> Array:
    """As in `np_box_ops`."""
    return np_box_ops.area(boxlist.get())


def intersection(boxlist1: BoxList, boxlist2: BoxList) -> Array:
    """As in `np_box_ops`."""
    return np_box_ops.intersection(boxlist1.get(), boxlist2.get())


def iou(boxlist1: BoxList, boxlist2: BoxList) -> Array:
    """As in `np_box_ops`."""
    return np_box_ops.iou(boxlist1.get(), boxlist2.get())


def ioa(boxlist1: BoxList, boxlist2: BoxList) -> Array:
    """As in `np_box_ops`."""
    return np_box_ops.ioa(boxlist1.get(), boxlist2.get())


def gather(boxlist: BoxList, indices: Array, fields: Sequence[str] | None = None) -> BoxList:
    """Returns some rows, with some fields or by default all."""
    if indices.size and not 0 <= indices.min() <= indices.max() < boxlist.num_boxes():
        raise ValueError(f"The indices must be 0 to {boxlist.num_boxes() - 1}.")
    result = BoxList(boxlist.get()[rows := indices.astype(int)])
    for name in boxlist.get_extra_fields() if fields is None else fields:
        result.add_field(name, boxlist.get_field(name)[rows])
    return result


def sort_by_field(boxlist: BoxList, field: str, order: int = SortOrder.DESCEND) -> BoxList:
    """The field must have one value for each box."""
    if (values := boxlist.get_field(field)).ndim != 1:
        raise ValueError(f"{field!r} is {values.shape}, and must have one value for each box.")
    return gather(boxlist, np.argsort(values)[:: -1 if order == SortOrder.DESCEND else 1])


def filter_scores_greater_than(boxlist: BoxList, thresh: float) -> BoxList:
    """Goes by the field "scores"."""
    return gather(boxlist, np.flatnonzero(boxlist.get_field("scores") > thresh))


def non_max_suppression(
    boxlist: BoxList,
    max_output_size: int = 10000,
    iou_threshold: float = 1.0,
    score_threshold: float = -10.0,
) -> BoxList:
    """Goes by the field "scores". Returns the best first."""
    ranked = sort_by_field(filter_scores_greater_than(boxlist, score_threshold), "scores")
    boxes, waiting, kept = ranked.get(), np.arange(ranked.num_boxes()), list[int]()
    while len(waiting) and len(kept) < max_output_size:
        kept.append(waiting[0])
        overlaps = np_box_ops.iou(boxes[waiting[:1]], boxes[waiting[1:]])[0]
        waiting = waiting[1:][~(overlaps > iou_threshold)]
    return gather(ranked, np.array(kept))


def multi_class_non_max_suppression(
    boxlist: BoxList, score_thresh: float, iou_thresh: float, max_output_size: int
) -> BoxList:
    """Takes "scores" [N, C]. Returns "scores" and "classes", from 0. The limit is per class."""
    scores, parts = boxlist.get_field("scores"), []
    for label, own_scores in enumerate(np.atleast_2d(scores.T)):
        own = BoxList(boxlist.get())
        own.add_field("scores", own_scores)
        own.add_field("classes", np.full_like(own_scores, label))
        parts.append(non_max_suppression(own, max_output_size, iou_thresh, score_thresh))
    return sort_by_field(concatenate(parts), "scores")


def concatenate(boxlists: Sequence[BoxList], fields: Sequence[str] | None = None) -> BoxList:
    """Keeps some fields, or by default those of the first list."""
    result = BoxList(np.concatenate([each.get() for each in boxlists]))
    for name in boxlists[0].get_extra_fields() if fields is None else fields:
        result.add_field(name, np.concatenate([each.get_field(name) for each in boxlists]))
    return result


def scale(boxlist: BoxList, y_scale: float, x_scale: float) -> BoxList:
    """Multiplies the coordinates."""
    factors = np.array([y_scale, x_scale] * 2, boxlist.get().dtype)
    return _with_boxes(boxlist, boxlist.get() * factors)


def change_coordinate_frame(boxlist: BoxList, window: Array) -> BoxList:
    """Returns the boxes as fractions of the window."""
    low, high = np.reshape(window, (2, 2))
    return _with_boxes(boxlist, (boxlist.get() - np.tile(low, 2)) / np.tile(high - low, 2))


def clip_to_window(boxlist: BoxList, window: Array, filter_nonoverlapping: bool = True) -> BoxList:
    """By default, drops the boxes that have no area left."""
    low, high = np.reshape(window, (2, 2))
    clipped = _with_boxes(boxlist, boxlist.get().clip(np.tile(low, 2), np.tile(high, 2)))
    return gather(clipped, np.flatnonzero(area(clipped) > 0)) if filter_nonoverlapping else clipped


def prune_outside_window(boxlist: BoxList, window: Array) -> tuple[BoxList, Array]:
    """Returns the boxes that lie wholly within the window, and their indices."""
    (low, high), boxes = np.reshape(window, (2, 2)), boxlist.get()
    indices = np.flatnonzero(((boxes[:, :2] >= low) & (boxes[:, 2:] <= high)).all(axis=1))
    return gather(boxlist, indices), indices


def prune_non_overlapping_boxes(
    boxlist1: BoxList, boxlist2: BoxList, minoverlap: float = 0.0
) -> BoxList:
    """Keeps those of the first list that have this share of their area in a box of the second."""
    return gather(boxlist1, np.flatnonzero(ioa(boxlist2, boxlist1).max(axis=0) >= minoverlap))


def _with_boxes(boxlist: BoxList, boxes: Array) -> BoxList:
    result = BoxList(boxes)
    result.data = boxlist.data | result.data
    return result

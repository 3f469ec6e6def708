"""Operations on NumPy `BoxList`s. No function modifies its arguments.

A `window` is a single box: ymin, xmin, ymax, xmax, in the same units as the boxes.
"""

from collections.abc import Sequence

import numpy as np

from object_detection._src.base.errors import UserError
from object_detection._src.structures import nms
from object_detection.utils import np_box_ops
from object_detection.utils.np_box_list import BoxList
from object_detection.utils.np_box_ops import Array


class SortOrder:
    """The values for the `order` argument of `sort_by_field`."""

    ASCEND = 1
    DESCEND = 2


def area(boxlist: BoxList) -> Array:
    """Returns the area of each box, as [N]."""
    return np_box_ops.area(boxlist.get())


def intersection(boxlist1: BoxList, boxlist2: BoxList) -> Array:
    """Returns the intersection area of each pair of boxes, as [N, M]."""
    return np_box_ops.intersection(boxlist1.get(), boxlist2.get())


def iou(boxlist1: BoxList, boxlist2: BoxList) -> Array:
    """Returns the IoU of each pair of boxes, as [N, M]."""
    return np_box_ops.iou(boxlist1.get(), boxlist2.get())


def ioa(boxlist1: BoxList, boxlist2: BoxList) -> Array:
    """Returns [N, M]: each pair's intersection area divided by the area of the `boxlist2` box."""
    return np_box_ops.ioa(boxlist1.get(), boxlist2.get())


def gather(boxlist: BoxList, indices: Array, fields: Sequence[str] | None = None) -> BoxList:
    """Returns the boxes at `indices`, with the named `fields` or by default with all fields."""
    if indices.ndim != 1:
        raise UserError(f"indices must have shape [N], not {list(indices.shape)}.")
    outside = indices[(indices < 0) | (indices >= boxlist.num_boxes())]
    if outside.size:
        raise UserError(f"Index {outside[0]} is out of range for {boxlist.num_boxes()} boxes.")
    rows = indices.astype(int)
    result = BoxList(boxlist.get()[rows])
    if fields is None:
        fields = boxlist.get_extra_fields()
    for name in fields:
        result.add_field(name, boxlist.get_field(name)[rows])
    return result


def sort_by_field(boxlist: BoxList, field: str, order: int = SortOrder.DESCEND) -> BoxList:
    """Returns the boxes sorted by `field`, which must have shape [N]."""
    values = boxlist.get_field(field)
    if values.ndim != 1:
        raise UserError(
            f"Cannot sort by the field {field!r}, which has shape {list(values.shape)}. Use a "
            "field with one value per box."
        )
    if order not in (SortOrder.ASCEND, SortOrder.DESCEND):
        raise UserError(f"order must be SortOrder.ASCEND or SortOrder.DESCEND, not {order!r}.")
    indices = np.argsort(values)
    if order == SortOrder.DESCEND:
        return gather(boxlist, indices[::-1])
    return gather(boxlist, indices)


def filter_scores_greater_than(boxlist: BoxList, thresh: float) -> BoxList:
    """Returns the boxes whose "scores" field is greater than `thresh`."""
    scores = boxlist.get_field("scores")
    if scores.shape[1:] not in ((), (1,)):
        raise UserError(
            f'The field "scores" has shape {list(scores.shape)}, but needs one score per box. '
            "For a score per class, use multi_class_non_max_suppression."
        )
    return gather(boxlist, np.flatnonzero(scores > thresh))


def non_max_suppression(
    boxlist: BoxList,
    max_output_size: int = 10000,
    iou_threshold: float = 1.0,
    score_threshold: float = -10.0,
) -> BoxList:
    """Runs greedy NMS, and returns the kept boxes by descending score.

    Args:
        boxlist: Boxes with a "scores" field [N].
        max_output_size: The maximum number of boxes to keep.
        iou_threshold: A box is suppressed if its IoU with a kept box is greater than this value.
        score_threshold: Boxes with a score at or below this value are dropped first.
    """
    ranked = sort_by_field(filter_scores_greater_than(boxlist, score_threshold), "scores")
    boxes = ranked.get()

    def ious(row: int, other_rows: Array) -> Array:
        return np_box_ops.iou(boxes[[row]], boxes[other_rows])[0]

    one_class = np.zeros(len(boxes), int)
    kept = nms.non_max_suppression(
        one_class, ious, iou_threshold=iou_threshold, max_per_class=max_output_size
    )
    return gather(ranked, kept)


def multi_class_non_max_suppression(
    boxlist: BoxList, score_thresh: float, iou_thresh: float, max_output_size: int
) -> BoxList:
    """Runs NMS separately for each class, and returns the kept boxes by descending score.

    Args:
        boxlist: Boxes with a "scores" field [N, num_classes].
        score_thresh: Scores at or below this value are dropped.
        iou_thresh: A box is suppressed if its IoU with a kept box of its class exceeds this.
        max_output_size: The maximum number of boxes to keep per class.

    Returns:
        Boxes with the fields "scores" and "classes". The classes start at 0.
    """
    scores = boxlist.get_field("scores")
    parts = []
    for label, class_scores in enumerate(np.atleast_2d(scores.T)):
        class_boxes = BoxList(boxlist.get())
        class_boxes.add_field("scores", class_scores)
        class_boxes.add_field("classes", np.full_like(class_scores, label))
        parts.append(non_max_suppression(class_boxes, max_output_size, iou_thresh, score_thresh))
    return sort_by_field(concatenate(parts), "scores")


def concatenate(boxlists: Sequence[BoxList], fields: Sequence[str] | None = None) -> BoxList:
    """Concatenates box lists, keeping the named `fields` or by default the first list's fields."""
    result = BoxList(np.concatenate([each.get() for each in boxlists]))
    if fields is None:
        fields = boxlists[0].get_extra_fields()
    for name in fields:
        result.add_field(name, np.concatenate([each.get_field(name) for each in boxlists]))
    return result


def scale(boxlist: BoxList, y_scale: float, x_scale: float) -> BoxList:
    """Returns the boxes with y multiplied by `y_scale` and x multiplied by `x_scale`."""
    factors = np.array([y_scale, x_scale] * 2, boxlist.get().dtype)
    return _with_boxes(boxlist, boxlist.get() * factors)


def change_coordinate_frame(boxlist: BoxList, window: Array) -> BoxList:
    """Returns the boxes relative to `window`, whose corners become (0, 0) and (1, 1)."""
    low, high = np.reshape(window, (2, 2))
    return _with_boxes(boxlist, (boxlist.get() - np.tile(low, 2)) / np.tile(high - low, 2))


def clip_to_window(boxlist: BoxList, window: Array, filter_nonoverlapping: bool = True) -> BoxList:
    """Clips the boxes to `window`. `filter_nonoverlapping` drops boxes that have no area left."""
    low, high = np.reshape(window, (2, 2))
    clipped = _with_boxes(boxlist, boxlist.get().clip(np.tile(low, 2), np.tile(high, 2)))
    if filter_nonoverlapping:
        return gather(clipped, np.flatnonzero(area(clipped) > 0))
    return clipped


def prune_outside_window(boxlist: BoxList, window: Array) -> tuple[BoxList, Array]:
    """Returns the boxes that lie wholly within the window, and their indices."""
    low, high = np.reshape(window, (2, 2))
    boxes = boxlist.get()
    is_inside = ((boxes[:, :2] >= low) & (boxes[:, 2:] <= high)).all(axis=1)
    indices = np.flatnonzero(is_inside)
    return gather(boxlist, indices), indices


def prune_non_overlapping_boxes(
    boxlist1: BoxList, boxlist2: BoxList, minoverlap: float = 0.0
) -> BoxList:
    """Keeps only the boxes of `boxlist1` that are sufficiently covered by a box of `boxlist2`.

    A box is kept if one box of `boxlist2` covers at least the fraction `minoverlap` of its area.
    """
    best_coverage = ioa(boxlist2, boxlist1).max(axis=0)
    return gather(boxlist1, np.flatnonzero(best_coverage >= minoverlap))


def _with_boxes(boxlist: BoxList, boxes: Array) -> BoxList:
    """Returns a `BoxList` that has the coordinates `boxes` and the other fields of `boxlist`."""
    result = BoxList(boxes)
    result.data = boxlist.data | result.data
    return result

"""Interprets the numbers after the class in a YOLO row as a box, a polygon or a pose.

A pose is a box (centre x, centre y, width, height) followed by keypoints. One row alone does not
show whether it is a pose or a polygon. So this is read from the data set's YAML file, or is
inferred from all rows together.

In this module, "row" and `values` mean only the numbers after the class.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from object_detection._src.base.errors import UserError
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import OCCLUDED, Keypoint, Shape
from object_detection._src.data.formats.numbers import confidence

_MAX_NORMALIZED = 1.5  # Normalized coordinates may exceed 1 a little.
# How far a keypoint may lie outside its box, as a fraction of the box's side.
_KEYPOINT_MARGIN = 0.1


class RowLayout(NamedTuple):
    """Says how to read a data set's YOLO rows that have more than five numbers after the class.

    Such a row is one of these:

    - A box followed by keypoints (a pose), if `pose_length` is set.
    - A box followed by a confidence and a track id, if `is_tracked` is true.
    - A polygon otherwise. This is the default.
    """

    pose_length: int | None = None  # The number of values in a pose row, or None if not poses.
    is_tracked: bool = False  # Whether each box is followed by a confidence and a track id.
    point_length: int = 2  # Values per keypoint: 2 for x and y, or 3 with a visibility.

    @property
    def num_keypoints(self) -> int:
        return ((self.pose_length or 4) - 4) // self.point_length


def infer_layout(rows: Sequence[Sequence[float]]) -> RowLayout | None:
    """Infers whether a data set's YOLO rows are polygons, poses, or boxes with track ids.

    Args:
        rows: All of the data set's rows that have more than five numbers after the class.

    Returns:
        The layout, or None if the rows could be either polygons or poses.
    """
    if len({len(row) for row in rows}) != 1:
        return RowLayout()
    values = np.array(rows)
    length = values.shape[1]
    if length == 6 and not (values[:, 5] % 1).any() and (values[:, 4] % 1).any():
        return RowLayout(is_tracked=True)
    if _has_visibilities(values):
        return RowLayout(length, point_length=3)
    if length % 2 or _are_parallelograms(values) or not _look_like_poses(values, step=2):
        return RowLayout()
    # A polygon's second point is near its first. A box's width and height are anywhere.
    is_second_point_far = ~_inside_box(values[:, None, 2:4], values)
    if is_second_point_far.mean() >= 0.25:
        return RowLayout(length)
    return None


def infer_pose_layout(rows: Sequence[Sequence[float]]) -> RowLayout:
    """Returns the layout of rows known to be poses, inferring 2 or 3 values per keypoint."""
    length = min(map(len, rows))
    values = np.array([row[:length] for row in rows])
    if _has_visibilities(values) or length % 6 == 1:
        return RowLayout(length, point_length=3)
    return RowLayout(length - length % 2)


def _has_visibilities(values: np.ndarray) -> bool:
    """Returns whether each row of `values` is a box followed by (x, y, visibility) keypoints.

    The third value of a keypoint may also be a confidence score.
    """
    length = values.shape[1]
    if length % 3 != 1:
        return False
    has_flags = bool(np.isin(values[:, 6::3], (0, 1, 2)).all())
    return has_flags or (length % 2 == 1 and _look_like_poses(values, step=3))


def to_shape(name: str, values: Sequence[float], layout: RowLayout, place: str) -> Shape:
    """Converts a row's values to a `Shape` of class `name`, in normalized coordinates.

    If the row is a box with keypoints, only the box is read. The shape's `dropped` field then lists
    "keypoints", to record that they were left out. Use `to_keypoints` to read them.

    Raises:
        UserError: The values do not fit `layout`, or are not normalized.
    """
    length = len(values)
    is_tracked = length == 6 and (
        layout.is_tracked or (values[5] > _MAX_NORMALIZED and values[5] % 1 == 0)
    )
    if length >= 6 and not layout.pose_length and not is_tracked:
        if length % 10 == 9 and not any(value % 1 for value in values[4::5]):
            raise UserError(
                f"{place}: the line seems to contain several rows. Put each object on its own line."
            )
        points = values[: length - length % 2]
        if max(points) <= _MAX_NORMALIZED:
            box = geometry.bounds([points])
            if length % 2:
                score = confidence(values[-1])
                return Shape(name, box, [points], dropped=("confidence",), score=score)
            return Shape(name, box, [points])
    elif length >= 6 and layout.pose_length and length - layout.pose_length not in (0, 1):
        raise UserError(
            f"{place}: the row has {length} values after its class, but kpt_shape requires "
            f"{layout.pose_length}. Correct the row or kpt_shape."
        )
    elif length >= 4 and max(values[:4]) <= _MAX_NORMALIZED:
        box = geometry.from_centre(*values[:4])
        if layout.pose_length and length > 5:
            score = None
            if length > layout.pose_length:
                score = confidence(values[-1])
            return Shape(name, box, dropped=("keypoints",), score=score)
        if length == 4:
            return Shape(name, box)
        if 0 <= values[4] <= 1 or values[4] % 1 == 0:
            return Shape(name, box, dropped=("confidence",), score=confidence(values[4]))
        raise UserError(
            f"{place}: the row has the value {values[4]:g} after its box, which is neither a "
            "confidence nor a track id. If the value is an angle, export rotated boxes as four "
            "corners (YOLO OBB)."
        )
    shown = " ".join(f"{value:g}" for value in values[:8])
    raise UserError(
        f"{place}: the row has {shown} after its class. A YOLO row needs the box's centre x, "
        "centre y, width and height, normalized to the range 0 to 1."
    )


def to_keypoints(
    values: Sequence[float], layout: RowLayout, names: Sequence[str], place: str
) -> tuple[Keypoint, ...]:
    """Returns the labelled keypoints in a row of YOLO pose labels, in normalized coordinates.

    A keypoint is unlabelled if its visibility is 0 or, in rows without visibilities, if the
    keypoint is at (0, 0). `names` has one name for each keypoint in the row.
    """
    points = np.reshape(values[4 : layout.pose_length], (-1, layout.point_length))
    if layout.point_length > 2:
        is_labelled = points[:, 2] > 0
    else:
        is_labelled = points.max(axis=1) > 0
    if points[is_labelled, :2].max(initial=0) > _MAX_NORMALIZED:
        raise UserError(
            f"{place}: the row has keypoints in pixels. Normalize them to the range 0 to 1."
        )
    rows = zip(names, points.tolist(), is_labelled, strict=True)
    return tuple(Keypoint(name, point[1], point[0]) for name, point, is_kept in rows if is_kept)


def occluded_names(
    values: Sequence[float], layout: RowLayout, names: Sequence[str]
) -> frozenset[str]:
    """Returns the names of the keypoints that a row of YOLO pose labels flags as occluded."""
    if layout.point_length == 2:
        return frozenset()
    visibilities = zip(names, values[6 : layout.pose_length : 3], strict=True)
    return frozenset(name for name, visibility in visibilities if visibility == OCCLUDED)


def _look_like_poses(values: np.ndarray, step: int) -> bool:
    """Returns whether the rows of `values` look like boxes followed by keypoints.

    At least 90% of the boxes must lie in the image, and at least 90% of the labelled keypoints must
    lie in their row's box. `step` is the number of values per keypoint.
    """
    points = values[:, 4:].reshape(len(values), -1, step)[..., :2]
    is_in_image = (np.abs(values[:, :2] - 0.5) + values[:, 2:4] / 2 <= 0.55).all(axis=1)
    is_labelled = (points > 0).any(axis=2)
    is_inside = _inside_box(points, values)[is_labelled]
    return bool(is_in_image.mean() >= 0.9 and (not is_inside.size or is_inside.mean() >= 0.9))


def _inside_box(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Returns bool [rows, points]: whether each point lies in its row's box, within a margin.

    Args:
        points: [rows, points, 2], as x and y.
        values: The rows, each starting with a box's centre x, centre y, width and height.
    """
    centres = values[:, None, :2]
    sides = values[:, None, 2:4]
    return np.asarray((np.abs(points - centres) <= sides * (0.5 + _KEYPOINT_MARGIN)).all(axis=2))


def _are_parallelograms(values: np.ndarray) -> bool:
    """Returns whether every row of `values` is the four corners of a parallelogram.

    This detects rotated boxes, which are parallelograms in normalized coordinates.
    """
    if values.shape[1] != 8:
        return False
    return np.allclose(values[:, :2] + values[:, 4:6], values[:, 2:4] + values[:, 6:], atol=0.005)

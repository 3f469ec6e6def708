"""Decides what the numbers after a YOLO row's class are: a box, a polygon or a pose.

A pose is a box and its keypoints. Nothing in one row tells that from a polygon, so the YAML file
decides, or else all the rows together.
"""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import geometry
from object_detection._src.datasets.annotations import Keypoint, Shape

_LARGEST = 1.5  # Fractions overshoot a little.
_MARGIN = 0.1  # Of a box's side: keypoints lie just outside now and then.


class RowLayout(NamedTuple):
    """What a data set's rows of more than five values are."""

    pose_length: int | None = None  # The values in a row of a pose. None means polygons.
    is_tracked: bool = False  # A box is followed by a confidence and a track id.
    point_length: int = 2  # Of each keypoint: x and y, or a visibility too.

    @property
    def num_keypoints(self) -> int:
        return ((self.pose_length or 4) - 4) // self.point_length


def infer_layout(rows: Sequence[Sequence[float]]) -> RowLayout | None:
    """Takes all of a data set's rows of over five values. None means polygons or poses."""
    if len({len(row) for row in rows}) != 1:
        return RowLayout()
    values = np.array(rows)
    length = values.shape[1]
    if length == 6 and not (values[:, 5] % 1).any() and (values[:, 4] % 1).any():
        return RowLayout(is_tracked=True)
    if _has_visibilities(values):
        return RowLayout(length, point_length=3)
    if length % 2 or _are_parallelograms(values) or not _holds_keypoints(values, step=2):
        return RowLayout()
    # A polygon's second point is near its first. A box's width and height are anywhere.
    if (~_inside(values[:, None, 2:4], values)).mean() >= 0.25:
        return RowLayout(length)
    return None


def infer_pose_layout(rows: Sequence[Sequence[float]]) -> RowLayout:
    """Takes rows that are known to be poses, and finds how many values a keypoint has."""
    length = min(map(len, rows))
    values = np.array([row[:length] for row in rows])
    if _has_visibilities(values) or length % 6 == 1:
        return RowLayout(length, point_length=3)
    return RowLayout(length - length % 2)


def _has_visibilities(values: np.ndarray) -> bool:
    """Returns whether rows are a box and keypoints that each have a visibility or a score."""
    length = values.shape[1]
    if length % 3 != 1:
        return False
    has_flags = bool(np.isin(values[:, 6::3], (0, 1, 2)).all())
    return has_flags or (length % 2 == 1 and _holds_keypoints(values, step=3))


def to_shape(name: str, values: Sequence[float], layout: RowLayout, place: str) -> Shape:
    length = len(values)
    is_tracked = length == 6 and (
        layout.is_tracked or (values[5] > _LARGEST and values[5] % 1 == 0)
    )
    if length >= 6 and not layout.pose_length and not is_tracked:
        if length % 10 == 9 and not any(value % 1 for value in values[4::5]):
            raise UserError(f"{place} seems to hold several rows. Give each a line of its own.")
        points = values[: length - length % 2]
        if max(points) <= _LARGEST:
            box = geometry.bounds([points])
            return Shape(name, box, [points], dropped=("confidence",) if length % 2 else ())
    elif length >= 6 and layout.pose_length and length - layout.pose_length not in (0, 1):
        raise UserError(
            f"{place} has {length} values after its class, and kpt_shape asks for "
            f"{layout.pose_length}. Correct one of them."
        )
    elif length >= 4 and max(values[:4]) <= _LARGEST:
        box = geometry.from_centre(*values[:4])
        if layout.pose_length and length > 5:
            return Shape(name, box, dropped=("keypoints",))
        if length == 4:
            return Shape(name, box)
        if 0 <= values[4] <= 1 or values[4] % 1 == 0:
            return Shape(name, box, dropped=("confidence",))
        raise UserError(
            f"{place} has {values[4]:g} after its box. If that is an angle, its unit is not known: "
            "export rotated boxes by their four corners."
        )
    raise UserError(
        f"{place} has {' '.join(f'{value:g}' for value in values[:8])} after its class. It "
        "needs the centre's x and y, the width and the height, as fractions of the image."
    )


def to_keypoints(
    values: Sequence[float], layout: RowLayout, names: Sequence[str], place: str
) -> tuple[Keypoint, ...]:
    """Takes a pose's row. A keypoint that was not labelled has a visibility of 0, or is at 0, 0."""
    points = np.reshape(values[4 : layout.pose_length], (-1, layout.point_length))
    is_labelled = points[:, 2] > 0 if layout.point_length > 2 else points.max(axis=1) > 0
    if points[is_labelled, :2].max(initial=0) > _LARGEST:
        raise UserError(f"{place} has keypoints in pixels. They must be fractions of the image.")
    rows = zip(names, points.tolist(), is_labelled, strict=True)
    return tuple(Keypoint(name, point[1], point[0]) for name, point, is_kept in rows if is_kept)


def _holds_keypoints(values: np.ndarray, step: int) -> bool:
    """Whether the first four values are a box in the image, with the other points in it."""
    points = values[:, 4:].reshape(len(values), -1, step)[..., :2]
    is_fitting = (np.abs(values[:, :2] - 0.5) + values[:, 2:4] / 2 <= 0.55).all(axis=1)
    is_labelled = (points > 0).any(axis=2)
    is_inside = _inside(points, values)[is_labelled]
    return bool(is_fitting.mean() >= 0.9 and (not is_inside.size or is_inside.mean() >= 0.9))


def _inside(points: np.ndarray, values: np.ndarray) -> np.ndarray:
    """Takes [rows, points, 2], and returns [rows, points]."""
    centres, sides = values[:, None, :2], values[:, None, 2:4]
    return np.asarray((np.abs(points - centres) <= sides * (0.5 + _MARGIN)).all(axis=2))


def _are_parallelograms(values: np.ndarray) -> bool:
    """Rotated boxes are, in fractions of any image."""
    if values.shape[1] != 8:
        return False
    return np.allclose(values[:, :2] + values[:, 4:6], values[:, 2:4] + values[:, 6:], atol=0.005)

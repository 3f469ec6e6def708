"""Attaches points that were drawn separately in a labelling tool to objects, as keypoints."""

import collections
import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from object_detection._src.base.wording import flag
from object_detection._src.data.formats import geometry
from object_detection._src.data.formats.annotations import (
    BACKGROUND,
    IGNORE,
    UNNAMED_CLASS,
    ImageEntry,
    Keypoint,
    Shape,
)


class LoosePoint(NamedTuple):
    """A point from a labelling tool that has not yet been attached to an object as a keypoint."""

    keypoint: Keypoint
    group: object  # The group id in the labelling tool, or None.
    place: str  # The point's location in the annotation file, for messages.
    is_occluded: bool = False


def attach(entry: ImageEntry, groups: Sequence[object], points: Sequence[LoosePoint]) -> None:
    """Adds each point to the keypoints of its object, updating `entry.shapes` in place.

    A point with a group id from the labelling tool belongs to the object with the same group id. A
    point without a group id belongs to the object whose box contains the point. A point is left out
    and listed in `entry.unread` if it matches no object or several, or if its object already has a
    keypoint of the same name.

    Args:
        entry: The image's annotations.
        groups: The group id of each of `entry.shapes`.
        points: The points to assign, in the same units as the boxes.
    """
    for keypoint, group, place, is_occluded in points:
        if group is None:
            owners = [i for i, shape in enumerate(entry.shapes) if _contains(shape, keypoint)]
        else:
            owners = [i for i, shape_group in enumerate(groups) if shape_group == group]
        subject = f"{place}: the point {keypoint.name!r}"
        if len(owners) != 1:
            entry.unread.append(
                f"{subject} matches {len(owners)} objects. Group the point with exactly one box"
            )
            continue
        shape = entry.shapes[owners[0]]
        if any(existing.name == keypoint.name for existing in shape.keypoints):
            entry.unread.append(
                f"{subject} occurs twice in one object. Give each keypoint a unique name"
            )
            continue
        entry.shapes[owners[0]] = _with_keypoint(shape, keypoint, is_occluded=is_occluded)


def make_objects(entry: ImageEntry, points: Sequence[LoosePoint]) -> None:
    """Adds an object to `entry` for each set of points that share a group id.

    This is for images that were labelled with points alone. The points become the object's
    keypoints, and its box is drawn around them. All points without a group id form one more set.

    A set gives no object if it has only one point, or two points of the same name. A message about
    it is then added to `entry.unread`.
    """
    by_group = collections.defaultdict(list)
    for point in points:
        by_group[point.group].append(point)
    for members in by_group.values():
        keypoints = tuple(point.keypoint for point in members)
        place = members[0].place
        if len(keypoints) == 1:
            entry.unread.append(
                f"{place} is a single point, which gives no box. Draw a box around its object"
            )
        elif len({keypoint.name for keypoint in keypoints}) < len(keypoints):
            entry.unread.append(
                f"{place}: the points belong to several objects. Draw a box around each object"
            )
        else:
            box = geometry.around_keypoints(keypoints)
            entry.shapes.append(Shape(UNNAMED_CLASS, box, keypoints=keypoints))


def _with_keypoint(shape: Shape, keypoint: Keypoint, *, is_occluded: bool) -> Shape:
    """Returns a copy of an object with one more keypoint."""
    occluded = shape.occluded_keypoints
    if is_occluded:
        occluded |= {keypoint.name}
    keypoints = (*shape.keypoints, keypoint)
    return dataclasses.replace(shape, keypoints=keypoints, occluded_keypoints=occluded)


def _contains(shape: Shape, point: Keypoint) -> bool:
    """Returns whether `point` lies in the box of `shape`.

    Always false for crowds, ignored regions and regions labelled `_background_`, because these have
    no keypoints.
    """
    ymin, xmin, ymax, xmax = shape.box
    if shape.is_crowd or shape.name in (BACKGROUND, IGNORE):
        return False
    return ymin <= point.y <= ymax and xmin <= point.x <= xmax


def unused_points_warning() -> str:
    """Returns the text of the warning that points are ignored without `--task keypoints`."""
    return (
        "The data has point annotations, which are left out. To train on them as keypoints, add "
        f"{flag('task', 'keypoints')}."
    )

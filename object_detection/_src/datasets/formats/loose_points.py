"""Assigns points that were drawn as separate shapes to objects, as the objects' keypoints."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from object_detection._src.datasets.annotations import (
    BACKGROUND,
    IGNORE,
    ImageEntry,
    Keypoint,
    Shape,
)

ADVICE = "Point annotations are left out. To train on them as keypoints, add --task keypoints."


class LoosePoint(NamedTuple):
    """A point that has not been assigned to an object yet."""

    keypoint: Keypoint
    group: object  # The group id in the labelling tool, or None.
    place: str  # The point's location in the annotation file, for messages.


def attach(entry: ImageEntry, groups: Sequence[object], points: Sequence[LoosePoint]) -> None:
    """Adds each point to the keypoints of its object, updating `entry.shapes` in place.

    A grouped point belongs to the object in the same group. An ungrouped point belongs to the
    object whose box contains the point. A point is left out and listed in `entry.unread` if it
    matches no object or several, or if its object already has a keypoint of the same name.

    Args:
        entry: The image's entry.
        groups: The group id of each of `entry.shapes`.
        points: The points to assign, in the same units as the boxes.
    """
    for keypoint, group, place in points:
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
        keypoints = (*shape.keypoints, keypoint)
        entry.shapes[owners[0]] = dataclasses.replace(shape, keypoints=keypoints)


def _contains(shape: Shape, point: Keypoint) -> bool:
    """Returns whether `point` lies in the box of `shape`.

    Always false for crowds, ignore regions and background shapes, which have no keypoints.
    """
    ymin, xmin, ymax, xmax = shape.box
    if shape.is_crowd or shape.name in (BACKGROUND, IGNORE):
        return False
    return ymin <= point.y <= ymax and xmin <= point.x <= xmax

"""Attaches points that were drawn separately in a labelling tool to objects, as keypoints."""

import dataclasses
from collections.abc import Sequence
from typing import NamedTuple

from object_detection._src.data.formats.annotations import (
    BACKGROUND,
    IGNORE,
    ImageEntry,
    Keypoint,
    Shape,
)

ADVICE = "Point annotations are left out. To train on them as keypoints, add --task keypoints."


class LoosePoint(NamedTuple):
    """A point from a labelling tool that has not yet been attached to an object as a keypoint."""

    keypoint: Keypoint
    group: object  # The group id in the labelling tool, or None.
    place: str  # The point's location in the annotation file, for messages.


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

    Always false for crowds, ignore regions and regions labelled `_background_`, because these have
    no keypoints.
    """
    ymin, xmin, ymax, xmax = shape.box
    if shape.is_crowd or shape.name in (BACKGROUND, IGNORE):
        return False
    return ymin <= point.y <= ymax and xmin <= point.x <= xmax

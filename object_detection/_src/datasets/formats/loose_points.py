"""Gives points that were drawn on their own to the objects that they are keypoints of."""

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

ADVICE = "Points are no boxes. To learn them as keypoints, add --task keypoints."


class LoosePoint(NamedTuple):
    """A point, its group in the labelling tool or None, and its place in the file."""

    keypoint: Keypoint
    group: object
    place: str


def attach(entry: ImageEntry, groups: Sequence[object], points: Sequence[LoosePoint]) -> None:
    """`groups` are those of the entry's shapes, which are replaced.

    A point goes to the one object of its group or, without a group, to the one that it lies in.
    Any other is left out, and named.
    """
    for keypoint, group, place in points:
        if group is None:
            owners = [i for i, shape in enumerate(entry.shapes) if _holds(shape, keypoint)]
        else:
            owners = [i for i, own in enumerate(groups) if own == group]
        subject = f"{place}: the point {keypoint.name!r}"
        if len(owners) != 1:
            entry.unread.append(f"{subject} fits {len(owners)} objects. Group it with its box")
        elif keypoint.name in (own.name for own in entry.shapes[owners[0]].keypoints):
            entry.unread.append(f"{subject} is its object's second. Name each otherwise")
        else:
            shape = entry.shapes[owners[0]]
            entry.shapes[owners[0]] = dataclasses.replace(
                shape, keypoints=(*shape.keypoints, keypoint)
            )


def _holds(shape: Shape, point: Keypoint) -> bool:
    ymin, xmin, ymax, xmax = shape.box
    if shape.is_crowd or shape.name in (BACKGROUND, IGNORE):
        return False
    return ymin <= point.y <= ymax and xmin <= point.x <= xmax

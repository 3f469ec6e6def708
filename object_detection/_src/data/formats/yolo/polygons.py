"""Converts any segmentation to the single polygon that a YOLO row can hold.

Separate parts and holes are joined to the main outline by zero-width bridges. The polygon runs
along each bridge there and back, so that filling the polygon gives the original mask.
"""

import collections

import contourpy
import numpy as np
from numpy.typing import NDArray

from object_detection._src.data.formats.annotations import Outline
from object_detection._src.data.formats.outlines import to_mask
from object_detection._src.structures.masks import CroppedMask, Size

Loop = NDArray[np.float64]  # [N, 2]: the x and y of a closed outline's vertices, in pixels.

_MAX_OVERSHOOT = 1  # Vertices up to this many pixels outside the image are moved onto its edge.
_MAX_OVERLAP = 0.01  # The fraction of an object that its polygons may cover twice.


def loops_of(outline: Outline, size: Size) -> list[Loop]:
    """Returns the contours of a segmentation's parts and holes, clipped to an image of `size`.

    A mask's contours are traced from its pixels, so an empty mask gives an empty list. Polygons are
    normally used as the contours directly. But if they overlap each other or extend more than a
    pixel beyond the image, they are first rasterized to a mask.
    """
    if isinstance(outline, list):
        drawn = [np.reshape(polygon, (-1, 2)) for polygon in outline]
        loops = [loop.clip(0, size[::-1]) for loop in drawn]
        overshoot = np.abs(np.concatenate(drawn) - np.concatenate(loops)).max()
        if overshoot <= _MAX_OVERSHOOT and not _overlap(outline, size):
            return loops
    return _traced(to_mask(outline, size, size))


def joined(loops: list[Loop]) -> Loop:
    """Joins several contours into one polygon.

    Each contour is connected to the contour with the most vertices by a zero-width bridge, which is
    an edge that the polygon follows there and back.
    """
    main, *others = sorted(loops, key=len, reverse=True)
    branches: dict[int, list[Loop]] = collections.defaultdict(list)
    for loop in others:
        start = _nearest(loop, main[_nearest(main, loop.mean(axis=0))])
        fork = _nearest(main, loop[start])
        branches[fork] += [loop[start:], loop[: start + 1], main[fork : fork + 1]]
    pieces = []
    position = 0
    for fork in sorted(branches):
        pieces += [main[position : fork + 1], *branches[fork]]
        position = fork + 1
    return np.concatenate([*pieces, main[position:]])


def _overlap(polygons: list[list[float]], size: Size) -> bool:
    """Returns whether an object's polygons overlap each other, in an image of `size`.

    Such polygons cannot be joined into one as they are, because the overlap would become a hole.
    """
    if len(polygons) == 1:
        return False
    total = sum(to_mask([polygon], size, size).area for polygon in polygons)
    return total > (1 + _MAX_OVERLAP) * to_mask(polygons, size, size).area


def _traced(mask: CroppedMask) -> list[Loop]:
    """Returns the contours of a mask, each as an array of (x, y) vertices in pixels.

    A contour runs halfway between the centres of mask pixels and those of background pixels.
    """
    if not mask.area:
        return []
    contours = contourpy.contour_generator(z=np.pad(mask.pixels, 1), line_type="Separate")
    # The first value of the padded array is the centre of the pixel above and left of the mask.
    origin = mask.left - 0.5, mask.top - 0.5
    loops = []
    for contour in contours.lines(0.5):
        points = np.asarray(contour)[:-1]  # A closed contour repeats its first point.
        steps = np.roll(points, -1, axis=0) - points
        directions = np.sign(steps)
        is_corner = (directions != np.roll(directions, 1, axis=0)).any(axis=1)
        loops.append(points[is_corner] + origin)
    return loops


def _nearest(loop: Loop, point: NDArray[np.float64]) -> int:
    """Returns the index of the vertex of `loop` that is nearest to `point`."""
    return int(np.square(loop - point).sum(axis=1).argmin())

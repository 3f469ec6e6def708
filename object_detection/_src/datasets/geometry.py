"""The upright box around each kind of shape. Angles are in radians."""

import math
from collections.abc import Sequence

from object_detection._src.datasets.annotations import Box, Keypoint, Polygon, Shape


def bounds(polygons: Sequence[Polygon]) -> Box:
    xs, ys = ([value for polygon in polygons for value in polygon[axis::2]] for axis in range(2))
    return min(ys), min(xs), max(ys), max(xs)


def from_corner(x: float, y: float, width: float, height: float) -> Box:
    return y, x, y + height, x + width


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return y - height / 2, x - width / 2, y + height / 2, x + width / 2


def rotated(box: Box, angle: float) -> Box:
    """Bounds a box that is turned about its centre."""
    ymin, xmin, ymax, xmax = box
    height, width = ymax - ymin, xmax - xmin
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    sides = width * cos + height * sin, height * cos + width * sin
    return from_centre((xmin + xmax) / 2, (ymin + ymax) / 2, *sides)


def ellipse(x: float, y: float, x_radius: float, y_radius: float, *, angle: float = 0) -> Box:
    cos, sin = math.cos(angle), math.sin(angle)
    across = math.hypot(x_radius * cos, y_radius * sin)
    return from_centre(x, y, 2 * across, 2 * math.hypot(y_radius * cos, x_radius * sin))


def polygon_shape(name: str, points: Polygon) -> Shape:
    """Fewer than three points have a box, but no outline."""
    return Shape(name, bounds([points]), [points] if len(points) >= 6 else None)


def around_keypoints(keypoints: Sequence[Keypoint]) -> Box:
    """A box for an object that has none: a little wider than its keypoints, as objects are."""
    ymin, xmin, ymax, xmax = bounds(
        [[value for point in keypoints for value in (point.x, point.y)]]
    )
    margin = 0.1 * max(ymax - ymin, xmax - xmin)
    return max(ymin - margin, 0), max(xmin - margin, 0), ymax + margin, xmax + margin

"""The upright box and the outline of each kind of shape. Angles are in radians."""

import math
from collections.abc import Callable, Sequence

from object_detection._src.datasets.annotations import Box, Keypoint, Polygon, Shape

_ELLIPSE_VERTICES = 64  # Within half a pixel of the curve, up to a radius of 400.


def bounds(polygons: Sequence[Polygon]) -> Box:
    xs, ys = ([value for polygon in polygons for value in polygon[axis::2]] for axis in range(2))
    return min(ys), min(xs), max(ys), max(xs)


def corners(box: Box) -> list[float]:
    """Returns a box as a polygon."""
    ymin, xmin, ymax, xmax = box
    return [xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax]


def from_corners(xmin: float, ymin: float, xmax: float, ymax: float) -> Box:
    return ymin, xmin, ymax, xmax


def from_corner(x: float, y: float, width: float, height: float) -> Box:
    return y, x, y + height, x + width


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    return y - height / 2, x - width / 2, y + height / 2, x + width / 2


# By the values of --box_format. They take numbers, or arrays of numbers.
BOX_FORMATS: dict[str, Callable[..., Box]] = {
    "xyxy": from_corners,
    "xywh": from_corner,
    "cxcywh": from_centre,
}


def rotated(box: Box, angle: float) -> Box:
    """Bounds a box that is turned about its centre."""
    ymin, xmin, ymax, xmax = box
    height, width = ymax - ymin, xmax - xmin
    cos, sin = abs(math.cos(angle)), abs(math.sin(angle))
    sides = width * cos + height * sin, height * cos + width * sin
    return from_centre((xmin + xmax) / 2, (ymin + ymax) / 2, *sides)


def ellipse_shape(
    name: str, centre: tuple[float, float], radii: tuple[float, float], angle: float = 0
) -> Shape:
    """Takes x and y, and returns the ellipse with its exact box, and a polygon as its outline."""
    x, y = centre
    x_radius, y_radius = radii
    cos, sin = math.cos(angle), math.sin(angle)
    width = 2 * math.hypot(x_radius * cos, y_radius * sin)
    height = 2 * math.hypot(y_radius * cos, x_radius * sin)
    polygon = []
    for index in range(_ELLIPSE_VERTICES):
        phase = math.tau * index / _ELLIPSE_VERTICES
        across, down = x_radius * math.cos(phase), y_radius * math.sin(phase)
        polygon += [x + across * cos - down * sin, y + across * sin + down * cos]
    return Shape(name, from_centre(x, y, width, height), [polygon])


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

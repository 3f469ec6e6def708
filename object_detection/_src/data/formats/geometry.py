"""Computes bounding boxes and polygons for annotated rectangles, ellipses and polygons.

A `Box` is ymin, xmin, ymax, xmax, in the unit of the inputs. Angles are in radians.
"""

import math
from collections.abc import Callable, Sequence

from object_detection._src.data.formats.annotations import Box, Keypoint, Polygon, Shape

_ELLIPSE_VERTICES = 64  # Within half a pixel of the curve, up to a radius of 400.


def bounds(polygons: Sequence[Polygon]) -> Box:
    """Returns the box (ymin, xmin, ymax, xmax) around polygons given as x, y, x, y and so on."""
    xs = [x for polygon in polygons for x in polygon[0::2]]
    ys = [y for polygon in polygons for y in polygon[1::2]]
    return min(ys), min(xs), max(ys), max(xs)


def corners(box: Box) -> list[float]:
    """Returns a box's four corners as a polygon (x, y, x, y...), clockwise from the top left."""
    ymin, xmin, ymax, xmax = box
    return [xmin, ymin, xmax, ymin, xmax, ymax, xmin, ymax]


def from_corners(xmin: float, ymin: float, xmax: float, ymax: float) -> Box:
    """Converts two opposite corners ("xyxy") to ymin, xmin, ymax, xmax."""
    return ymin, xmin, ymax, xmax


def from_corner(x: float, y: float, width: float, height: float) -> Box:
    """Converts a top left corner and a size ("xywh") to ymin, xmin, ymax, xmax."""
    return y, x, y + height, x + width


def from_centre(x: float, y: float, width: float, height: float) -> Box:
    """Converts a centre and a size ("cxcywh") to ymin, xmin, ymax, xmax."""
    return y - height / 2, x - width / 2, y + height / 2, x + width / 2


# The converter for each value of --box_format. Each takes numbers, or arrays of numbers.
BOX_FORMATS: dict[str, Callable[..., Box]] = {
    "xyxy": from_corners,
    "xywh": from_corner,
    "cxcywh": from_centre,
}


def rotated(box: Box, angle: float) -> Box:
    """Rotates a box about its centre by `angle` radians, and returns its axis-aligned bounds."""
    ymin, xmin, ymax, xmax = box
    height = ymax - ymin
    width = xmax - xmin
    cos = abs(math.cos(angle))
    sin = abs(math.sin(angle))
    outer_width = width * cos + height * sin
    outer_height = height * cos + width * sin
    return from_centre((xmin + xmax) / 2, (ymin + ymax) / 2, outer_width, outer_height)


def ellipse_shape(
    name: str, centre: tuple[float, float], radii: tuple[float, float], angle: float = 0
) -> Shape:
    """Converts an ellipse to a `Shape`, with its exact bounding box and an approximate polygon.

    Args:
        name: The class name.
        centre: The centre's x and y.
        radii: The radii along x and y, before rotation.
        angle: The rotation about the centre, in radians.
    """
    x, y = centre
    x_radius, y_radius = radii
    cos = math.cos(angle)
    sin = math.sin(angle)
    width = 2 * math.hypot(x_radius * cos, y_radius * sin)
    height = 2 * math.hypot(y_radius * cos, x_radius * sin)
    polygon = []
    for index in range(_ELLIPSE_VERTICES):
        phase = math.tau * index / _ELLIPSE_VERTICES
        dx = x_radius * math.cos(phase)
        dy = y_radius * math.sin(phase)
        polygon += [x + dx * cos - dy * sin, y + dx * sin + dy * cos]
    return Shape(name, from_centre(x, y, width, height), [polygon])


def polygon_shape(name: str, points: Polygon) -> Shape:
    """Converts a polygon to an annotated object of class `name`, with its bounding box.

    A polygon with fewer than three points gives only the box, without a segmentation.
    """
    box = bounds([points])
    if len(points) < 6:
        return Shape(name, box)
    return Shape(name, box, [points])


def around_keypoints(keypoints: Sequence[Keypoint]) -> Box:
    """Returns a box around keypoints, for an object that was annotated without a box.

    Objects extend beyond their keypoints, so the box is padded on every side by 10% of its longer
    side.
    """
    polygon = [value for point in keypoints for value in (point.x, point.y)]
    ymin, xmin, ymax, xmax = bounds([polygon])
    margin = 0.1 * max(ymax - ymin, xmax - xmin)
    return max(ymin - margin, 0), max(xmin - margin, 0), ymax + margin, xmax + margin

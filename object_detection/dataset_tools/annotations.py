"""The one form that every annotation format is read into."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

from object_detection.core.errors import UserError

Box = tuple[float, float, float, float]  # ymin, xmin, ymax, xmax.
Polygon = Sequence[float]  # x, y, x, y and so on.
# Polygons in the box's unit, COCO's run lengths, or a PNG.
Outline = Sequence[Polygon] | dict[str, Any] | bytes


@dataclass(frozen=True)
class Shape:
    name: str
    box: Box
    outline: Outline | None = None
    is_crowd: bool = False
    difficult: bool = False


@dataclass
class Entry:
    """One image, as its annotations describe it."""

    image: str  # Its name or path, as written.
    source: str  # The annotation file.
    shapes: list[Shape] = field(default_factory=list)
    size: tuple[int, int] | None = None  # The height and width that the file declares.
    in_fractions: bool = False  # Or else in pixels.
    read_embedded: Callable[[], bytes] | None = None
    is_sidecar: bool = False  # The file is about this image alone, and may share its stem.
    path: str | None = None  # Where the image was found.
    splits: set[str] = field(default_factory=set)


@dataclass
class Annotations:
    entries: list[Entry]
    classes: Sequence[str] = ()  # Those that the file lists, in order.


def number(value: object, place: str) -> float:
    """Reads a number that may have a decimal comma."""
    try:
        result = float(str(value).strip().replace(",", "."))
    except ValueError:
        result = math.nan
    if not math.isfinite(result):
        found = "missing" if value in (None, "") else repr(str(value)[:40])
        raise UserError(f"{place} is {found}. It must be a number.")
    return result


def declared_size(height: object, width: object) -> tuple[int, int] | None:
    """Many tools write 0 or nothing here, which does no harm: the pixels decide."""
    try:
        size = round(number(height, "")), round(number(width, ""))
    except UserError:
        return None
    return size if min(size) > 0 else None


def class_name(value: object, place: str) -> str:
    name = str(value).strip() if isinstance(value, str | int | float) else ""
    if not name:
        raise UserError(f"{place} has no class name. Give it one, or remove it.")
    return name


def bounds(polygons: Sequence[Polygon]) -> Box:
    xs, ys = ([value for polygon in polygons for value in polygon[axis::2]] for axis in range(2))
    return min(ys), min(xs), max(ys), max(xs)

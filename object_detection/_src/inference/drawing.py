"""Draws boxes, captions, masks and keypoints on images."""

import colorsys
import io
import math
import os
from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw
from PIL.PngImagePlugin import PngInfo

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.outputs.signatures import PICTURE, SOFTWARE, is_foreign
from object_detection._src.inference import captions
from object_detection._src.structures.masks import CroppedMask

_GOLDEN_RATIO = 0.618034  # Hues that step by this fraction of the colour circle stay far apart.
_MASK_OPACITY = 0.43
_FORMATS_BY_SUFFIX = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
_MAX_COORDINATE = 1e6  # In pixels. Much larger coordinates overflow in Pillow.
_PANEL_SIDES = (384, 1024)  # The minimum and maximum of a panel's longer side, in pixels.
# With more objects than this, lines and captions shrink, so that they do not cover the picture.
_FULL_SIZE_MARKS = 25

Color = captions.Color


class Mark(NamedTuple):
    """One object to draw: its box and caption, and optionally its mask and keypoints."""

    box: Iterable[float]  # ymin, xmin, ymax, xmax, as fractions of the image.
    class_id: int
    caption: str
    mask: CroppedMask | NDArray[Any] | None = None  # An array is [H, W], positive on the object.
    keypoints: NDArray[Any] | None = None  # [K, 2]: y, x, as fractions. NaN is not drawn.
    edges: Iterable[tuple[int, int]] = ()  # Index pairs of the keypoints to join with lines.
    color: Color | None = None  # Overrides the colour of the class.


def in_view(keypoints: NDArray[Any] | None, scores: NDArray[Any] | None, count: int) -> Any:
    """Returns the keypoints to draw, with NaN in place of keypoints that score below 0.5.

    Args:
        keypoints: [N, K, 2], or None if the model has no keypoints.
        scores: [N, K], or None if the model has no keypoints.
        count: The number of detections, N.

    Returns:
        One value of `Mark.keypoints` for each detection: an array [K, 2], or None.
    """
    if keypoints is None or scores is None:
        return [None] * count
    return np.where(scores[..., np.newaxis] >= 0.5, keypoints, np.nan)


def side_by_side(
    image: NDArray[np.uint8], left: Iterable[Mark], right: Iterable[Mark]
) -> Image.Image:
    """Returns two copies of an RGB image [H, W, 3] side by side, with objects drawn on them.

    The objects in `left` are drawn on the left copy, and those in `right` on the right copy.
    """
    picture = as_panel(image)
    both = Image.new("RGB", (2 * picture.width, picture.height))
    for column, marks in enumerate((left, right)):
        both.paste(marked(picture, marks), (column * picture.width, 0))
    return both


def as_panel(image: NDArray[np.uint8]) -> Image.Image:
    """Resizes an RGB image [H, W, 3] for display, keeping its aspect ratio.

    Small images are enlarged so that captions are legible, and large images are shrunk.
    """
    picture = Image.fromarray(image)
    scale = float(np.clip(max(picture.size), *_PANEL_SIDES)) / max(picture.size)
    width, height = (max(round(side * scale), 1) for side in picture.size)
    return picture.resize((width, height))


def save(picture: Image.Image, path: str) -> None:
    """Saves a drawing as a JPEG or a PNG, according to the extension of `path`.

    Raises:
        UserError: For any other extension, or if `path` is a file that this package did not draw.
    """
    suffix = os.path.splitext(path)[1].lower()
    kind = _FORMATS_BY_SUFFIX.get(suffix)
    if not kind:
        raise UserError(f"Cannot save {path}: the file name must end in .jpg or .png.")
    if is_foreign(path, PICTURE):
        raise UserError(
            f"{path} already exists and was not drawn by object_detection, so it is not "
            "overwritten. Choose another file name."
        )
    files.make_folder(os.path.dirname(path) or ".")
    files.write(path, encoded(picture, kind, comment=SOFTWARE))


def encoded(picture: Image.Image, kind: str = "PNG", comment: str = "") -> bytes:
    """Encodes a picture as "PNG" or "JPEG". `comment` is stored in a JPEG's metadata."""
    file = io.BytesIO()
    png_info = PngInfo()
    png_info.add_text("Software", SOFTWARE)
    picture.save(file, kind, compress_level=1, quality=85, pnginfo=png_info, comment=comment)
    return file.getvalue()


def marked(picture: Image.Image, marks: Iterable[Mark]) -> Image.Image:
    """Returns a copy of the picture with each object's box, caption, mask and keypoints drawn."""
    picture = picture.copy()
    draw_marks(picture, list(marks))
    return picture


def draw_marks(picture: Image.Image, marks: Sequence[Mark]) -> None:
    """Draws each object's box, caption, mask and keypoints on the picture, in place.

    The first object is drawn on top of the others, and captions are drawn on top of everything.
    """
    scale = math.sqrt(_FULL_SIZE_MARKS / max(len(marks), _FULL_SIZE_MARKS))
    line_width = max(2, int(scale * max(picture.size) / 300))
    boxes = np.array([list(mark.box) for mark in marks]).reshape(-1, 4)
    rectangles = _rectangles(boxes * (picture.size[::-1] * 2))
    pen = ImageDraw.Draw(picture)
    wanted_captions = []
    for mark, rectangle in reversed(list(zip(marks, rectangles, strict=True))):
        color = mark.color or class_color(mark.class_id)
        if mark.mask is not None:
            tint(picture, mark.mask, color, _MASK_OPACITY)
        pen.rectangle(rectangle, outline=color, width=line_width)
        if mark.keypoints is not None:
            _draw_keypoints(picture, mark.keypoints, mark.edges, color, line_width)
        if mark.caption:
            wanted_captions.append(captions.Caption(mark.caption, color, rectangle))
    captions.draw_apart(picture, wanted_captions[::-1], scale)


def _rectangles(boxes: NDArray[Any]) -> list[captions.Rectangle]:
    """Converts boxes [N, 4] (ymin, xmin, ymax, xmax, in pixels) to rectangles that Pillow takes."""
    corners = np.nan_to_num(boxes).clip(-_MAX_COORDINATE, _MAX_COORDINATE).reshape(-1, 2, 2)
    rows = np.sort(corners[..., ::-1], axis=1).reshape(-1, 4).astype(int).tolist()
    return [captions.Rectangle(*row) for row in rows]


def _draw_keypoints(
    picture: Image.Image,
    keypoints: NDArray[Any],
    edges: Iterable[tuple[int, int]],
    color: Color,
    width: int,
) -> None:
    """Draws keypoints [K, 2] (y, x, as fractions) and the skeleton's lines, in place.

    Each keypoint has its own colour, so that left and right can be told apart.
    """
    points = keypoints * (picture.height, picture.width)
    draw_edges(picture, points, edges, color, width)
    draw_dots(picture, points, map(class_color, range(len(points))), 2 * width, outline="black")


def draw_edges(
    picture: Image.Image,
    points: NDArray[Any],
    edges: Iterable[tuple[int, int]],
    color: Color,
    width: int,
) -> None:
    """Draws a line between each pair of points in `edges`, in place.

    `points` is [K, 2]: y, x, in pixels. `edges` holds pairs of indices into `points`. A pair that
    includes a NaN point is skipped.
    """
    pen = ImageDraw.Draw(picture)
    positions = _drawable_positions(points)
    for start, end in edges:
        if start in positions and end in positions:
            pen.line([positions[start], positions[end]], color, width)


def draw_dots(
    picture: Image.Image,
    points: NDArray[Any],
    colors: Iterable[Color],
    radius: float,
    *,
    outline: Color | None = None,
) -> None:
    """Draws each point as a dot on the picture, in place.

    `points` is [K, 2]: y, x, in pixels. `colors` has one colour for each point. NaN points are
    skipped.
    """
    pen = ImageDraw.Draw(picture)
    colors = list(colors)
    for index, (x, y) in _drawable_positions(points).items():
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), colors[index], outline)


def _drawable_positions(points: NDArray[Any]) -> dict[int, tuple[float, float]]:
    """Returns a dict from each point's index to its (x, y), leaving out NaN points.

    `points` is [K, 2], in the order y, x.
    """
    clipped = points.clip(-_MAX_COORDINATE, _MAX_COORDINATE).tolist()
    return {index: (x, y) for index, (y, x) in enumerate(clipped) if not math.isnan(x + y)}


def class_color(class_id: int) -> Color:
    """Returns the RGB colour of a class. Consecutive ids get clearly different hues."""
    red, green, blue = colorsys.hsv_to_rgb(class_id * _GOLDEN_RATIO % 1, 0.6, 1.0)
    return int(255 * red), int(255 * green), int(255 * blue)


def tint(
    picture: Image.Image, mask: CroppedMask | NDArray[Any], color: Color, opacity: float
) -> None:
    """Blends a colour into the picture where the mask is set, in place.

    The mask is resized to the picture if their sizes differ.
    """
    if not isinstance(mask, CroppedMask):
        mask = CroppedMask.from_array(mask)
    mask = mask.resized((picture.height, picture.width))
    if mask.pixels.size:
        alpha = Image.fromarray(np.ascontiguousarray(mask.pixels) * np.uint8(255 * opacity))
        picture.paste(Image.new(picture.mode, alpha.size, color), (mask.left, mask.top), alpha)


def draw_box(
    picture: Image.Image, box: Iterable[float], color: Color, width: int, lines: Iterable[str]
) -> None:
    """Draws a box and its caption on the picture, in place.

    Args:
        picture: The image to draw on.
        box: ymin, xmin, ymax, xmax, in pixels.
        color: The colour of the outline and of the caption's background.
        width: The outline's width in pixels. With 0, only the caption is drawn.
        lines: The caption's lines, drawn above the box and moved to stay inside the picture.
    """
    (rectangle,) = _rectangles(np.array([list(box)]))
    if width > 0:
        ImageDraw.Draw(picture).rectangle(rectangle, outline=color, width=width)
    text = "\n".join(filter(None, lines))
    if text:
        captions.draw_above(picture, captions.Caption(text, color, rectangle))

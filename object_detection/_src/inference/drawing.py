"""Draws boxes, their captions, their masks and their keypoints."""

import colorsys
import functools
import importlib.util
import io
import math
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont
from PIL.PngImagePlugin import PngInfo

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.signatures import PICTURE, SOFTWARE, is_foreign
from object_detection._src.datasets.masks import CroppedMask

_GOLDEN_RATIO = 0.618034  # Steps of it round the colour circle never come close to each other.
_MASK_OPACITY = 0.43
_KINDS = {".jpg": "JPEG", ".jpeg": "JPEG", ".png": "PNG"}
_FAR = 1e6  # Pixels. Pillow's coordinates overflow somewhere past it.
_PANEL_SIDES = (384, 1024)  # Small pictures are enlarged to be legible, large ones shrunk.
_FULL_SIZE_MARKS = 25  # More are drawn finer, or their captions would cover the picture.

Color = str | tuple[int, int, int]


class Mark(NamedTuple):
    """One object to draw."""

    box: Iterable[float]  # ymin, xmin, ymax, xmax, as fractions of the image.
    class_id: int
    caption: str
    mask: CroppedMask | NDArray[Any] | None = None  # An array is [H, W], positive on the object.
    keypoints: NDArray[Any] | None = None  # [K, 2]: y, x, as fractions. NaN is not drawn.
    edges: Iterable[tuple[int, int]] = ()  # The keypoints to join.
    color: Color | None = None  # In place of the class's.


def in_view(keypoints: NDArray[Any] | None, scores: NDArray[Any] | None, count: int) -> Any:
    """Returns each of `count` detections' keypoints for its `Mark`, less the unlikely ones."""
    if keypoints is None or scores is None:
        return [None] * count
    return np.where(scores[..., np.newaxis] >= 0.5, keypoints, np.nan)


def side_by_side(
    image: NDArray[np.uint8], left: Iterable[Mark], right: Iterable[Mark]
) -> Image.Image:
    """Returns an RGB image [H, W, 3] twice, each time with one set of marks."""
    picture = as_panel(image)
    both = Image.new("RGB", (2 * picture.width, picture.height))
    for column, marks in enumerate((left, right)):
        both.paste(marked(picture, marks), (column * picture.width, 0))
    return both


def as_panel(image: NDArray[np.uint8]) -> Image.Image:
    picture = Image.fromarray(image)
    scale = float(np.clip(max(picture.size), *_PANEL_SIDES)) / max(picture.size)
    width, height = (max(round(side * scale), 1) for side in picture.size)
    return picture.resize((width, height))


def save(picture: Image.Image, path: str) -> None:
    if not (kind := _KINDS.get(os.path.splitext(path)[1].lower())):
        raise UserError(f"{path} must end in .jpg or .png.")
    if is_foreign(path, PICTURE):
        raise UserError(f"{path} is there already, and is no drawing of ours. Choose another name.")
    files.make_folder(os.path.dirname(path) or ".")
    files.write(path, encoded(picture, kind, comment=SOFTWARE))


def encoded(picture: Image.Image, kind: str = "PNG", comment: str = "") -> bytes:
    file = io.BytesIO()
    about = PngInfo()
    about.add_text("Software", SOFTWARE)
    picture.save(file, kind, compress_level=1, quality=85, pnginfo=about, comment=comment)
    return file.getvalue()


def marked(picture: Image.Image, marks: Iterable[Mark]) -> Image.Image:
    """Returns a copy of the picture with the marks on it, the first on top."""
    picture = picture.copy()
    marks = list(marks)
    scale = math.sqrt(_FULL_SIZE_MARKS / max(len(marks), _FULL_SIZE_MARKS))
    width = max(2, int(scale * max(picture.size) / 300))
    for mark in reversed(marks):
        color = mark.color or class_color(mark.class_id)
        if mark.mask is not None:
            tint(picture, mark.mask, color, _MASK_OPACITY)
        box = np.array(list(mark.box)) * (picture.size[::-1] * 2)
        draw_box(picture, box, color, width, [mark.caption], caption_scale=scale)
        if mark.keypoints is not None:
            _draw_keypoints(picture, mark.keypoints, mark.edges, color, width)
    return picture


def _draw_keypoints(
    picture: Image.Image,
    keypoints: NDArray[Any],
    edges: Iterable[tuple[int, int]],
    color: Color,
    width: int,
) -> None:
    """Each keypoint has a colour of its own, so that left and right can be told apart."""
    pen, xy = ImageDraw.Draw(picture), (keypoints[:, ::-1] * picture.size).clip(-_FAR, _FAR)
    shown = {index: tuple(point) for index, point in enumerate(xy) if np.isfinite(point).all()}
    for start, end in edges:
        if start in shown and end in shown:
            pen.line([shown[start], shown[end]], color, width)
    for index, (x, y) in shown.items():
        radius = 2 * width
        pen.ellipse((x - radius, y - radius, x + radius, y + radius), class_color(index), "black")


def class_color(class_id: int) -> Color:
    red, green, blue = colorsys.hsv_to_rgb(class_id * _GOLDEN_RATIO % 1, 0.6, 1.0)
    return int(255 * red), int(255 * green), int(255 * blue)


def tint(
    picture: Image.Image, mask: CroppedMask | NDArray[Any], color: Color, opacity: float
) -> None:
    """Blends a colour into the picture under a mask, which may be for another size of it."""
    if not isinstance(mask, CroppedMask):
        mask = CroppedMask.from_array(mask)
    mask = mask.resized((picture.height, picture.width))
    if mask.pixels.size:
        shares = Image.fromarray(np.ascontiguousarray(mask.pixels) * np.uint8(255 * opacity))
        picture.paste(Image.new(picture.mode, shares.size, color), (mask.left, mask.top), shares)


def draw_box(
    picture: Image.Image,
    box: Iterable[float],
    color: Color,
    width: int,
    captions: Iterable[str],
    *,
    caption_scale: float = 1.0,
) -> None:
    """`box` is ymin, xmin, ymax, xmax in pixels. Captions grow with the picture, and stay in it."""
    ymin, xmin, ymax, xmax = np.nan_to_num(list(box)).clip(-_FAR, _FAR).tolist()
    (top, bottom), (left, right) = sorted((ymin, ymax)), sorted((xmin, xmax))
    pen = ImageDraw.Draw(picture)
    font = _font(max(12, int(caption_scale * max(picture.size) / 45)))
    if width > 0:
        pen.rectangle((left, top, right, bottom), outline=color, width=width)
    if text := "\n".join(filter(None, captions)):
        _, _, across, down = pen.textbbox((0, 0), text, font)
        x, y = max(min(left, picture.width - across - 4), 0), max(top - down - 2, 0)
        pen.rectangle((x, y, x + across + 4, y + down + 2), fill=color)
        parts = ImageColor.getrgb(color) if isinstance(color, str) else color
        pen.text((x + 2, y), text, "black" if sum(parts[:3]) > 250 else "white", font)


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's font covers far more scripts than Pillow's. Finding it needs no import."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec and spec.origin
    folder = os.path.join(os.path.dirname(spec.origin), "mpl-data", "fonts", "ttf")
    return ImageFont.truetype(os.path.join(folder, "DejaVuSans.ttf"), size)

"""Draws boxes, their captions and their masks."""

import colorsys
import functools
import importlib.util
import io
import os
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageDraw, ImageFont

_GOLDEN_RATIO = 0.618034  # Steps of it round the colour circle never come close to each other.
_MASK_OPACITY = 110
_PANEL_SIDES = (384, 1024)  # Small pictures are enlarged to be legible, large ones shrunk.


class Mark(NamedTuple):
    box: Iterable[float]  # ymin, xmin, ymax, xmax, as fractions of the image.
    class_id: int
    caption: str
    mask: NDArray[Any] | None = None  # [H, W], nonzero on the object.


def side_by_side(image: NDArray[np.uint8], left: Iterable[Mark], right: Iterable[Mark]) -> bytes:
    """Returns a PNG of an RGB image [H, W, 3] twice, each time with one set of marks."""
    picture = Image.fromarray(image)
    scale = float(np.clip(max(picture.size), *_PANEL_SIDES)) / max(picture.size)
    width, height = (max(round(side * scale), 1) for side in picture.size)
    picture = picture.resize((width, height))
    both = Image.new("RGB", (2 * width, height))
    for column, marks in enumerate((left, right)):
        both.paste(_marked(picture, marks), (column * width, 0))
    encoded = io.BytesIO()
    both.save(encoded, "PNG", compress_level=1)
    return encoded.getvalue()


def _marked(picture: Image.Image, marks: Iterable[Mark]) -> Image.Image:
    picture = picture.copy()
    pen, (width, height) = ImageDraw.Draw(picture), picture.size
    font = _font(max(12, max(width, height) // 45))
    for box, class_id, caption, mask in reversed(list(marks)):  # The first ends up on top.
        top, left, bottom, right = np.array(list(box)) * (height, width, height, width)
        hue = class_id * _GOLDEN_RATIO % 1
        color = tuple(int(255 * part) for part in colorsys.hsv_to_rgb(hue, 0.6, 1.0))
        if mask is not None:
            tint = Image.fromarray(np.ascontiguousarray(mask > 0) * np.uint8(_MASK_OPACITY))
            picture.paste(color, mask=tint.resize(picture.size))
        pen.rectangle((left, top, right, bottom), outline=color, width=max(2, width // 300))
        if caption:
            _, _, across, down = pen.textbbox((0, 0), caption, font)
            x, y = max(min(left, width - across - 4), 0), max(top - down - 2, 0)
            pen.rectangle((x, y, x + across + 4, y + down + 2), fill=color)
            pen.text((x + 2, y), caption, "black", font)
    return picture


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Matplotlib's font covers far more scripts than Pillow's. Finding it needs no import."""
    spec = importlib.util.find_spec("matplotlib")
    assert spec and spec.origin
    folder = os.path.join(os.path.dirname(spec.origin), "mpl-data", "fonts", "ttf")
    return ImageFont.truetype(os.path.join(folder, "DejaVuSans.ttf"), size)

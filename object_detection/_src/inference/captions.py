"""Draws the text captions of boxes, and positions them to stay readable among many boxes."""

import functools
import importlib.util
import os
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor, ImageDraw, ImageFont

from object_detection._src.structures.boxes import ioa_of_first

Color = str | tuple[int, int, int]

_MIN_FONT_SIZE = 12  # In pixels.
_FONT_SIZES_PER_SIDE = 45  # The font size is the picture's longer side divided by this.
_MAX_COVERAGE = 0.15  # Once captions cover this share of a picture, no more of them are drawn.
_HARMLESS_COVERAGE = 0.2  # A caption may cover this share of a box, and the object stays visible.


class Rectangle(NamedTuple):
    """A box in whole pixels, in Pillow's order: left, top, right, bottom."""

    left: int
    top: int
    right: int
    bottom: int


class Caption(NamedTuple):
    """The text to write at a box, and the colour of the text's background."""

    text: str
    color: Color
    box: Rectangle


def draw_above(picture: Image.Image, caption: Caption) -> None:
    """Draws a caption above its box, in place, without checking what the caption covers."""
    tag = _tag(caption.text, caption.color, _font_size(picture, 1.0))
    picture.paste(tag, next(_places(tag, caption.box, picture))[:2])


def draw_apart(picture: Image.Image, captions: Sequence[Caption], scale: float) -> None:
    """Draws each caption next to its box, in place, so that no caption covers another.

    A caption is left out if it has no free position, or if the earlier captions already cover too
    much of the picture. So that every class colour has a label, the first caption of each colour is
    drawn before all others, and is exempt from the limit on coverage.

    Args:
        picture: The image to draw on.
        captions: The captions, most important first.
        scale: A multiplier for the font size, which is proportional to the picture's size.
    """
    font_size = _font_size(picture, scale)
    boxes = np.array([caption.box for caption in captions], float)
    taken = np.zeros((0, 4), int)
    area_left = _MAX_COVERAGE * picture.width * picture.height
    first_rows = {caption.color: row for row, caption in reversed(list(enumerate(captions)))}
    leading_rows = set(first_rows.values())
    for row in sorted(range(len(captions)), key=lambda row: row not in leading_rows):
        if area_left <= 0 and row not in leading_rows:
            return
        caption = captions[row]
        tag = _tag(caption.text, caption.color, font_size)
        place = _best_place(np.array(list(_places(tag, caption.box, picture))), taken, boxes)
        if place is not None:
            taken = np.vstack([taken, place])
            area_left -= tag.width * tag.height
            picture.paste(tag, (place.left, place.top))


def _best_place(places: NDArray[Any], taken: NDArray[Any], boxes: NDArray[Any]) -> Rectangle | None:
    """Returns a caption position that overlaps no earlier caption, or None if there is none.

    The first such position that covers at most 20% of every object's box is chosen. Failing that,
    the position that covers the smallest share is chosen. The arguments are each [N, 4]:
    left, top, right, bottom.

    Args:
        places: The candidate positions for the caption, preferred position first.
        taken: The positions of the captions drawn so far.
        boxes: The boxes of all objects.
    """
    free_places = places[~ioa_of_first(places, taken).any(axis=1)]
    if not len(free_places):
        return None
    coverage = ioa_of_first(boxes, free_places).max(axis=0)
    return Rectangle(*free_places[coverage.clip(_HARMLESS_COVERAGE).argmin()].tolist())


def _places(tag: Image.Image, box: Rectangle, picture: Image.Image) -> Iterator[Rectangle]:
    """Yields candidate positions for the rendered caption `tag` at the corners of its box.

    The preferred position comes first. Each is shifted to lie within the picture.
    """
    above = box.top - tag.height
    inside_bottom = box.bottom + 1 - tag.height
    for left in (box.left, box.right + 1 - tag.width):
        for top in (above, box.top, inside_bottom, box.bottom + 1):
            x = max(min(left, picture.width - tag.width), 0)
            y = max(min(top, picture.height - tag.height), 0)
            yield Rectangle(x, y, x + tag.width, y + tag.height)


def _font_size(picture: Image.Image, scale: float) -> int:
    return max(_MIN_FONT_SIZE, int(scale * max(picture.size) / _FONT_SIZES_PER_SIDE))


# Rendering text takes longer than all other drawing, and a video's captions recur.
@functools.lru_cache(maxsize=256)
def _tag(text: str, color: Color, font_size: int) -> Image.Image:
    """Renders a caption in black or white, on a background of `color`."""
    font = _font(font_size)
    _, _, width, height = ImageDraw.Draw(Image.new("L", (1, 1))).textbbox((0, 0), text, font)
    tag = Image.new("RGB", (int(width) + 5, int(height) + 3), color)
    rgb = ImageColor.getrgb(color) if isinstance(color, str) else color
    text_color = "black" if sum(rgb[:3]) > 250 else "white"
    ImageDraw.Draw(tag).text((2, 0), text, text_color, font)
    return tag


@functools.cache
def _font(size: int) -> ImageFont.FreeTypeFont:
    """Loads the DejaVu Sans font that ships with Matplotlib, without importing Matplotlib.

    This font covers far more writing systems than Pillow's default font.
    """
    spec = importlib.util.find_spec("matplotlib")
    assert spec and spec.origin
    folder = os.path.join(os.path.dirname(spec.origin), "mpl-data", "fonts", "ttf")
    return ImageFont.truetype(os.path.join(folder, "DejaVuSans.ttf"), size)

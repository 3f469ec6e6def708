"""Builds the data from which web/gallery.js shows images with their boxes, masks and keypoints.

The browser draws the annotations on top of the pixels, so that they stay sharp at any zoom. All
boxes are ymin, xmin, ymax, xmax, and all points are y, x, as fractions of the image.
"""

import base64
import io
from collections.abc import Iterable, Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageColor

from object_detection._src.inference.drawing import class_color
from object_detection._src.structures.masks import CroppedMask

_JPEG_QUALITY = 75
_DECIMALS = 5  # Of a coordinate. They are exact to a pixel in the largest images.


class Mark(TypedDict, total=False):
    """One object to draw on a picture: its box, caption, colour and optional mask or keypoints."""

    box: list[float]
    text: str
    color: str
    class_id: int
    dashed: bool
    faint: bool  # Whether the mark is only context for other marks.
    mask: dict[str, Any]  # See `mask_overlay`.
    points: list[dict[str, Any]]  # Each keypoint's `place`, `name` and `color`.
    lines: list[list[list[float]]]  # The two ends of each of the skeleton's lines.


class Picture(TypedDict, total=False):
    """An image for the gallery, with its size and the objects to draw on it."""

    src: str  # A preview of the image, as a data URL.
    width: int  # The image's size in pixels. The preview may be smaller.
    height: int
    marks: list[Mark]
    part: list[float]  # The box that the preview shows, if that is not the whole image.
    original: str  # The URL of the image's file, which the viewer shows in place of the preview.


class Card(TypedDict):
    """One gallery entry: a picture with its caption."""

    title: str
    note: str
    picture: Picture


def rounded(coordinates: Iterable[float]) -> list[float]:
    return [round(float(value), _DECIMALS) for value in coordinates]


def css_color(class_id: int) -> str:
    """Returns a class's colour, as in the package's drawings, in the form "#rrggbb"."""
    return "#{:02x}{:02x}{:02x}".format(*class_color(class_id))


def data_url(encoded: bytes, kind: str = "jpeg") -> str:
    return f"data:image/{kind};base64,{base64.b64encode(encoded).decode()}"


def preview(image: Image.Image, side: int, box: Sequence[float] = (0, 0, 1, 1)) -> Image.Image:
    """Returns the part of an image within `box`, shrunk to at most `side` pixels on each side."""
    top, left, bottom, right = np.multiply(box, [image.height, image.width] * 2).tolist()
    scale = side / max(bottom - top, right - left, side)
    size = (max(round((right - left) * scale), 1), max(round((bottom - top) * scale), 1))
    return image.resize(
        size, Image.Resampling.BILINEAR, box=(left, top, right, bottom), reducing_gap=2
    )


def jpeg_url(image: Image.Image) -> str:
    file = io.BytesIO()
    image.save(file, "JPEG", quality=_JPEG_QUALITY)
    return data_url(file.getvalue())


def mask_overlay(mask: CroppedMask, color: str) -> dict[str, Any]:
    """Returns a dict from which the browser draws a non-empty mask on top of its image.

    "src" is the cropped mask as the data URL of a single-colour PNG. "box" is the part of the image
    that the PNG covers.
    """
    image = Image.fromarray(np.ascontiguousarray(mask.pixels, np.uint8))
    image.putpalette(ImageColor.getrgb(color) * 2)
    file = io.BytesIO()
    image.save(file, "PNG", bits=1, transparency=0)
    box = np.divide(mask.box, mask.image_size * 2)
    return {"box": rounded(box), "src": data_url(file.getvalue(), "png")}


def keypoint_overlay(
    points: NDArray[Any], names: Sequence[str], edges: Iterable[tuple[str, str]]
) -> Mark:
    """Returns the dots and skeleton lines that the browser draws for one object's keypoints.

    `points` is [K, 2], and `names` has the K keypoints' names. `edges` are the pairs of names to
    join with a line. A keypoint that is NaN is left out, and so are its lines.
    """
    places = {
        name: rounded(point)
        for name, point in zip(names, points, strict=True)
        if not np.isnan(point).any()
    }
    return Mark(
        points=[
            {"place": places[name], "name": name, "color": css_color(index)}
            for index, name in enumerate(names)
            if name in places
        ],
        lines=[[places[start], places[end]] for start, end in edges if {start, end} <= set(places)],
    )

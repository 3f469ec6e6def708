"""Cuts training images into tiles, so that small objects keep their pixels."""

import io
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base.tiles import tile_windows
from object_detection._src.datasets.images import decode_image, decode_mask, encode_image
from object_detection._src.datasets.samples import CheckedEntry, CheckedSample
from object_detection._src.datasets.transform import Transform
from object_detection._src.datasets.writer import LabelledImage

# Along each axis, of the object or of the tile. With the tiles' overlap, every object has one.
_MIN_VISIBLE = 0.5
_OCCUPIED_PER_EMPTY, _LEAST_EMPTY = 2, 2


class Tile(NamedTuple):
    """One tile of an image, and the objects that are learnt in it."""

    window: NDArray[np.int64]  # Top, left, bottom and right, in pixels.
    rows: NDArray[np.int64]
    boxes: NDArray[Any]  # [N, 4], clipped, as fractions of the tile.


def training_tiles(boxes: NDArray[Any], size: tuple[int, int], tile: int) -> list[Tile]:
    """Returns every tile with an object, and an even sample of the others."""
    pixels, tiles = boxes * np.tile(size, 2), []
    needed = _MIN_VISIBLE * np.minimum(pixels[:, 2:] - pixels[:, :2], tile)
    for window in tile_windows(size, tile):
        corner, sides = np.tile(window[:2], 2), np.tile(window[2:] - window[:2], 2)
        inside = (pixels - corner).clip(0, sides)
        rows = np.flatnonzero((inside[:, 2:] - inside[:, :2] >= needed).all(axis=1))
        tiles.append(Tile(window, rows, inside[rows] / sides))
    occupied, empty = [t for t in tiles if len(t.rows)], [t for t in tiles if not len(t.rows)]
    count = min(max(len(occupied) // _OCCUPIED_PER_EMPTY, _LEAST_EMPTY), len(empty))
    return occupied + [empty[(2 * i + 1) * len(empty) // (2 * count)] for i in range(count)]


def as_tiles(samples: Sequence[CheckedSample], tile: int) -> list[CheckedSample]:
    """Returns the tiles' sizes and objects, for fitting a config to. They give no pixels."""
    views = []
    for sample in samples:
        shapes = sample.shapes
        for window, rows, boxes in training_tiles(sample.boxes, sample.picture.size, tile):
            size = tuple((window[2:] - window[:2]).tolist())
            part = CheckedEntry(sample.entry, size, [shapes[row] for row in rows], boxes)
            picture = replace(sample.picture, stored_size=size, orientation=1)
            views.append(CheckedSample(picture, [part], sample.folder))
    return views


def cut_up(image: LabelledImage, tile: int) -> Iterator[LabelledImage]:
    size, pixels = (image.height, image.width), decode_image(image.encoded)
    is_jpeg = Image.open(io.BytesIO(image.encoded)).format == "JPEG"
    for window, rows, boxes in training_tiles(image.instances.boxes, size, tile):
        top, left, bottom, right = window.tolist()
        own = image.instances.select(rows).transformed(_into(window, size))
        masks = own.encoded_masks and [
            encode_image(decode_mask(mask)[top:bottom, left:right], "PNG")
            for mask in own.encoded_masks
        ]
        yield LabelledImage(
            f"{image.filename}@{left},{top}",
            encode_image(pixels[top:bottom, left:right], "JPEG" if is_jpeg else "PNG"),
            height=bottom - top,
            width=right - left,
            instances=replace(own, boxes=boxes, areas=0 * own.areas, encoded_masks=masks),
            source_id=f"{image.source_id}@{left},{top}",
            labelled_classes=image.labelled_classes,
        )


def _into(window: NDArray[Any], size: tuple[int, int]) -> Transform:
    return Transform(points=lambda points: (points * size - window[:2]) / (window[2:] - window[:2]))

"""Cuts training images into tiles, so that small objects keep their pixels."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.base.tiles import most_in_a_tile, tile_windows
from object_detection._src.datasets.images import decode_image, encode_image
from object_detection._src.datasets.mask_png import from_png
from object_detection._src.datasets.masks import CroppedMasks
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


def training_tiles(
    boxes: NDArray[Any],
    size: tuple[int, int],
    tile: int,
    is_crowd: NDArray[np.bool_] | None = None,
) -> list[Tile]:
    """Returns every tile with an object, and an even sample of the others.

    A crowd is no object. It stays in every tile that it touches, so that none of it is background.
    """
    if is_crowd is None:
        is_crowd = np.zeros(len(boxes), bool)
    pixels = boxes * np.tile(size, 2)
    needed = _MIN_VISIBLE * np.minimum(pixels[:, 2:] - pixels[:, :2], tile)
    needed[is_crowd] = 1
    occupied: list[Tile] = []
    empty: list[Tile] = []
    for window in tile_windows(size, tile):
        corner = np.tile(window[:2], 2)
        sides = np.tile(window[2:] - window[:2], 2)
        inside = (pixels - corner).clip(0, sides)
        rows = np.flatnonzero((inside[:, 2:] - inside[:, :2] >= needed).all(axis=1))
        group = empty if is_crowd[rows].all() else occupied
        group.append(Tile(window, rows, inside[rows] / sides))
    count = min(max(len(occupied) // _OCCUPIED_PER_EMPTY, _LEAST_EMPTY), len(empty))
    return occupied + [empty[(2 * i + 1) * len(empty) // (2 * count)] for i in range(count)]


def as_tiles(samples: Sequence[CheckedSample], tile: int) -> list[CheckedSample]:
    """Returns the tiles' sizes and objects, for fitting a config to. They give no pixels."""
    views = []
    for sample in samples:
        shapes = sample.shapes
        is_crowd = np.array([shape.is_crowd for shape in shapes], bool)
        for window, rows, boxes in training_tiles(
            sample.boxes, sample.picture.size, tile, is_crowd
        ):
            size = tuple((window[2:] - window[:2]).tolist())
            part = CheckedEntry(sample.entry, size, [shapes[row] for row in rows], boxes)
            picture = replace(sample.picture, stored_size=size, orientation=1)
            views.append(CheckedSample(picture, [part], sample.folder))
    return views


def most_in_view(samples: Iterable[CheckedSample], tile: int) -> int:
    """Returns the most objects that a model sees at once: in a tile, or with 0 in an image."""
    most = 0
    for sample in samples:
        if len(sample.shapes) > most:
            most = max(most, most_in_a_tile(sample.boxes, sample.picture.size, tile))
    return most


def cut_up(image: LabelledImage, tile: int) -> Iterator[LabelledImage]:
    """Yields the image's `training_tiles`, each with its pixels and its objects."""
    size = image.height, image.width
    pixels = decode_image(image.encoded)
    is_jpeg = Image.open(io.BytesIO(image.encoded)).format == "JPEG"
    instances = image.instances
    if instances.encoded_masks is not None:
        masks = CroppedMasks(map(from_png, instances.encoded_masks), size)
        instances = replace(instances, masks=masks, encoded_masks=None)
    for window, rows, boxes in training_tiles(instances.boxes, size, tile, instances.is_crowd):
        top, left, bottom, right = window.tolist()
        own = instances.select(rows).transformed(_into(window, size))
        if isinstance(own.masks, CroppedMasks):
            masks = own.masks.sampled(np.arange(top, bottom), np.arange(left, right))
            own = replace(own, masks=masks)
        yield replace(
            image,
            filename=f"{image.filename}@{left},{top}",
            source_id=f"{image.source_id}@{left},{top}",
            encoded=encode_image(pixels[top:bottom, left:right], "JPEG" if is_jpeg else "PNG"),
            height=bottom - top,
            width=right - left,
            instances=replace(own, boxes=boxes, areas=0 * own.areas),
        )


def _into(window: NDArray[Any], size: tuple[int, int]) -> Transform:
    return Transform(points=lambda points: (points * size - window[:2]) / (window[2:] - window[:2]))

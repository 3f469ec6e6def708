"""Cuts training images into tiles, so that small objects are not lost to downscaling."""

import io
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from object_detection._src.data.images.codec import decode_image, encode_image
from object_detection._src.data.images.mask_png import from_png
from object_detection._src.data.ingest.samples import CheckedEntry, CheckedSample
from object_detection._src.data.records.writer import LabelledImage
from object_detection._src.structures.masks import CroppedMasks
from object_detection._src.structures.tiles import most_in_a_tile, tile_windows
from object_detection._src.structures.transform import Transform

# A tile keeps an object if, along each axis, the visible part is at least this fraction of the
# object or of the tile. Because tiles overlap, every object is kept in some tile.
_MIN_VISIBLE = 0.5
_OCCUPIED_PER_EMPTY = 2  # One empty tile is kept for this many tiles with objects.
_MIN_EMPTY = 2


class Tile(NamedTuple):
    """One tile of an image: its position, and the boxes that are sufficiently visible in it."""

    window: NDArray[np.int64]  # Top, left, bottom and right, in pixels.
    rows: NDArray[np.int64]  # [N]: the indices of the kept boxes among the image's boxes.
    boxes: NDArray[Any]  # [N, 4]: ymin, xmin, ymax, xmax, clipped, as fractions of the tile.


def training_tiles(
    boxes: NDArray[Any],
    size: tuple[int, int],
    tile: int,
    is_crowd: NDArray[np.bool_] | None = None,
) -> list[Tile]:
    """Chooses the tiles of an image to train on.

    These are all tiles that contain an object, and an evenly spaced selection of the empty tiles.

    Args:
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image.
        size: The image's height and width, in pixels.
        tile: The side of a tile, in pixels.
        is_crowd: [N]. A crowd does not count as an object. It is kept in every tile that it
            touches, so that no part of it is learnt as background.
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
        candidate = Tile(window, rows, inside[rows] / sides)
        if is_crowd[rows].all():
            empty.append(candidate)
        else:
            occupied.append(candidate)
    count = min(max(len(occupied) // _OCCUPIED_PER_EMPTY, _MIN_EMPTY), len(empty))
    evenly_spaced = [empty[(2 * i + 1) * len(empty) // (2 * count)] for i in range(count)]
    return occupied + evenly_spaced


def as_tiles(samples: Sequence[CheckedSample], tile: int) -> list[CheckedSample]:
    """Returns one `CheckedSample` per training tile, for computing data set statistics.

    The statistics are used to choose a training config. Each returned sample has its tile's size
    and objects, but cannot be used to read the tile's pixels.
    """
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
            views.append(replace(sample, picture=picture, parts=[part]))
    return views


def most_in_view(samples: Iterable[CheckedSample], tile: int) -> int:
    """Returns the largest number of boxes in any one tile, or in any one image if `tile` is 0."""
    most = 0
    for sample in samples:
        if len(sample.shapes) > most:
            most = max(most, most_in_a_tile(sample.boxes, sample.picture.size, tile))
    return most


def cut_into_tiles(image: LabelledImage, tile: int) -> Iterator[LabelledImage]:
    """Cuts an image into tiles, and yields those chosen for training, each with its labels."""
    size = image.height, image.width
    pixels = decode_image(image.encoded)
    is_jpeg = Image.open(io.BytesIO(image.encoded)).format == "JPEG"
    tile_format = "JPEG" if is_jpeg else "PNG"
    instances = image.instances
    if instances.encoded_masks is not None:
        masks = CroppedMasks(map(from_png, instances.encoded_masks), size)
        instances = replace(instances, masks=masks, encoded_masks=None)
    for window, rows, boxes in training_tiles(instances.boxes, size, tile, instances.is_crowd):
        top, left, bottom, right = window.tolist()
        tile_instances = instances.select(rows).transformed(_crop_transform(window, size))
        if isinstance(tile_instances.masks, CroppedMasks):
            masks = tile_instances.masks.sampled(np.arange(top, bottom), np.arange(left, right))
            tile_instances = replace(tile_instances, masks=masks)
        yield replace(
            image,
            filename=f"{image.filename}@{left},{top}",
            source_id=f"{image.source_id}@{left},{top}",
            encoded=encode_image(pixels[top:bottom, left:right], tile_format),
            height=bottom - top,
            width=right - left,
            instances=replace(tile_instances, boxes=boxes, areas=0 * tile_instances.areas),
        )


def _crop_transform(window: NDArray[Any], size: tuple[int, int]) -> Transform:
    """Returns a transform from normalized image coordinates to normalized crop coordinates.

    `window` is the crop's top, left, bottom and right, and `size` is the image's height and width.
    Both are in pixels.
    """
    return Transform(points=lambda points: (points * size - window[:2]) / (window[2:] - window[:2]))

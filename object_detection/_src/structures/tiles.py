"""Computes the grid of overlapping tiles that large images are cut into.

Training and prediction use the same grid.
"""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError

# The minimum overlap of adjacent tiles, as a fraction of a tile's side. An object up to that size
# lies entirely within at least one tile.
OVERLAP = 0.2
_MIN_TILE = 32
_MAX_TILE = math.isqrt(limits.IMAGE_PIXELS)


def checked_tile(tile: int) -> int:
    """Returns a tile size in pixels as an int, or raises `UserError` if it is invalid.

    A size of 0 is valid, and means that images are not tiled.
    """
    if not isinstance(tile, int | np.integer) or (tile and not _MIN_TILE <= tile <= _MAX_TILE):
        raise UserError(
            f"The tile size {tile!r} is not valid. It must be a whole number from {_MIN_TILE} to "
            f"{_MAX_TILE:,} pixels, such as 320, or 0 for whole images."
        )
    return int(tile)


def tile_windows(size: tuple[int, ...], tile: int) -> NDArray[np.int64]:
    """Returns the pixel coordinates of the overlapping tiles that cover an image, row by row.

    Args:
        size: The image's shape, starting with height and width.
        tile: A tile's side in pixels. If the image's height or width is smaller than this, the
            tiles get that height or width.

    Returns:
        [num_tiles, 4]: top, left, bottom and right, in pixels.
    """
    spans = []
    for length in size[:2]:
        side = min(tile, length)
        count = 1 + math.ceil((length - side) / (side * (1 - OVERLAP)))
        starts = np.linspace(0, length - side, count, dtype=int)
        spans.append([(start, start + side) for start in starts])
    return np.array([(y[0], x[0], y[1], x[1]) for y, x in itertools.product(*spans)])


def most_in_a_tile(boxes: NDArray[np.floating], size: tuple[int, int], tile: int) -> int:
    """Returns the largest number of boxes that overlap any single tile of an image.

    Args:
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image's size.
        size: The image's height and width in pixels.
        tile: A tile's side in pixels, or 0 to treat the whole image as one tile.
    """
    if not tile:
        return len(boxes)
    pixels = boxes * np.tile(size, 2)
    counts = []
    for window in tile_windows(size, tile):
        starts_before_end = pixels[:, :2] < window[2:]
        ends_after_start = pixels[:, 2:] > window[:2]
        overlaps_tile = (starts_before_end & ends_after_start).all(axis=1)
        counts.append(int(overlaps_tile.sum()))
    return max(counts)

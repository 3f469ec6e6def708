"""The grid of overlapping tiles that large images are cut into, in training and prediction."""

import itertools
import math

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError

OVERLAP = 0.2  # The least, as a share of a tile's side. An object up to that size is whole in one.
_LEAST_TILE, _LARGEST_TILE = 32, math.isqrt(limits.IMAGE_PIXELS)


def checked_tile(tile: int) -> int:
    if not isinstance(tile, int | np.integer) or (
        tile and not _LEAST_TILE <= tile <= _LARGEST_TILE
    ):
        raise UserError(
            f"tile is {tile!r}. It must be a side of {_LEAST_TILE} to {_LARGEST_TILE:,} pixels, "
            "such as 320, or 0 for whole images."
        )
    return int(tile)


def tile_windows(size: tuple[int, ...], tile: int) -> NDArray[np.int64]:
    """Returns [T, 4]: top, left, bottom and right in pixels, for an image's height and width."""
    spans = []
    for length in size[:2]:
        side = min(tile, length)
        count = 1 + math.ceil((length - side) / (side * (1 - OVERLAP)))
        spans.append(
            [(start, start + side) for start in np.linspace(0, length - side, count, dtype=int)]
        )
    return np.array([(y[0], x[0], y[1], x[1]) for y, x in itertools.product(*spans)])


def most_in_a_tile(boxes: NDArray[np.floating], size: tuple[int, int], tile: int) -> int:
    """Returns the most boxes that reach into any one tile. A `tile` of 0 is the whole image.

    Boxes are [N, 4]: ymin, xmin, ymax, xmax, as fractions of an image of this height and width.
    """
    if not tile:
        return len(boxes)
    pixels = boxes * np.tile(size, 2)
    return max(
        int(((pixels[:, :2] < window[2:]) & (pixels[:, 2:] > window[:2])).all(axis=1).sum())
        for window in tile_windows(size, tile)
    )

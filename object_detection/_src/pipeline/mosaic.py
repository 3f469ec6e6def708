"""Makes one training picture out of four, each at the scale that it would have alone."""

import itertools
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

_MIN_VISIBLE = 0.25


class Arrays(NamedTuple):
    """A `Sample`, before it becomes tensors."""

    image: NDArray[np.uint8]
    boxes: NDArray[np.float32]
    classes: NDArray[np.int32]
    weights: NDArray[np.float32]
    masks: NDArray[np.uint8]  # [N, H, W, 1], or [0, H, W, 1] if masks are not read.


def mosaic(parts: Sequence[Arrays], rng: np.random.Generator) -> Arrays:
    """The result has the first part's size. Each of its quarters shows a window of one part."""
    size = np.array(parts[0].image.shape[:2])
    middle = (size * rng.uniform(0.25, 0.75, 2)).astype(int)
    spans = [((0, middle[axis]), (middle[axis], size[axis])) for axis in range(2)]
    image = np.empty_like(parts[0].image)
    objects: list[tuple[NDArray[Any], ...]] = []
    for part, edges in zip(parts, itertools.product(*spans), strict=True):
        start, stop = np.transpose(edges)
        shift = rng.integers(0, size - (stop - start) + 1) - start
        rows, columns = (
            (np.arange(start[axis], stop[axis]) + shift[axis]) * length // size[axis]
            for axis, length in enumerate(part.image.shape[:2])
        )
        window = slice(start[0], stop[0]), slice(start[1], stop[1])
        image[window] = part.image.take(rows, 0).take(columns, 1)
        masks = np.zeros((len(part.masks), *size, 1), np.uint8)
        masks[(slice(None), *window)] = part.masks.take(rows, 1).take(columns, 2)
        moved = part.boxes - np.tile(shift / size, 2)
        boxes = moved.clip(np.tile(start / size, 2), np.tile(stop / size, 2))
        kept = _areas(boxes) > _MIN_VISIBLE * _areas(moved)
        columns_kept = boxes[kept].astype(np.float32), part.classes[kept], part.weights[kept]
        objects.append((*columns_kept, masks[kept] if len(masks) else masks))
    return Arrays(image, *map(np.concatenate, zip(*objects, strict=True)))


def _areas(boxes: NDArray[Any]) -> NDArray[Any]:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)

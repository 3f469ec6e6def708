"""Makes one training image out of four, each at the scale that it would have alone."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.datasets.instances import Instances
from object_detection._src.datasets.transform import Transform

_MIN_VISIBLE = 0.25  # Objects with no more than this share of their box in view are dropped.

ImageAndInstances = tuple[NDArray[np.uint8], Instances]


def mosaic(parts: Sequence[ImageAndInstances], rng: np.random.Generator) -> ImageAndInstances:
    """The result has the first part's size. Each of its quarters shows a window of one part."""
    canvas = np.empty_like(parts[0][0])
    size = np.array(canvas.shape[:2])
    middle = (size * rng.uniform(0.25, 0.75, 2)).astype(int)
    spans = [((0, middle[axis]), (middle[axis], size[axis])) for axis in range(2)]
    visible = []
    for (image, instances), edges in zip(parts, itertools.product(*spans), strict=True):
        start, stop = np.transpose(edges)
        shift = rng.integers(0, size - (stop - start) + 1) - start
        transform = _into_quarter(size, start=start, stop=stop, shift=shift)
        canvas[start[0] : stop[0], start[1] : stop[1]] = transform.apply_to_image(image)
        moved = instances.transformed(transform)
        boxes = moved.boxes.clip(np.tile(start / size, 2), np.tile(stop / size, 2))
        kept = _areas(boxes) > _MIN_VISIBLE * _areas(moved.boxes)
        visible.append(replace(moved, boxes=boxes).select(kept))
    return canvas, Instances.concatenate(visible)


def _into_quarter(
    size: NDArray[Any], *, start: NDArray[Any], stop: NDArray[Any], shift: NDArray[Any]
) -> Transform:
    """Stretches an image to `size`, moves it by `-shift` and shows it from `start` to `stop`.

    All are (y, x) in pixels. Of the image, only the quarter is returned, to save a copy.
    """

    def quarter(pixels: NDArray[Any]) -> NDArray[Any]:
        rows, columns = (
            (np.arange(start[axis], stop[axis]) + shift[axis]) * length // size[axis]
            for axis, length in enumerate(pixels.shape[-3:-1])
        )
        return pixels.take(rows, -3).take(columns, -2)

    def on_canvas(pixels: NDArray[Any]) -> NDArray[Any]:
        canvas = np.zeros((*pixels.shape[:-3], *size, pixels.shape[-1]), pixels.dtype)
        canvas[..., start[0] : stop[0], start[1] : stop[1], :] = quarter(pixels)
        return canvas

    return Transform(
        points=lambda points: points - shift / size,
        pixels=on_canvas,
        image=quarter,
        window=(*start / size, *stop / size),
    )


def _areas(boxes: NDArray[Any]) -> NDArray[Any]:
    return (boxes[:, 2:] - boxes[:, :2]).prod(axis=1)

"""Makes one training image out of four, each at the scale that it would have alone."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.datasets.instances import Instances
from object_detection._src.datasets.source import aligned_empty
from object_detection._src.datasets.transform import Transform

_MIN_VISIBLE = 0.25  # Objects with no more than this share of their box in view are dropped.

ImageAndInstances = tuple[NDArray[np.uint8], Instances]


def mosaic(parts: Sequence[ImageAndInstances], rng: np.random.Generator) -> ImageAndInstances:
    """The result has the first part's size. Each of its quarters shows a window of one part."""
    canvas = aligned_empty(parts[0][0].shape)
    size = np.array(canvas.shape[:2])
    middle = (size * rng.uniform(0.25, 0.75, 2)).astype(int)
    spans = [((0, middle[axis]), (middle[axis], size[axis])) for axis in range(2)]
    moved, windows = [], list[Sequence[float]]()
    for (image, instances), edges in zip(parts, itertools.product(*spans), strict=True):
        start, stop = np.transpose(edges)
        shift = rng.integers(0, size - (stop - start) + 1) - start
        transform = _into_quarter(size, start=start, stop=stop, shift=shift)
        canvas[start[0] : stop[0], start[1] : stop[1]] = transform.apply_to_image(image)
        moved.append(instances.transformed(transform))
        windows += [transform.window] * len(instances)
    joined, limits = Instances.concatenate(moved), np.reshape(windows, [-1, 2, 2])
    boxes = joined.boxes.reshape(-1, 2, 2).clip(limits[:, :1], limits[:, 1:]).reshape(-1, 4)
    kept = _areas(boxes) > _MIN_VISIBLE * _areas(joined.boxes)
    return canvas, replace(joined, boxes=boxes).select(kept)


def _into_quarter(
    size: NDArray[Any], *, start: NDArray[Any], stop: NDArray[Any], shift: NDArray[Any]
) -> Transform:
    """Stretches an image to `size`, moves it by `-shift` and shows it from `start` to `stop`.

    All are (y, x) in pixels. Of the image, only the quarter is returned, to save a copy.
    """

    def quarter(pixels: NDArray[Any]) -> NDArray[Any]:
        (top, left), (bottom, right) = start + shift, stop + shift
        *leading, height, width, channels = pixels.shape
        if height == size[0] and width == size[1]:
            return pixels[..., top:bottom, left:right, :]
        rows = pixels.take(np.arange(top, bottom) * height // size[0], -3)
        # NumPy gathers single bytes faster than pixels of three.
        columns = np.arange(left, right)[:, np.newaxis] * width // size[1] * channels
        flat = rows.reshape(*leading, bottom - top, width * channels)
        return flat.take(columns + np.arange(channels), -1)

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

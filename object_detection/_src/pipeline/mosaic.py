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
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.pipeline.array_sample import ArraySample

_MIN_VISIBLE = 0.25  # Objects with no more than this share of their box in view are dropped.


def mosaic(parts: Sequence[ArraySample], rng: np.random.Generator) -> ArraySample:
    """The result has the first part's size. Each of its quarters shows a window of one part."""
    canvas = aligned_empty(parts[0].image.shape)
    size = np.array(canvas.shape[:2])
    middle = (size * rng.uniform(0.25, 0.75, 2)).astype(int)
    spans = [((0, middle[axis]), (middle[axis], size[axis])) for axis in range(2)]
    moved, windows = [], list[Sequence[float]]()
    regions = []
    for (image, instances, ignored), edges in zip(parts, itertools.product(*spans), strict=True):
        start, stop = np.transpose(edges)
        shift = rng.integers(0, size - (stop - start) + 1) - start
        transform = _into_quarter(size, start=start, stop=stop, shift=shift)
        canvas[start[0] : stop[0], start[1] : stop[1]] = transform.apply_to_image(image)
        moved.append(instances.transformed(transform))
        windows += [transform.window] * len(instances)
        regions.append(_moved_regions(ignored, transform))
    joined, limits = Instances.concatenate(moved), np.reshape(windows, [-1, 2, 2])
    boxes = joined.boxes.reshape(-1, 2, 2).clip(limits[:, :1], limits[:, 1:]).reshape(-1, 4)
    kept = _areas(boxes) > _MIN_VISIBLE * _areas(joined.boxes)
    ignored = IgnoredRegions(*map(np.concatenate, zip(*regions, strict=True)))
    return ArraySample(canvas, replace(joined, boxes=boxes).select(kept), ignored)


def _moved_regions(regions: IgnoredRegions, transform: Transform) -> IgnoredRegions:
    """Returns the parts of the regions that are in view in their quarter, however small."""
    assert transform.points is not None
    corners = transform.points(regions.boxes.reshape(-1, 2, 2))
    boxes = corners.clip(transform.window[:2], transform.window[2:]).reshape(-1, 4)
    is_in_view = _areas(boxes) > 0
    return IgnoredRegions(boxes[is_in_view], regions.classes[is_in_view])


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

"""Mosaic augmentation, which combines crops of four images into one without shrinking objects."""

import itertools
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.data.records.source import aligned_empty
from object_detection._src.loader.array_sample import ArraySample
from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.structures.boxes import area
from object_detection._src.structures.instances import Instances
from object_detection._src.structures.transform import Transform

_MIN_VISIBLE = 0.25  # Objects with no more than this share of their box in view are dropped.


def mosaic(parts: Sequence[ArraySample], rng: np.random.Generator) -> ArraySample:
    """Combines four samples into a mosaic that has the size of the first sample's image.

    A random point splits the canvas into four quarters. Each quarter shows a random crop of one
    sample, after that sample is stretched to the size of the canvas. Boxes are clipped to their
    quarter, and objects that are mostly out of view are dropped.
    """
    canvas = aligned_empty(parts[0].image.shape)
    size = np.array(canvas.shape[:2])
    middle = (size * rng.uniform(0.25, 0.75, 2)).astype(int)
    spans = [((0, middle[axis]), (middle[axis], size[axis])) for axis in range(2)]
    moved = []
    windows: list[Sequence[float]] = []  # For each object, the quarter that it belongs to.
    regions = []
    for (image, instances, ignored), edges in zip(parts, itertools.product(*spans), strict=True):
        start, stop = np.transpose(edges)
        shift = rng.integers(0, size - (stop - start) + 1) - start
        transform = _into_quarter(size, start=start, stop=stop, shift=shift)
        canvas[start[0] : stop[0], start[1] : stop[1]] = transform.apply_to_image(image)
        moved.append(instances.transformed(transform))
        windows += [transform.window] * len(instances)
        regions.append(_moved_regions(ignored, transform))
    joined = Instances.concatenate(moved)
    limits = np.reshape(windows, [-1, 2, 2])
    boxes = joined.boxes.reshape(-1, 2, 2).clip(limits[:, :1], limits[:, 1:]).reshape(-1, 4)
    kept = area(boxes) > _MIN_VISIBLE * area(joined.boxes)
    ignored = IgnoredRegions(*map(np.concatenate, zip(*regions, strict=True)))
    return ArraySample(canvas, replace(joined, boxes=boxes).select(kept), ignored)


def _moved_regions(regions: IgnoredRegions, transform: Transform) -> IgnoredRegions:
    """Moves an image's ignored regions, such as crowds, into its quarter of the mosaic.

    The regions are clipped to the quarter. Unlike an object, a region is kept however little of it
    remains visible.
    """
    assert transform.points is not None
    corners = transform.points(regions.boxes.reshape(-1, 2, 2))
    boxes = corners.clip(transform.window[:2], transform.window[2:]).reshape(-1, 4)
    is_in_view = area(boxes) > 0
    return IgnoredRegions(boxes[is_in_view], regions.classes[is_in_view])


def _into_quarter(
    size: NDArray[Any], *, start: NDArray[Any], stop: NDArray[Any], shift: NDArray[Any]
) -> Transform:
    """Returns the transform that places a crop of an image in one quarter of a mosaic.

    The image is stretched to the mosaic's `size` and translated by `-shift`. The quarter spans from
    `start` to `stop`. All four arguments are (y, x) in pixels. Transformed masks have the size of
    the whole mosaic. The transformed image has only the size of the quarter, which saves a copy.
    """

    def quarter(pixels: NDArray[Any]) -> NDArray[Any]:
        """Returns the crop of `pixels` [..., H, W, C] that fills this quarter of the mosaic.

        The pixels are first stretched to the mosaic's size, by nearest neighbour.
        """
        top, left = start + shift
        bottom, right = stop + shift
        *leading, height, width, channels = pixels.shape
        if height == size[0] and width == size[1]:
            return pixels[..., top:bottom, left:right, :]
        rows = pixels.take(np.arange(top, bottom) * height // size[0], -3)
        # NumPy gathers single bytes faster than pixels of three bytes.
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

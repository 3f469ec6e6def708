"""Chooses a model's input height and width from the training images and their objects."""

import collections
import math
from collections.abc import Mapping, Sequence

import numpy as np

from object_detection._src.data.ingest.samples import CheckedSample

_STRIDE = 32  # The input's height and width are multiples of this many pixels.


def side_for_objects(images: Sequence[CheckedSample], pixels: Mapping[float, int]) -> float:
    """Returns the side of the smallest square input at which objects reach given pixel sizes.

    An object's size is the square root of its box's area, after the image is resized to the input.
    A class's size is the median size of its objects. `pixels` sets the minimum sizes.

    Args:
        images: The training images.
        pixels: Maps a quantile of the class sizes to its minimum size in pixels. `{0.5: 48}` asks
            that the median class be at least 48 pixels in size.
    """
    sizes_by_class = collections.defaultdict(list)
    for image in images:
        object_sizes = np.sqrt((image.boxes[:, 2:] - image.boxes[:, :2]).prod(axis=1))
        for shape, size in zip(image.shapes, object_sizes, strict=True):
            sizes_by_class[shape.name].append(size)
    # The quantiles are over classes, not objects, because rare classes count equally in mAP.
    class_sizes = [np.median(sizes) for sizes in sizes_by_class.values()]
    sides = [
        wanted_pixels / np.quantile(class_sizes, quantile, method="lower")
        for quantile, wanted_pixels in pixels.items()
    ]
    return float(max(sides))


def input_size(
    images: Sequence[CheckedSample], wanted: float, *, least: float, most: float
) -> tuple[int, int]:
    """Returns an input height and width with the images' median aspect ratio, in multiples of 32.

    The area is chosen as that of a square. `wanted`, `least` and `most` all refer to the side of
    that square, in pixels.

    Args:
        images: The training images.
        wanted: The preferred side. If the median image is smaller, its size is used instead, to
            avoid upscaling.
        least: The smallest side, which applies even if the images are smaller.
        most: The largest side.
    """
    sizes = np.array([image.picture.size for image in images])
    native_side = np.median(np.sqrt(sizes.prod(axis=1)))
    side = max(min(wanted, most, native_side), least)
    aspect_ratio = np.clip(np.median(sizes[:, 1] / sizes[:, 0]), 1 / 4, 4)
    stretch = math.sqrt(aspect_ratio)
    height = _STRIDE * round(side * (1 / stretch) / _STRIDE)
    width = _STRIDE * round(side * stretch / _STRIDE)
    return height, width

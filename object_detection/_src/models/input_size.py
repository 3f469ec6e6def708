"""Chooses a preset's input size from the training images."""

import collections
import math
from collections.abc import Mapping, Sequence

import numpy as np

from object_detection._src.datasets.samples import CheckedSample

_STRIDE = 32  # The input's height and width are multiples of this many pixels.


def side_for_objects(images: Sequence[CheckedSample], pixels: Mapping[float, int]) -> float:
    """Returns the side of the smallest square input in which objects are large enough, in pixels.

    An object's size is the square root of its box's area. A class's size is its objects' median.

    Args:
        images: The training images.
        pixels: The wanted size in pixels, by quantile of the class sizes. `{0.5: 48}` asks that the
            median class be at least 48 pixels in size.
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

    The input has about the area of a square, whose side the other arguments give in pixels.

    Args:
        images: The training images.
        wanted: The preferred side. It is lowered to the images' median side, to avoid upscaling.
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

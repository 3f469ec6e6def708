"""Chooses a model's input height and width from the training images and their objects."""

import collections
import math
from collections.abc import Mapping, Sequence

import numpy as np

from object_detection._src.data.ingest.samples import CheckedSample

_STRIDE = 32  # The input's height and width are multiples of this many pixels.


def side_for_objects(images: Sequence[CheckedSample], pixels: Mapping[float, int]) -> float:
    """Returns how large a square model input must be for the objects to span enough pixels.

    An object's size is the square root of its box's area, after the image is resized to the input.
    A class's size is the median size of its objects. The result is the smallest side of the input,
    in pixels, at which the classes' sizes meet every minimum in `pixels`.

    Args:
        images: The training images.
        pixels: The minimum sizes in pixels, keyed by a quantile of the classes' sizes. For example,
            `{0.5: 48}` requires the median of the classes' sizes to be at least 48 pixels.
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
    """Chooses a model's input height and width, both multiples of 32, for the training images.

    First the side of a square is chosen, in pixels, from `wanted`, `least` and `most`. The input
    then gets about the same area as that square, but with the images' median aspect ratio.

    Args:
        images: The training images.
        wanted: The square's preferred side. To avoid upscaling, it is reduced if the square would
            have more pixels than the median image.
        least: The square's smallest allowed side, which applies even if the images are smaller.
        most: The square's largest allowed side.
    """
    sizes = np.array([image.picture.size for image in images])
    native_side = np.median(np.sqrt(sizes.prod(axis=1)))
    side = max(min(wanted, most, native_side), least)
    aspect_ratio = np.clip(np.median(sizes[:, 1] / sizes[:, 0]), 1 / 4, 4)
    stretch = math.sqrt(aspect_ratio)
    height = _STRIDE * round(side * (1 / stretch) / _STRIDE)
    width = _STRIDE * round(side * stretch / _STRIDE)
    return height, width

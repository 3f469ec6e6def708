"""Chooses a preset's input size from the training images."""

import collections
import math
from collections.abc import Mapping, Sequence

import numpy as np

from object_detection._src.datasets.samples import CheckedSample

_STRIDE = 32


def side_for_objects(images: Sequence[CheckedSample], pixels: Mapping[float, int]) -> float:
    """Returns the side of the smallest square input at which the classes' objects show.

    `pixels` maps a quantile of the classes, from the smallest, to how wide its objects should be.
    """
    sides = collections.defaultdict(list)
    for image in images:
        own = np.sqrt((image.boxes[:, 2:] - image.boxes[:, :2]).prod(axis=1))
        for shape, side in zip(image.shapes, own, strict=True):
            sides[shape.name].append(side)
    # Classes count alike in mAP, however rare they are.
    typical = [np.median(values) for values in sides.values()]
    return float(max(n / np.quantile(typical, q, method="lower") for q, n in pixels.items()))


def input_size(
    images: Sequence[CheckedSample], wanted: float, *, least: float, most: float
) -> tuple[int, int]:
    """Returns a height and width in the images' usual shape, with the area of a square.

    Its side is `wanted`, within the limits. Only `least` makes it larger than the images are.
    """
    sizes = np.array([image.picture.size for image in images])
    native = np.median(np.sqrt(sizes.prod(axis=1)))
    side = max(min(wanted, most, native), least)
    stretch = math.sqrt(np.clip(np.median(sizes[:, 1] / sizes[:, 0]), 1 / 4, 4))
    height, width = (_STRIDE * round(side * factor / _STRIDE) for factor in (1 / stretch, stretch))
    return height, width

"""Computes areas and pairwise overlaps of binary masks [N, H, W] and [M, H, W] in NumPy."""

import numpy as np

from object_detection.utils.np_box_ops import Array

_MIN_AREA = 1e-7  # Avoids division by zero for empty masks.


def area(masks: Array) -> Array:
    """Returns the area of each mask in pixels, as [N]."""
    return masks.sum(axis=(1, 2), dtype=np.float32)


def intersection(masks1: Array, masks2: Array) -> Array:
    """Returns the number of pixels that each pair of masks has in common, as [N, M]."""
    return np.tensordot(masks1.astype(np.float32), masks2.astype(np.float32), ([1, 2], [1, 2]))


def iou(masks1: Array, masks2: Array) -> Array:
    """Returns the intersection over union (IoU) of each pair of masks, as [N, M]."""
    shared = intersection(masks1, masks2)
    return shared / np.maximum(area(masks1)[:, np.newaxis] + area(masks2) - shared, _MIN_AREA)


def ioa(masks1: Array, masks2: Array) -> Array:
    """Returns [N, M]: each pair's intersection area divided by the area of the `masks2` mask."""
    return intersection(masks1, masks2) / np.maximum(area(masks2), _MIN_AREA)

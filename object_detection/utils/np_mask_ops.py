"""Overlaps of masks [N, H, W] and [M, H, W] of 0 and 1, in NumPy."""

import numpy as np

from object_detection.utils.np_box_ops import Array

_LEAST_AREA = 1e-7


def area(masks: Array) -> Array:
    """Returns [N], in pixels."""
    return masks.sum(axis=(1, 2), dtype=np.float32)


def intersection(masks1: Array, masks2: Array) -> Array:
    """Returns [N, M]: the pixels that each pair shares."""
    return np.tensordot(masks1.astype(np.float32), masks2.astype(np.float32), ([1, 2], [1, 2]))


def iou(masks1: Array, masks2: Array) -> Array:
    """Returns [N, M]: the shared pixels over those of the union."""
    shared = intersection(masks1, masks2)
    return shared / np.maximum(area(masks1)[:, np.newaxis] + area(masks2) - shared, _LEAST_AREA)


def ioa(masks1: Array, masks2: Array) -> Array:
    """Returns [N, M]: the shared pixels over those of the second mask."""
    return intersection(masks1, masks2) / np.maximum(area(masks2), _LEAST_AREA)

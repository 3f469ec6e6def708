"""Finds the outliers within each class from colour, edge and shape features, without a model.

An object is unusual if it is far from its nearest neighbours in its own class, and near to objects
of other classes. Distances are Mahalanobis distances under the pooled within-class covariance, as
in linear discriminant analysis, which discounts whatever varies within a class.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

PATCH_SIDE = 24
_CELLS = 3  # Along each side of a patch, for the histograms of gradients.
_ORIENTATIONS = 8
_COLOR_LEVELS = 4  # Of each channel.
_NEIGHBOURS = 5
# Objects are compared with a sample of about this size, so that the time grows only linearly.
_REFERENCES = 4096
_MIN_REFERENCES_PER_CLASS = 8
_SHRINKAGE = 0.3  # Of the covariance towards a multiple of the identity.
_ROWS_AT_ONCE = 512

_FROM_CENTRE = np.linspace(-1, 1, PATCH_SIDE) ** 2
_CENTRE_WEIGHTS = np.exp(-2 * np.add.outer(_FROM_CENTRE, _FROM_CENTRE)).ravel()
_CELL_ALONG_SIDE = np.arange(PATCH_SIDE) * _CELLS // PATCH_SIDE
_CELL_OF_PIXEL = np.add.outer(_CELL_ALONG_SIDE * _CELLS, _CELL_ALONG_SIDE)


def describe(patches: NDArray[np.uint8], sizes: NDArray[Any]) -> NDArray[np.float16]:
    """Returns a vector of colour, edge and shape features for each object, as [N, D].

    Args:
        patches: [N, PATCH_SIDE, PATCH_SIDE, 3]: the RGB pixels of each box, resized.
        sizes: [N, 2]: each box's height and width, relative to the longer side of its image.
    """
    levels = patches // (256 // _COLOR_LEVELS)
    color_bins = levels @ _COLOR_LEVELS ** np.arange(3)
    colors = _histograms(color_bins, np.tile(_CENTRE_WEIGHTS, len(patches)), _COLOR_LEVELS**3)
    down, across = np.gradient(patches.mean(axis=3, dtype=np.float32), axis=(1, 2))
    directions = np.round(np.arctan2(down, across) / np.pi * _ORIENTATIONS).astype(int)
    edge_bins = _CELL_OF_PIXEL * _ORIENTATIONS + directions % _ORIENTATIONS
    edges = _histograms(edge_bins, np.hypot(down, across), _CELLS**2 * _ORIENTATIONS)
    return np.hstack([colors, edges, np.log(sizes) / 4]).astype(np.float16)


def _histograms(bins: NDArray[Any], weights: NDArray[Any], num_bins: int) -> NDArray[Any]:
    """Computes a weighted histogram for each of N image patches, and returns [N, num_bins].

    `bins` [N, H, W] is each pixel's bin, and `weights` is each pixel's weight. Each histogram is
    normalized to sum to 1, and its square root is then taken.
    """
    count = len(bins)
    offsets = np.arange(count).reshape(-1, 1, 1) * num_bins
    sums = np.bincount((bins + offsets).ravel(), weights.ravel(), count * num_bins)
    rows = sums.reshape(count, num_bins)
    return np.sqrt(rows / np.maximum(rows.sum(axis=1, keepdims=True), 1e-6))


def outlier_scores(descriptors: NDArray[np.float16], classes: NDArray[Any]) -> NDArray[np.float32]:
    """Returns an outlier score [N] for each object: higher if it looks less like its class.

    The numbers are comparable only within a class.
    """
    references = _reference_rows(classes)
    reference_classes = classes[references]
    whitening = _whitening(descriptors[references].astype(np.float32), reference_classes)
    known = descriptors[references].astype(np.float32) @ whitening
    known_squares = (known**2).sum(axis=1)
    result = np.zeros(len(classes), np.float32)
    for class_id in np.unique(classes):
        members = np.flatnonzero(classes == class_id)
        is_own = reference_classes == class_id
        for start in range(0, len(members), _ROWS_AT_ONCE):
            rows = members[start : start + _ROWS_AT_ONCE]
            points = descriptors[rows].astype(np.float32) @ whitening
            squares = (points**2).sum(axis=1, keepdims=True) + known_squares - 2 * points @ known.T
            # The nearest reference of an object's own class may be the object itself.
            own = _log_distance(squares[:, is_own], skipped=1)
            result[rows] = 1.25 * own - _log_distance(squares[:, ~is_own], skipped=0)
    return result


def _reference_rows(classes: NDArray[Any]) -> NDArray[np.intp]:
    """Samples the objects that every object is compared with, and returns their indices.

    `classes` [N] is each object's class. The sample is evenly spaced within each class, and every
    class has the same maximum number of objects.
    """
    class_ids = np.unique(classes)
    most = max(_REFERENCES // len(class_ids), _MIN_REFERENCES_PER_CLASS)
    chosen = []
    for class_id in class_ids:
        members = np.flatnonzero(classes == class_id)
        count = min(len(members), most)
        chosen.append(members[np.arange(count) * len(members) // count])
    return np.concatenate(chosen)


def _whitening(points: NDArray[np.float32], classes: NDArray[Any]) -> NDArray[np.float32]:
    """Returns the matrix [D, D] that whitens `points` [N, D] by their within-class covariance.

    The covariance is pooled over `classes` [N], and is regularized by shrinkage.
    """
    centred = points.copy()
    for class_id in np.unique(classes):
        centred[classes == class_id] -= points[classes == class_id].mean(axis=0)
    variances, axes = np.linalg.eigh(centred.T @ centred / len(points))
    shrunk = variances.clip(0) + _SHRINKAGE * variances.mean() + 1e-6
    return (axes / np.sqrt(shrunk)).astype(np.float32)


def _log_distance(squares: NDArray[np.float32], *, skipped: int) -> NDArray[np.float32]:
    """Returns the log of each row's mean squared distance to its nearest neighbours.

    `squares` holds squared distances. The `skipped` nearest neighbours of each row are left out.
    """
    count = min(skipped + _NEIGHBOURS, squares.shape[1])
    if count <= skipped:
        return np.zeros(len(squares), np.float32)
    nearest = np.sort(np.partition(squares, count - 1, axis=1)[:, :count], axis=1)
    return np.log(nearest[:, skipped:].mean(axis=1).clip(1e-3))

"""Splits dense images into small ones with the same AP.

COCOeval compares each of an image's detections with each of its objects, so its time and memory
grow with their product. A detection can match only an object that it overlaps, so groups that do
not overlap each other can be scored as images of their own.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.groups import connected_groups
from object_detection._src.datasets.instances import Instances
from object_detection._src.evaluation.evaluator import ImageResult

# Returns the objects' bounds [N, 4], as ymin, xmin, ymax, xmax, and their areas [N], in pixels.
Extents = Callable[[Instances], tuple[NDArray[Any], NDArray[Any]]]

_PART_SIZE = 200  # Objects and detections. A part is closed once it has this many.
_LEAST_SHARE = 0.49  # COCO's lowest IoU threshold, less a margin for rounding.


def split_up(images: Sequence[ImageResult], extents: Extents) -> list[ImageResult]:
    """Returns parts of the images, such that no detection can match an object of another part."""
    return [part for image in _without_ties(images) for part in _parts(image, extents)]


def _without_ties(images: Sequence[ImageResult]) -> Iterator[ImageResult]:
    """Replaces scores by ranks. COCOeval settles ties by position, which splitting changes."""
    scores = np.concatenate([image.detections.scores for image in images])
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    stops = np.cumsum([len(image.detections) for image in images])
    for (truth, found), own in zip(images, np.split(ranks, stops[:-1]), strict=True):
        yield ImageResult(truth, replace(found, scores=1 - own / len(scores)))


def _parts(image: ImageResult, extents: Extents) -> Iterator[ImageResult]:
    truth, found = image
    count = len(truth) + len(found)
    if count <= _PART_SIZE or not len(found):
        yield image
        return
    # The objects are numbered first, and then the detections.
    links = ((row, len(truth) + column) for row, column in _possible_matches(image, extents))
    parts: list[list[int]] = [[]]
    for group in connected_groups(count, links):
        if len(parts[-1]) >= _PART_SIZE:
            parts.append([])
        parts[-1] += group
    for part in map(np.sort, parts):
        is_object = part < len(truth)
        yield ImageResult(
            truth.select(part[is_object]), found.select(part[~is_object] - len(truth))
        )


def _possible_matches(image: ImageResult, extents: Extents) -> Iterator[tuple[int, int]]:
    """Yields the rows of an object and a detection, for every pair that may match and some more.

    A match shares half of the detection's area, and half of the object's unless that is a crowd.
    Two shapes share no more than their bounds do.
    """
    truth, found = image
    true_bounds, true_areas = extents(truth)
    bounds, areas = extents(found)
    by_top = np.argsort(bounds[:, 0])
    tallest = (bounds[:, 2] - bounds[:, 0]).max()
    starts = np.searchsorted(bounds[by_top, 0], true_bounds[:, 0] - tallest)
    stops = np.searchsorted(bounds[by_top, 0], true_bounds[:, 2])
    for row, box in enumerate(true_bounds):
        near = by_top[starts[row] : stops[row]]
        sides = np.minimum(bounds[near, 2:], box[2:]) - np.maximum(bounds[near, :2], box[:2])
        shared = sides.clip(0).prod(axis=1)
        larger = np.maximum(areas[near], 0 if truth.is_crowd[row] else true_areas[row])
        may_match = (shared > _LEAST_SHARE * larger) & (found.classes[near] == truth.classes[row])
        for column in near[may_match].tolist():
            yield row, column

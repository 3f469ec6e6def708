"""Speeds up COCOeval by splitting each crowded image into several, without changing the AP.

COCOeval's time and memory per image grow with detections times ground-truth objects. A detection
can match only an object that it overlaps, so each cluster of overlapping boxes can be scored as a
separate image.
"""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.groups import connected_groups
from object_detection._src.evaluation.evaluator import ImageResult
from object_detection._src.structures.boxes import elementwise_intersection
from object_detection._src.structures.instances import Instances

# Returns the objects' bounds [N, 4], as ymin, xmin, ymax, xmax, and their areas [N], in pixels.
Extents = Callable[[Instances], tuple[NDArray[Any], NDArray[Any]]]

_PART_SIZE = 200  # Objects and detections. A group is full once it has this many.
_MIN_OVERLAP = 0.49  # COCO's lowest IoU threshold, less a margin for rounding.


def split_dense_images(images: Sequence[ImageResult], extents: Extents) -> list[ImageResult]:
    """Splits each image's objects and detections into groups that can be scored separately.

    No detection can match an object in another group. Each group is returned as its own image.

    Args:
        images: Each image's ground truth and detections. In the result, the detections have new,
            unique scores that rank them in the same order.
        extents: Returns the bounding boxes and the areas of the boxes or masks to be matched.
    """
    return [part for image in _with_rank_scores(images) for part in _split_image(image, extents)]


def _with_rank_scores(images: Sequence[ImageResult]) -> Iterator[ImageResult]:
    """Yields the images with each score replaced by a unique value that has the same rank.

    Ties are removed because COCOeval breaks them by the detections' order, and splitting an image
    changes that order.
    """
    scores = np.concatenate([image.detections.scores for image in images])
    ranks = np.argsort(np.argsort(-scores, kind="stable"))
    stops = np.cumsum([len(image.detections) for image in images])
    for (truth, found), image_ranks in zip(images, np.split(ranks, stops[:-1]), strict=True):
        yield ImageResult(truth, replace(found, scores=1 - image_ranks / len(scores)))


def _split_image(image: ImageResult, extents: Extents) -> Iterator[ImageResult]:
    """Splits an image's objects and detections into groups, and yields each group as an image.

    A group has about `_PART_SIZE` members, counting both objects and detections. An object and a
    detection that may match stay in the same group. An image that fits in one group is yielded
    unchanged.
    """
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
    """Yields the (object index, detection index) pairs that overlap enough to possibly match.

    Every real match is included, along with some pairs that will not match. In a match, the
    intersection covers at least half of the detection's area. It also covers half of the object's
    area, unless the object is a crowd. Two masks never intersect more than their bounding boxes do,
    so only the boxes are compared.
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
        intersections = elementwise_intersection(bounds[near], box)
        object_area = 0 if truth.is_crowd[row] else true_areas[row]
        larger_areas = np.maximum(areas[near], object_area)
        is_same_class = found.classes[near] == truth.classes[row]
        may_match = (intersections > _MIN_OVERLAP * larger_areas) & is_same_class
        for column in near[may_match].tolist():
            yield row, column

"""Finds near-duplicate images: resized or recompressed copies, and frames of one video.

Images are compared by their "appearance", a uint8 array [16, 16, 4]: an RGB thumbnail, and a fourth
channel that is 1 in each cell that a labelled box touches. The fourth channel tells apart images
from a fixed camera, whose small objects hardly show in a thumbnail.
"""

import collections
import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from object_detection._src.artifacts.training_images import APPEARANCE_SHAPE, Appearances
from object_detection._src.data.ingest.samples import CheckedSample


class Tolerance(NamedTuple):
    """The thresholds within which two images count as duplicates."""

    # The largest RMS difference between the thumbnails, relative to the lower standard deviation.
    difference: float
    # The least overlap of the cells that boxes touch: the intersection over the smaller cell count.
    box_overlap: float


COPY = Tolerance(difference=0.16, box_overlap=0.8)  # Resized, compressed or converted.
NEAR_COPY = Tolerance(difference=0.3, box_overlap=0.5)
_NEXT_FRAME = Tolerance(difference=0.7, box_overlap=0.0)  # For images with consecutive names.

_SIDE = APPEARANCE_SHAPE[0]
_LEAF_SIZE = 512
_TREES = 4


def appearance_of(thumbnail: bytes, boxes: NDArray[Any]) -> NDArray[np.uint8]:
    """Returns a descriptor [16, 16, 4] for finding duplicate images.

    The first three channels are the RGB thumbnail. The fourth is 1 in each cell that a box touches.

    Args:
        thumbnail: The bytes of a uint8 RGB array [16, 16, 3].
        boxes: [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image.
    """
    appearance = np.zeros(APPEARANCE_SHAPE, np.uint8)
    appearance[..., :3] = np.frombuffer(thumbnail, np.uint8).reshape(_SIDE, _SIDE, 3)
    starts = np.floor(boxes[:, :2] * _SIDE).astype(int).tolist()
    ends = np.ceil(boxes[:, 2:] * _SIDE).astype(int).tolist()
    for (top, left), (bottom, right) in zip(starts, ends, strict=True):
        appearance[top:bottom, left:right, 3] = 1
    return appearance


def appearances_of(samples: Sequence[CheckedSample]) -> Appearances:
    """Returns each image's descriptor for finding duplicates, as uint8 [N, 16, 16, 4].

    The channels are an RGB thumbnail and a mask of the image's boxes.
    """
    appearances = np.empty((len(samples), *APPEARANCE_SHAPE), np.uint8)
    for row, sample in enumerate(samples):
        appearances[row] = appearance_of(sample.picture.thumbnail, sample.boxes)
    return appearances


def has_match(queries: Appearances, others: Appearances, tolerance: Tolerance) -> NDArray[np.bool_]:
    """Returns, for each query image, whether `others` has a duplicate within `tolerance`."""
    found = np.zeros(len(queries), bool)
    both = np.concatenate([queries, others])
    for rows in _candidate_sets(both):
        query_rows = rows[rows < len(queries)]
        other_rows = rows[rows >= len(queries)]
        found[query_rows] |= _matches(both[query_rows], both[other_rows], tolerance).any(axis=1)
    return found


def copies_with_other_classes(
    first: Sequence[CheckedSample], second: Sequence[CheckedSample]
) -> Iterator[tuple[int, int]]:
    """Finds duplicate images whose annotations cover different sets of classes.

    Yields (i, j) where `first[i]` duplicates `second[j]`. For example, one copy may have only its
    cars labelled, and the other only its people. `has_match` can miss such duplicates, because it
    compares all boxes as well as the thumbnails. This function compares the thumbnails, and only
    the boxes of the classes that both annotations cover.
    """
    groups = itertools.product(_by_labelled_classes(first), _by_labelled_classes(second))
    for (first_classes, first_rows), (second_classes, second_rows) in groups:
        if first_classes == second_classes:
            continue
        samples = [*(first[row] for row in first_rows), *(second[row] for row in second_rows)]
        limits = [classes for classes in (first_classes, second_classes) if classes is not None]
        shared = frozenset.intersection(*limits)
        both = np.empty((len(samples), *APPEARANCE_SHAPE), np.uint8)
        for row, sample in enumerate(samples):
            is_shared = np.array([shape.name in shared for shape in sample.shapes], bool)
            both[row] = appearance_of(sample.picture.thumbnail, sample.boxes[is_shared])
        for rows in _candidate_sets(both):
            queries = rows[rows < len(first_rows)]
            others = rows[rows >= len(first_rows)]
            matches = _matches(both[queries], both[others], COPY)
            for query in np.flatnonzero(matches.any(axis=1)):
                other = others[matches[query].argmax()] - len(first_rows)
                yield first_rows[queries[query]], second_rows[other]


def _by_labelled_classes(
    samples: Sequence[CheckedSample],
) -> list[tuple[frozenset[str] | None, list[int]]]:
    """Groups images by the set of classes that their annotations cover.

    Returns one pair per group: the class names, and the images' indices in `samples`. The class
    names are None for the group whose annotations cover every class.
    """
    rows = collections.defaultdict(list)
    for row, sample in enumerate(samples):
        rows[sample.labelled_classes].append(row)
    return list(rows.items())


def near_copy_pairs(appearances: Appearances) -> Iterator[tuple[int, int]]:
    """Yields index pairs that link near-duplicate images into groups.

    The pairs are the edges of a graph whose connected components are the groups. Only enough pairs
    are yielded to connect each group, not all pairs within it.
    """
    for rows in _candidate_sets(appearances):
        matches = _matches(appearances[rows], appearances[rows], NEAR_COPY)
        is_reached = np.zeros(len(rows), bool)
        for start in np.flatnonzero(matches.sum(axis=1) > 1):
            pending = [start]
            while pending:
                reached = np.flatnonzero(matches[pending.pop()] & ~is_reached)
                is_reached[reached] = True
                pending.extend(reached)
                yield from ((int(rows[start]), int(row)) for row in rows[reached])


def next_frame_pairs(paths: Sequence[str], appearances: Appearances) -> Iterator[tuple[int, int]]:
    """Yields index pairs of similar images whose paths are consecutive in a numbered series.

    Video frames taken a second apart differ too much to count as near-duplicates, so images with
    consecutive names are compared with a looser tolerance.
    """
    order = sorted(range(len(paths)), key=lambda row: series_key(paths[row]))
    for first, second in itertools.pairwise(order):
        if series_key(paths[first])[0] != series_key(paths[second])[0]:
            continue
        if _matches(appearances[[first]], appearances[[second]], _NEXT_FRAME).item():
            yield first, second


def series_key(path: str) -> tuple[str, list[int]]:
    """Returns a sort key that puts numbered video frames in order.

    The key is the path with each number replaced by "#", and the list of those numbers. For
    example, "cam2/17.jpg" gives ("cam#/#.jpg", [2, 17]).
    """
    return re.sub("[0-9]+", "#", path), [int(digits) for digits in re.findall("[0-9]{1,18}", path)]


def _matches(first: Appearances, second: Appearances, tolerance: Tolerance) -> NDArray[np.bool_]:
    """Returns bool [len(first), len(second)]: which image pairs are similar within `tolerance`."""
    pixels_a = _thumbnails(first)
    pixels_b = _thumbnails(second)
    squares = (pixels_a**2).sum(axis=1)[:, None] + (pixels_b**2).sum(axis=1)
    squared_difference = (squares - 2 * pixels_a @ pixels_b.T) / pixels_a.shape[1]
    variance = np.minimum.outer(_variances(first), _variances(second))
    look_alike = squared_difference <= tolerance.difference**2 * variance
    if not tolerance.box_overlap:
        return look_alike
    cells_a = _box_cells(first)
    cells_b = _box_cells(second)
    counts_a = cells_a.sum(axis=1)
    counts_b = cells_b.sum(axis=1)
    overlap = cells_a @ cells_b.T >= tolerance.box_overlap * np.minimum.outer(counts_a, counts_b)
    both_or_neither_have_boxes = np.equal.outer(counts_a > 0, counts_b > 0)
    return look_alike & overlap & both_or_neither_have_boxes


def _thumbnails(appearances: Appearances) -> NDArray[np.float32]:
    """Returns the RGB thumbnails flattened to [N, 768], with 128 subtracted from each value.

    Centring the values keeps their sums of squares small enough to be exact in float32.
    """
    return appearances[..., :3].reshape(len(appearances), 3 * _SIDE**2).astype(np.float32) - 128


def _variances(appearances: Appearances) -> NDArray[np.float32]:
    """Returns each thumbnail's pixel variance [N], averaged over the colour channels."""
    return appearances[..., :3].var(axis=(1, 2), dtype=np.float32).mean(axis=1)


def _box_cells(appearances: Appearances) -> NDArray[np.float32]:
    """Returns each image's 16x16 grid flattened to [N, 256], with 1 where a box touches a cell."""
    return appearances[..., 3].reshape(len(appearances), _SIDE**2).astype(np.float32)


def _candidate_sets(appearances: Appearances) -> Iterator[NDArray[np.int64]]:
    """Yields small sets of image indices, such that two similar images very likely share a set.

    The sets are the leaves of random projection trees. They avoid comparing all pairs of images,
    which would take quadratic time.
    """
    all_rows = np.arange(len(appearances))
    if len(appearances) <= _LEAF_SIZE:
        yield all_rows
        return
    blocks = appearances[..., :3].reshape(len(appearances), 4, _SIDE // 4, 4, _SIDE // 4, 3)
    features = blocks.sum(axis=(2, 4), dtype=np.int64).reshape(len(appearances), -1)
    generator = np.random.RandomState(0)  # Its stream is the same in every release of NumPy.
    pending = [all_rows] * _TREES
    while pending:
        rows = pending.pop()
        if len(rows) <= _LEAF_SIZE:
            yield rows
            continue
        direction = generator.randint(-100, 101, features.shape[1])
        pending += np.array_split(rows[np.argsort(features[rows] @ direction, kind="stable")], 2)

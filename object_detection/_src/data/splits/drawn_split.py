"""Holds out evaluation images from a data set that has no evaluation split.

A scene is a group of related images: duplicates, near-duplicates or frames of one video. All images
of a scene go to the same split, so that near-duplicates do not leak from training into evaluation.
"""

import collections
import hashlib
import itertools
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

import numpy as np

from object_detection._src.base.groups import connected_groups
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.splits import near_copies

Group = list[CheckedSample]  # Images that must be in the same split.

_TARGET_SHARE = 0.2
_SMALLEST_SHARE = 0.1
_LARGEST_SHARES = 0.35, 0.5  # The second is tried if whole scenes do not fit into the first.
_PARTS_OF_A_LONG_SCENE = 5
_AUGMENTED_COPY = re.compile(r"(.+)\.rf\.[0-9a-f]{32}")  # Roboflow's names for augmented copies.
# Captures the video's name in a frame's name: "clip2_frame_0031.jpg", Roboflow's "walk_mp4-12_jpg".
_VIDEO_FRAME = re.compile(
    r"(.*(?<![a-z])(?:frame|mp4|mov|avi|mkv|webm))[-_ .]*[0-9]+[^0-9/]*", re.I
)


def draw_split(
    samples: Sequence[CheckedSample],
    *,
    trained: Collection[CheckedSample] = (),
    scored: Collection[CheckedSample] = (),
) -> tuple[list[CheckedSample], list[CheckedSample]]:
    """Splits images into a training set and an evaluation set of about a fifth of the images.

    Each scene (a group of near-duplicates, or the frames of one video) goes to one set. If the data
    is mostly one long scene, that scene is divided into consecutive segments instead. Evaluation
    frames that resemble training frames are then dropped. The split uses no random seed, so that
    runs with different seeds can be compared.

    Args:
        samples: The images to split.
        trained: Images that an earlier run was trained on. Their scenes are never held out.
        scored: Images that an earlier run was evaluated on. Their scenes are held out first.

    Returns:
        The training images and the evaluation images.
    """
    copy_pairs = list(_copy_pairs(samples))
    scenes = _connected_groups(samples, [*copy_pairs, *_scene_pairs(samples)])
    for largest_share in _LARGEST_SHARES:
        held_out = _hold_out(scenes, largest_share, trained, scored)
        if _has_objects(held_out) and len(held_out) >= _SMALLEST_SHARE * len(samples):
            return _partition(samples, held_out)
    longest = max(scenes, key=len)
    parts = _cut_by_time(longest, _connected_groups(samples, copy_pairs))
    groups = [scene for scene in scenes if scene is not longest] + parts
    held_out_by_time = _hold_out(groups, _LARGEST_SHARES[-1], trained, scored)
    training, evaluation = _partition(samples, held_out_by_time)
    evaluation = _without_near_copies(evaluation, training)
    if _has_objects(evaluation) and len(evaluation) > len(held_out):
        return training, evaluation
    if _has_objects(held_out):
        return _partition(samples, held_out)
    return _partition(samples, set())


def _copy_pairs(samples: Sequence[CheckedSample]) -> Iterator[tuple[int, int]]:
    """Yields index pairs of identical files, and of Roboflow's augmented copies of one image."""
    yield from _pairs_with_equal_keys(sample.picture.digest for sample in samples)
    copies = (_AUGMENTED_COPY.match(sample.name.casefold()) for sample in samples)
    yield from _pairs_with_equal_keys(copy and copy[1] for copy in copies)


def _scene_pairs(samples: Sequence[CheckedSample]) -> Iterator[tuple[int, int]]:
    """Yields index pairs of images that look alike, or are named as frames of the same video."""
    paths = [_original_path(sample) for sample in samples]
    appearances = near_copies.appearances_of(samples)
    yield from near_copies.near_copy_pairs(appearances)
    yield from near_copies.copies_with_other_classes(samples, samples)
    yield from near_copies.next_frame_pairs(paths, appearances)
    frames = (_VIDEO_FRAME.fullmatch(re.sub(r"\.\w+$", "", path)) for path in paths)
    yield from _pairs_with_equal_keys(frame and frame[1] for frame in frames)


def _original_path(sample: CheckedSample) -> str:
    """Returns an image's path without the ".rf.<hash>" that Roboflow adds to file names."""
    return _AUGMENTED_COPY.sub(r"\1", sample.path)


def _pairs_with_equal_keys(keys: Iterable[Hashable]) -> Iterator[tuple[int, int]]:
    """Yields index pairs that link each key to the first occurrence of the same key.

    For example, the keys "a", "b", "a" give (0, 0), (1, 1) and (0, 2). Keys that are None are
    skipped.
    """
    first_rows: dict[Hashable, int] = {}
    for row, key in enumerate(keys):
        if key is not None:
            yield first_rows.setdefault(key, row), row


def _connected_groups(
    samples: Sequence[CheckedSample], pairs: Iterable[tuple[int, int]]
) -> list[Group]:
    """Groups the samples into connected components, given the edges as pairs of indices."""
    return [[samples[row] for row in rows] for rows in connected_groups(len(samples), pairs)]


def _cut_by_time(scene: Group, copies: Sequence[Group]) -> list[Group]:
    """Splits a long sequence of video frames, `scene`, into up to five consecutive segments.

    Each group in `copies` holds duplicates of one image, which stay in the same segment.
    """
    members = set(scene)
    frames = [group for group in copies if group[0] in members]
    frames.sort(key=lambda group: near_copies.series_key(_original_path(group[0])))
    parts = np.array_split(range(len(frames)), min(_PARTS_OF_A_LONG_SCENE, len(frames)))
    return [[sample for row in rows for sample in frames[row]] for rows in parts]


def _hold_out(
    groups: Sequence[Group],
    largest_share: float,
    trained: Collection[CheckedSample],
    scored: Collection[CheckedSample],
) -> set[CheckedSample]:
    """Chooses whole groups of images for evaluation, aiming at a fifth of all images.

    Groups that contain an image in `scored` are taken first. Next come groups with a class that the
    evaluation set still lacks, and then the remaining groups. A group is never taken if that would
    leave a class without training images.

    Args:
        groups: Groups of images that must be in the same split.
        largest_share: The largest fraction of all images that may be held out.
        trained: Images that an earlier run was trained on. Their groups are never taken.
        scored: Images that an earlier run was evaluated on.
    """
    total = sum(map(len, groups))
    left_to_train = _images_by_class(itertools.chain.from_iterable(groups))
    held_out: set[CheckedSample] = set()
    held_classes: set[str] = set()

    def take(group: Group) -> None:
        """Moves a group of images to the evaluation set, if that is allowed.

        It is not allowed if the evaluation set would grow too large, or if a class would be left
        without training images.
        """
        counts = _images_by_class(group)
        has_last_examples = any(counts[name] >= left_to_train[name] for name in counts)
        is_too_large = len(held_out) + len(group) > largest_share * total
        if not (group[0] in held_out or has_last_examples or is_too_large):
            held_out.update(group)
            held_classes.update(counts)
            left_to_train.subtract(counts)

    candidates = [group for group in groups if not any(sample in trained for sample in group)]
    candidates.sort(key=_draw_order)
    for group in candidates:
        if any(sample in scored for sample in group):
            take(group)
    for group in candidates:
        has_room = len(held_out) < _TARGET_SHARE * total or not held_classes
        if has_room and _images_by_class(group).keys() - held_classes:
            take(group)
    for group in candidates:
        if len(held_out) < _TARGET_SHARE * total:
            take(group)
    return held_out


def _draw_order(group: Group) -> bytes:
    """Returns a pseudo-random sort key for a group, which depends only on the group's images.

    Adding other images to the data set therefore does not reorder the existing groups.
    """
    first_digest = min(sample.picture.digest for sample in group)
    return hashlib.sha256(f"0 {first_digest}".encode()).digest()


def _without_near_copies(evaluation: Group, training: Group) -> Group:
    """Returns the evaluation images that have no near-duplicate among the training images.

    If the remaining images have no labelled objects, the filter is relaxed to remove only almost
    exact copies. If the remaining images still have no objects, the result is empty.
    """
    queries = near_copies.appearances_of(evaluation)
    others = near_copies.appearances_of(training)
    for tolerance in (near_copies.NEAR_COPY, near_copies.COPY):
        is_alike = near_copies.has_match(queries, others, tolerance)
        distinct = list(itertools.compress(evaluation, ~is_alike))
        if _has_objects(distinct):
            return distinct
    return []


def _partition(
    samples: Sequence[CheckedSample], held_out: set[CheckedSample]
) -> tuple[Group, Group]:
    """Returns the training and the evaluation images, each in the order of `samples`."""
    training = [sample for sample in samples if sample not in held_out]
    evaluation = [sample for sample in samples if sample in held_out]
    return training, evaluation


def _has_objects(samples: Iterable[CheckedSample]) -> bool:
    return bool(_images_by_class(samples))


def _images_by_class(samples: Iterable[CheckedSample]) -> collections.Counter[str]:
    """Counts, for each class name, the images that have an object of that class."""
    counts = collections.Counter[str]()
    for sample in samples:
        counts.update({shape.name for shape in sample.objects})
    return counts

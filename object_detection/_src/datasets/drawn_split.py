"""Draws the evaluation images of a data set that names none, and keeps each scene on one side."""

import collections
import hashlib
import itertools
import re
from collections.abc import Collection, Hashable, Iterable, Iterator, Sequence

import numpy as np

from object_detection._src.datasets import near_copies
from object_detection._src.datasets.samples import CheckedSample

Group = list[CheckedSample]  # Images that must be on the same side.

_TARGET_SHARE = 0.2
_SMALLEST_SHARE = 0.1
_LARGEST_SHARES = 0.35, 0.5  # The second is tried if whole scenes do not fit into the first.
_PARTS_OF_A_LONG_SCENE = 5
_AUGMENTED_COPY = re.compile(r"(.+)\.rf\.[0-9a-f]{32}")  # Roboflow's, of one photograph.
# The group is the video's name, as in "clip2_frame_0031.jpg" and Roboflow's "walk_mp4-12_jpg".
_VIDEO_FRAME = re.compile(
    r"(.*(?<![a-z])(?:frame|mp4|mov|avi|mkv|webm))[-_ .]*[0-9]+[^0-9/]*", re.I
)


def draw_split(
    samples: Sequence[CheckedSample],
    *,
    trained: Collection[CheckedSample] = (),
    scored: Collection[CheckedSample] = (),
) -> tuple[list[CheckedSample], list[CheckedSample]]:
    """Returns the training images, and about a fifth of the images for evaluation.

    The draw depends on the images alone, so that runs with different seeds can be compared. If the
    data is one long scene, the frames next to the cut are on neither side.

    Args:
        samples: The images to divide.
        trained: Those that an earlier run was trained on. Their scenes are not evaluated.
        scored: Those that an earlier run was evaluated on. Their scenes are drawn first.
    """
    copy_pairs = list(_copy_pairs(samples))
    scenes = _groups(samples, [*copy_pairs, *_scene_pairs(samples)])
    for largest_share in _LARGEST_SHARES:
        held_out = _hold_out(scenes, largest_share, trained, scored)
        if _has_objects(held_out) and len(held_out) >= _SMALLEST_SHARE * len(samples):
            return _sides(samples, held_out)
    longest = max(scenes, key=len)
    parts = _cut_by_time(longest, _groups(samples, copy_pairs))
    groups = [scene for scene in scenes if scene is not longest] + parts
    training, evaluation = _sides(samples, _hold_out(groups, _LARGEST_SHARES[-1], trained, scored))
    evaluation = _unlike(evaluation, training)
    if _has_objects(evaluation) and len(evaluation) > len(held_out):
        return training, evaluation
    return _sides(samples, held_out if _has_objects(held_out) else set())


def _copy_pairs(samples: Sequence[CheckedSample]) -> Iterator[tuple[int, int]]:
    """Pairs identical files, and Roboflow's augmented copies of one photograph."""
    yield from _pairs_with_equal_keys(sample.picture.digest for sample in samples)
    copies = (_AUGMENTED_COPY.match(sample.name.casefold()) for sample in samples)
    yield from _pairs_with_equal_keys(copy and copy[1] for copy in copies)


def _scene_pairs(samples: Sequence[CheckedSample]) -> Iterator[tuple[int, int]]:
    """Pairs images that look alike, and those whose names say that they are from one video."""
    paths = [_original_path(sample) for sample in samples]
    appearances = near_copies.appearances_of(samples)
    yield from near_copies.near_copy_pairs(appearances)
    yield from near_copies.next_frame_pairs(paths, appearances)
    frames = (_VIDEO_FRAME.fullmatch(re.sub(r"\.\w+$", "", path)) for path in paths)
    yield from _pairs_with_equal_keys(frame and frame[1] for frame in frames)


def _original_path(sample: CheckedSample) -> str:
    return _AUGMENTED_COPY.sub(r"\1", sample.path)


def _pairs_with_equal_keys(keys: Iterable[Hashable]) -> Iterator[tuple[int, int]]:
    first_rows: dict[Hashable, int] = {}
    for row, key in enumerate(keys):
        if key is not None:
            yield first_rows.setdefault(key, row), row


def _groups(samples: Sequence[CheckedSample], pairs: Iterable[tuple[int, int]]) -> list[Group]:
    """Returns the connected components of the samples, given pairs of row numbers."""
    parents = list(range(len(samples)))

    def root_of(row: int) -> int:
        while parents[row] != row:
            parents[row] = parents[parents[row]]
            row = parents[row]
        return row

    for first, second in pairs:
        parents[root_of(first)] = root_of(second)
    groups = collections.defaultdict(list)
    for row, sample in enumerate(samples):
        groups[root_of(row)].append(sample)
    return list(groups.values())


def _cut_by_time(scene: Group, copies: Sequence[Group]) -> list[Group]:
    """Cuts a scene into runs of consecutive frames. Each group of `copies` stays whole."""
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
    """Chooses whole groups: earlier evaluation images, then a group of each class, then any."""
    total = sum(map(len, groups))
    left_to_train = _images_by_class(itertools.chain.from_iterable(groups))
    held_out: set[CheckedSample] = set()
    held_classes: set[str] = set()

    def take(group: Group) -> None:
        counts = _images_by_class(group)
        has_last_examples = any(counts[name] >= left_to_train[name] for name in counts)
        is_too_large = len(held_out) + len(group) > largest_share * total
        if not (group[0] in held_out or has_last_examples or is_too_large):
            held_out.update(group)
            held_classes.update(counts)
            left_to_train.subtract(counts)

    candidates = [group for group in groups if not any(sample in trained for sample in group)]
    candidates.sort(key=_lot)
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


def _lot(group: Group) -> bytes:
    """Returns a group's place in the draw, which adding other images does not change."""
    first_digest = min(sample.picture.digest for sample in group)
    return hashlib.sha256(f"0 {first_digest}".encode()).digest()


def _unlike(evaluation: Group, training: Group) -> Group:
    """Returns the evaluation images without a near-copy in training, or at least without a copy."""
    queries = near_copies.appearances_of(evaluation)
    others = near_copies.appearances_of(training)
    for tolerance in (near_copies.NEAR_COPY, near_copies.COPY):
        is_alike = near_copies.has_match(queries, others, tolerance)
        unlike = list(itertools.compress(evaluation, ~is_alike))
        if _has_objects(unlike):
            return unlike
    return []


def _sides(samples: Sequence[CheckedSample], held_out: set[CheckedSample]) -> tuple[Group, Group]:
    training = [sample for sample in samples if sample not in held_out]
    evaluation = [sample for sample in samples if sample in held_out]
    return training, evaluation


def _has_objects(samples: Iterable[CheckedSample]) -> bool:
    return bool(_images_by_class(samples))


def _images_by_class(samples: Iterable[CheckedSample]) -> collections.Counter[str]:
    counts = collections.Counter[str]()
    for sample in samples:
        counts.update({shape.name for shape in sample.objects})
    return counts

"""Joins several sources (paths or in-memory data sets), each labelled for its own classes."""

import collections
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted, first_few
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.data.interpretation.merging import COPY, DIFFERENT_LABELS, EDGE_TOLERANCE
from object_detection._src.data.sources.source_data import SourceData

_MAX_NAMES_LISTED = 12
_MAX_COMPARED = 8  # Limits the comparisons per image where many files are identical.


def joined_samples(
    sources: Sequence[SourceData], findings: Findings, *, each_labels_all: bool
) -> list[CheckedSample]:
    """Returns the images of all sources, merging the labels of identical images across sources.

    A source is one path or in-memory data set. With several sources, each image's path starts with
    its source's name. If a source has no object of some class, its images get `labelled_classes`,
    the classes that the source does have. The source's declared class list is ignored here, because
    labelling tools list every class of a project, including classes that nobody labelled.

    Args:
        sources: The sources, with one spelling for each class.
        findings: Receives a note on each source.
        each_labels_all: Whether every source counts as labelled for every class.
    """
    if len(sources) == 1:
        return list(sources[0].samples)
    classes_by_source = _labelled_classes(sources)
    all_classes = frozenset().union(*classes_by_source)
    samples: list[CheckedSample] = []
    rows_by_digest: dict[str, list[int]] = collections.defaultdict(list)
    for source, own_classes in zip(sources, classes_by_source, strict=True):
        first_row = len(samples)
        for sample in source.samples:
            labelled = sample.labelled_classes or own_classes
            named = replace(sample, source_name=source.name, labelled_classes=labelled)
            if not _merge_into(samples, rows_by_digest[sample.picture.digest], named, findings):
                samples.append(named)
        for row in range(first_row, len(samples)):
            rows_by_digest[samples[row].picture.digest].append(row)
        if source.samples:
            findings.note(_description(source, own_classes, all_classes, each_labels_all))

    def has_all_classes(sample: CheckedSample) -> bool:
        if each_labels_all and sample.entry.labelled_classes is None:
            return True
        return all_classes <= (sample.labelled_classes or all_classes)

    return [
        replace(sample, labelled_classes=None) if has_all_classes(sample) else sample
        for sample in samples
    ]


def _labelled_classes(sources: Sequence[SourceData]) -> list[frozenset[str]]:
    """Returns the classes that each source is labelled for: those that occur in its annotations.

    The splits of one data set share their classes, because a rare class may be absent from a split.
    A source of only background images is labelled for every class.
    """
    by_data_set: dict[str, set[str]] = collections.defaultdict(set)
    for source in sources:
        by_data_set[source.split_of or source.name].update(source.object_counts())
    all_classes = frozenset[str]().union(*by_data_set.values())
    return [
        frozenset(by_data_set[source.split_of or source.name]) or all_classes for source in sources
    ]


def _description(
    source: SourceData, own: frozenset[str], all_classes: frozenset[str], labels_all: bool
) -> str:
    """Returns a note for the user: a source's number of images, and the classes that it lacks.

    `own` holds the classes that the source is labelled for. If `labels_all` is set, the source
    counts as labelled for every class, so no class is listed.
    """
    text = f"{source.name}: {counted(len(source.samples), 'image')}"
    lacking = sorted(all_classes - own)
    if labels_all or not lacking:
        return text
    listed = first_few(lacking, _MAX_NAMES_LISTED)
    return f"{text}, not labelled for {listed}. Training ignores those classes in these images"


def _merge_into(
    samples: list[CheckedSample], rows: Sequence[int], new: CheckedSample, findings: Findings
) -> bool:
    """Merges an image's labels into an identical image from an earlier source, if possible.

    Returns whether the labels were merged. Two images are not merged if they are in different
    splits, or if their boxes differ for a class that both are labelled for.

    Args:
        samples: The images so far. The merged image replaces the earlier one.
        rows: The positions in `samples` of the earlier sources' files with the same bytes as `new`.
        new: The image to merge.
        findings: Receives a warning if the copies' labels disagree.
    """
    conflict = None
    for row in rows[:_MAX_COMPARED]:
        earlier = samples[row]
        shared = (earlier.labelled_classes or frozenset()) & (new.labelled_classes or frozenset())
        if not _agree(earlier, new, shared):
            conflict = earlier
        elif earlier.entry.splits == new.entry.splits or not new.entry.splits:
            samples[row] = _merged(earlier, new, shared)
            return True
        elif not earlier.entry.splits:
            samples[row] = _merged(new, earlier, shared)
            return True
    if conflict:
        findings.warn(DIFFERENT_LABELS, f"{conflict.path}; {new.path}")
    return False


def _agree(first: CheckedSample, second: CheckedSample, classes: frozenset[str]) -> bool:
    """Returns whether two copies of an image have the same objects of the given classes."""
    first = first.without_crowds()
    second = second.without_crowds()
    first_names = np.array([shape.name for shape in first.shapes], str)
    second_names = np.array([shape.name for shape in second.shapes], str)
    is_same = first_names[:, np.newaxis] == second_names
    sides = np.tile(first.picture.size, 2)
    for first_edges, second_edges, side in zip(first.boxes.T, second.boxes.T, sides, strict=True):
        is_same &= np.abs(first_edges[:, np.newaxis] - second_edges) * side < EDGE_TOLERANCE
    unmatched = {*first_names[~is_same.any(axis=1)], *second_names[~is_same.any(axis=0)]}
    return unmatched.isdisjoint(classes)


def _merged(main: CheckedSample, other: CheckedSample, shared: frozenset[str]) -> CheckedSample:
    """Returns `main` with the labels of the identical image `other` added.

    `shared` holds the classes that both images are labelled for. Their objects are taken from the
    image that has more masks and keypoints. `other` is recorded as a skipped copy in the ledger,
    the log of used and skipped data.
    """

    def details(sample: CheckedSample) -> int:
        return sum(shape.completeness for shape in sample.shapes if shape.name in shared)

    def without_shared(sample: CheckedSample) -> CheckedSample:
        return sample.with_rows([shape.name not in shared for shape in sample.shapes], COPY)

    if details(other) > details(main):
        main = without_shared(main)
    else:
        other = without_shared(other)
    if other.entry.path is None or other.entry.path != main.entry.path:
        main.folder.ledger.record_image(other.entry, used=False, reason=COPY.text)
    labelled = (main.labelled_classes or frozenset()) | (other.labelled_classes or frozenset())
    return replace(main, parts=[*main.parts, *other.parts], labelled_classes=labelled)

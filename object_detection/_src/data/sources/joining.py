"""Joins several of the user's data sets ("sources"), which may annotate different classes.

A source is "labelled for" a class if its annotations cover that class. Objects of any other class
may be in its images without a box.
"""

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
    """Returns the images of several data sets as one list, merging the labels of identical images.

    If there is more than one data set, each image's path starts with the name of its data set.

    A data set that has no object of some class is assumed not to annotate that class. Its images
    then get the field `labelled_classes`, which lists the classes that it does annotate. Declared
    class lists are ignored here, because labelling tools list every class of a project, including
    classes that nobody labelled.

    Args:
        sources: The data sets. A class must have the same spelling in all of them.
        findings: Receives a note on each data set.
        each_labels_all: Whether to assume instead that every data set annotates every class.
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
    """Returns, for each of the data sets `sources`, the classes that its annotations cover.

    These are normally the classes of which it has an object. There are two exceptions:

    - Sources that are splits of one data set, such as photos/train and photos/val, all get the
      union of their classes. A rare class may be absent from one split by chance.
    - A source with only background images is taken to cover every class.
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
    """Returns a note for the user on one data set: its image count, and the classes that it lacks.

    The lacking classes are those in `all_classes` but not in `own`, the classes that the data set
    annotates. They are not listed if `labels_all` is set, which declares that every data set
    annotates every class.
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
    """Merges an image's labels into an identical image from an earlier data set, if possible.

    Returns whether the labels were merged. Two images are not merged if they are in different
    splits, or if they have different boxes for a class that both annotate.

    Args:
        samples: The images collected so far. The merged image replaces the earlier one in this
            list.
        rows: The indices in `samples` of the images that have the same bytes as `new`, and come
            from earlier data sets.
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

    `shared` holds the classes that both copies annotate. The objects of these classes are taken
    from only one copy, the one with more masks and keypoints. `other` is recorded as a skipped copy
    in the ledger, the log of used and skipped data.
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

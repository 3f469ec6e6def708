"""Makes one set of labels of all that is said of an image.

Copies are dropped, and files that label different classes are joined. Any other difference is
refused: nothing in the files tells which of them is the corrected one.
"""

import collections
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray
from pycocotools import mask as coco_mask

from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.discovery import classes_by_origin
from object_detection._src.datasets.formats import FORMATS
from object_detection._src.datasets.ledger import Ledger, Reason
from object_detection._src.datasets.matching import ImageMatch, MatchRank
from object_detection._src.datasets.pictures import StoredImage

_Item = TypeVar("_Item")
Labels = list[ImageEntry]  # The entries that together label one image.

_SAME_PIXELS = 2.01  # Formats round differently, and some count pixels from 1.
_SAME_OBJECT_IOU = 0.7
_MOST_COMPARED = 8  # Annotations that a copy is looked for among.
_LISTS_OF_BOXES = ("CSV", "COCO JSON")
_FLAGS = {form.name: form.flag for form in FORMATS}

_COPY = Reason("a copy")
_OWN_IMAGE_MISSING = Reason(
    "its own image is missing",
    "Annotations are left out, because their own images are missing, and the image of a similar "
    "name has other labels.",
)
_JOINED = "Annotations from different folders label other classes of one image, and are joined."
_DIFFERENT = "Identical images have different labels. All are used as they are."


class Merger:
    """Compares the entries of a data set that are about the same image."""

    def __init__(
        self,
        pictures: Mapping[ImageEntry, StoredImage],
        matches: Mapping[ImageEntry, ImageMatch],
        ledger: Ledger,
    ) -> None:
        self._pictures = pictures
        self._matches = matches
        self._ledger = ledger
        self._classes = classes_by_origin(pictures)
        self.formats = _formats_by_coverage(list(pictures))

    def merge(self) -> list[Labels]:
        """Returns each image's labels. Contradictions become errors in the ledger's findings."""
        entries = sorted(self._pictures, key=self._preference)
        groups = _grouped(entries, lambda entry: entry.path or entry)
        images = [self._labels_of_one_file(group) for group in groups]
        return self._without_embedded_copies(self._without_other_exports(images))

    def _preference(self, entry: ImageEntry) -> tuple[object, ...]:
        """Sorts first the copy that is kept: the one with masks, keypoints or crowds."""
        details = sum(shape.detail_count + shape.is_crowd for shape in entry.shapes)
        return -details, self.formats.index(entry.format), not entry.splits, not entry.shapes

    def _labels_of_one_file(self, entries: list[ImageEntry]) -> Labels:
        """Takes all the entries that were matched to one image file."""
        if len(entries) == 1:
            return entries
        plain_formats = {entry.format for entry in entries if not entry.is_keypoints_file}
        keypoints = [e for e in entries if e.is_keypoints_file and e.format in plain_formats]
        main = [entry for entry in entries if entry not in keypoints]
        first, *others = self._without_strays(self._without_copies(main))
        labels = [first]
        for entry in others:
            self._join(labels, entry)
        for entry in self._without_copies(keypoints):
            self._add_keypoints(labels, entry)
        return labels

    def _without_copies(self, entries: list[ImageEntry]) -> dict[ImageEntry, MatchRank]:
        """Returns the rank of each original, which is the best among its copies."""
        originals: dict[ImageEntry, MatchRank] = {}
        for entry in entries:
            rank = self._matches[entry].rank
            nearest = itertools.islice(originals, _MOST_COMPARED)
            twin = next((other for other in nearest if self._agree([other], [entry])), None)
            if twin is None:
                originals[entry] = rank
                continue
            if rank <= originals[twin] or not twin.splits:
                twin.splits |= entry.splits
            originals[twin] = min(originals[twin], rank)
            self._ledger.leave_out_entry(entry, _COPY)
        return originals

    def _without_strays(self, ranks: Mapping[ImageEntry, MatchRank]) -> list[ImageEntry]:
        """Leaves out the entries that were made for another image, such as a.png for a.jpg."""
        surest = min(ranks, key=ranks.__getitem__)
        best = ranks[surest]
        kept = []
        for entry, rank in ranks.items():
            names_another = (
                rank.by_inner_name > best.by_inner_name
                or rank.by_stem_alone > best.by_stem_alone
                or entry.source == surest.source
            )
            if rank > best and names_another:
                self._ledger.leave_out_entry(entry, _OWN_IMAGE_MISSING)
            else:
                kept.append(entry)
        return kept

    def _join(self, labels: Labels, entry: ImageEntry) -> None:
        first = labels[0]
        if not self._complement(labels, [entry]):
            self._refuse(first, entry)
            return
        matches = self._matches[first], self._matches[entry]
        if matches[0].address != matches[1].address:
            self._ledger.findings.warn(_JOINED, f"{first.source}; {entry.source}")
        first.splits |= entry.splits
        labels.append(entry)

    def _add_keypoints(self, labels: Labels, entry: ImageEntry) -> None:
        """COCO's keypoints file repeats some objects of its instances file, with keypoints."""
        crowds = [shape for shape in entry.shapes if shape.is_crowd]
        if not self._is_within([entry], labels):
            self._join(labels, entry)
            return
        labels[0].splits = labels[0].splits or entry.splits
        has_outlines = any(shape.outline for part in labels for shape in part.shapes)
        if not any(s.keypoints or (s.outline and not has_outlines) for s in entry.shapes):
            self._ledger.leave_out_entry(entry, _COPY)
            return
        self._ledger.leave_out_objects(entry, len(crowds), _COPY, entry.place)
        entry.shapes = [shape for shape in entry.shapes if not shape.is_crowd]
        for part in labels:
            is_replaced = self._has_twin([part], [entry])
            self._ledger.leave_out_objects(part, int(is_replaced.sum()), _COPY, part.place)
            part.shapes = list(itertools.compress(part.shapes, ~is_replaced))
        labels.append(entry)

    def _refuse(self, first: ImageEntry, second: ImageEntry) -> None:
        case = f"{first.path or first.image}: {first.source}, {second.source}"
        if first.format != second.format:
            flags = sorted({_FLAGS[first.format], _FLAGS[second.format]})
            choices = " or ".join(f"--format {flag}" for flag in flags)
            advice = f"Remove the stale one, or read one format alone with {choices}."
        elif first.source != second.source:
            advice = "Remove the stale one, or give the right file or folder as DATA."
        else:
            advice = "Keep one of them in the file, or restore the image that the other is about."
            case = f"{first.source}: {first.image!r} and {second.image!r} are both {first.path}"
        self._ledger.findings.error(f"Two annotations of one image disagree. {advice}", case)

    def _without_other_exports(self, images: list[Labels]) -> list[Labels]:
        """The same bytes may lie in an export of each format, or in a folder for each class."""
        kept = []
        for group in _grouped(images, lambda labels: self._pictures[labels[0]].digest):
            first, *others = sorted(group, key=self._export_preference(group))
            own = [first]
            for labels in others:
                entry = labels[0]
                twin = next((t for t in own[:_MOST_COMPARED] if self._agree(t, labels)), None)
                if not twin and entry.splits == first[0].splits and self._complement(first, labels):
                    first += labels
                    self._ledger.settle_image(entry, used=False, reason=_COPY.text)
                elif entry.format == first[0].format:
                    own.append(labels)
                    if not twin:
                        self._ledger.findings.warn(_DIFFERENT, f"{first[0].place}; {entry.place}")
                elif twin:
                    self._drop_copy(labels, twin)
                else:
                    self._refuse(first[0], entry)
            kept += own
        return kept

    def _export_preference(self, group: list[Labels]) -> Callable[[Labels], tuple[int, int]]:
        """Returns a sort key that keeps each format together, the most detailed one first."""
        details = collections.Counter[str]()
        for entry, *_ in group if len(group) > 1 else ():
            count = sum(shape.detail_count for shape in entry.shapes)
            details[entry.format] = max(details[entry.format], count)
        return lambda labels: (-details[labels[0].format], self.formats.index(labels[0].format))

    def _without_embedded_copies(self, images: list[Labels]) -> list[Labels]:
        """Records may hold an image encoded anew. It then has the same name, size and boxes."""
        kept = []
        for group in _grouped(images, lambda labels: names.stem(labels[0].path or labels[0].image)):
            first, *others = sorted(group, key=self._export_preference(group))
            kept.append(first)
            has_one_in_each = len({labels[0].format for labels in group}) == len(group)
            for labels in others:
                pair = first[0], labels[0]
                is_alike = len({self._pictures[entry].size for entry in pair}) == 1
                is_embedded = not all(entry.path for entry in pair)
                is_candidate = has_one_in_each and is_alike and is_embedded and labels[0].shapes
                if is_candidate and self._agree(first, labels):
                    self._drop_copy(labels, first)
                else:
                    kept.append(labels)
        return kept

    def _drop_copy(self, copy: Labels, kept: Labels) -> None:
        kept[0].splits = kept[0].splits or copy[0].splits
        for entry in copy:
            self._ledger.leave_out_entry(entry, _COPY)
        if copy[0].path:
            self._ledger.leave_out("image", copy[0].path, _COPY)

    def _complement(self, first: Labels, second: Labels) -> bool:
        """Returns whether two annotations label different objects, and are not two opinions."""
        if not all(self._may_join(ours, theirs) for ours in first for theirs in second):
            return False
        if self._has_twin(first, second).any():
            return False
        corners = (self._fractions(labels)[:, [1, 0, 3, 2]] for labels in (first, second))
        ours, theirs = (np.hstack([each[:, :2], each[:, 2:] - each[:, :2]]) for each in corners)
        if not (len(ours) and len(theirs)):
            return True
        is_alike = coco_mask.iou(ours, theirs, [0] * len(theirs)) > _SAME_OBJECT_IOU
        is_renamed = is_alike.any(axis=0).all() and is_alike.any(axis=1).all()
        return not is_renamed

    def _may_join(self, first: ImageEntry, second: ImageEntry) -> bool:
        if first.source == second.source:  # A table may spell one image in two ways.
            spellings = {(names.address(e.image), names.stem(e.image)) for e in (first, second)}
            is_one_image = len(spellings) == 1 and first.path == second.path
            return is_one_image and first.format in _LISTS_OF_BOXES
        is_side_by_side = os.path.dirname(first.source) == os.path.dirname(second.source)
        if first.is_sidecar and second.is_sidecar and is_side_by_side:
            return False  # The labelling tool saved the image again, in another format.
        ours, theirs = self._classes[first.origin], self._classes[second.origin]
        return not ours & theirs

    def _agree(self, first: Labels, second: Labels) -> bool:
        return self._is_within(first, second) and self._is_within(second, first)

    def _is_within(self, first: Labels, second: Labels) -> bool:
        """Returns whether `second` has every object of `first`."""
        return bool(self._has_twin(first, second)[self._is_comparable(first)].all())

    def _is_comparable(self, labels: Labels) -> NDArray[np.bool_]:
        """Returns [shapes]: false for crowds and boxes without area, which some exports omit."""
        boxes = self._fractions(labels)
        is_crowd = np.array([shape.is_crowd for entry in labels for shape in entry.shapes], bool)
        return np.asarray((boxes[:, 2:] > boxes[:, :2]).all(axis=1) & ~is_crowd)

    def _has_twin(self, first: Labels, second: Labels) -> NDArray[np.bool_]:
        """Returns [first's shapes]: whether `second` has a shape of the same class and box."""
        size = np.tile(self._pictures[first[0]].frame(first[0]), 2)
        ours, theirs = (self._fractions(labels) * size for labels in (first, second))
        our_classes, their_classes = (
            np.array([shape.name for entry in labels for shape in entry.shapes], str)
            for labels in (first, second)
        )
        is_same = our_classes[:, None] == their_classes
        for own, other in zip(ours.T[..., None], theirs.T, strict=True):
            is_same &= (own - _SAME_PIXELS < other) & (other < own + _SAME_PIXELS)
        return np.asarray(is_same.any(axis=1))

    def _fractions(self, labels: Labels) -> NDArray[np.float64]:
        boxes = [
            np.reshape([shape.box for shape in entry.shapes], (-1, 4))
            / (1 if entry.in_fractions else np.tile(self._pictures[entry].frame(entry), 2))
            for entry in labels
        ]
        return np.concatenate(boxes).clip(0, 1)


def _grouped(items: Sequence[_Item], key: Callable[[_Item], object]) -> list[list[_Item]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _formats_by_coverage(entries: Sequence[ImageEntry]) -> list[str]:
    """Returns the formats in use: first the one that covers most images, then one with splits."""

    def coverage(name: str) -> tuple[int, bool]:
        own = [entry for entry in entries if entry.format == name]
        splits = {frozenset(entry.splits) for entry in own}
        return len({entry.path or entry for entry in own}), len(splits) > 1

    used = {entry.format for entry in entries}
    return sorted((form.name for form in FORMATS if form.name in used), key=coverage, reverse=True)

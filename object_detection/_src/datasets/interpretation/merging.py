"""Makes one entry of all that is said of an image.

Copies are dropped, files that label different classes are joined, and the rest is a conflict.
"""

import collections
import itertools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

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

_SAME_PIXELS = 2.01  # Formats round differently, and some count pixels from 1.
_SAME_OBJECT_IOU = 0.7
_MOST_COMPARED = 8  # Annotations that a copy is looked for among.
_LISTS_OF_BOXES = ("CSV", "COCO JSON")

_COPY = Reason("a copy")
_NAMESAKE = Reason(
    "a nearer annotation differs",
    "Annotations are left out, because nearer ones label the image of that name. Are they stale "
    "copies, or are their own images missing?",
)
_RIVALS = Reason(
    "several annotations of that name",
    "Annotations from different folders name an image that is in neither, and are left out. Put "
    "the right ones beside their images.",
)
_OUTDATED = Reason(
    "differs from the annotation in use",
    "Annotations of one image differ, and only the first named is used. Remove the stale one.",
)
_JOINED = "Annotations from different folders label other classes of one image, and are joined."
_DIFFERENT = "Identical images have different labels. All are used as they are."
_CONFLICT = (
    "Annotations of one image contradict each other. Remove the stale one, or give the right file "
    "as DATA."
)


class Merger:
    """Weighs the entries of a data set against each other."""

    def __init__(
        self,
        pictures: Mapping[ImageEntry, StoredImage],
        matches: Mapping[ImageEntry, ImageMatch],
        ledger: Ledger,
    ) -> None:
        self._pictures, self._matches, self._ledger = pictures, matches, ledger
        self._classes = classes_by_origin(pictures)
        self.formats = _by_merit(list(pictures))

    def merge(self) -> list[list[ImageEntry]]:
        """Returns, for each image, the entries that together label it."""
        order = {name: place for place, name in enumerate(self.formats)}
        entries = sorted(
            self._pictures, key=lambda e: (order[e.format], not e.splits, not e.shapes)
        )
        groups = _grouped(entries, lambda entry: entry.path or entry)
        images = list(filter(None, map(self._of_one_image, groups)))
        return self._without_embedded_copies(self._without_other_exports(images))

    def _of_one_image(self, entries: list[ImageEntry]) -> list[ImageEntry]:
        if len(entries) == 1:
            return entries
        originals = self._without_copies(entries)
        least = min(originals.values())
        for entry in (entry for entry, rank in originals.items() if rank > least):
            self._ledger.leave_out_entry(entry, _NAMESAKE)
        first, *others = rivals = [entry for entry, rank in originals.items() if rank == least]
        if self._are_rivals(rivals, by_name_alone=least.by_name_alone):
            for entry in rivals:
                self._ledger.leave_out_entry(entry, _RIVALS)
            return []
        parts = [first]
        for entry in others:
            parts = self._with(parts, entry)
        return parts

    def _are_rivals(self, entries: list[ImageEntry], *, by_name_alone: bool) -> bool:
        """Whether entries were made for different images, of which only one is there."""
        written = {(e.source, names.address(e.image)) for e in entries if not e.is_sidecar}
        if len(written) > len({source for source, _ in written}):
            return True
        if not by_name_alone or len({self._matches[entry].address for entry in entries}) == 1:
            return False
        classes = [name for entry in entries for name in self._classes[entry.origin]]
        if len(classes) > len(set(classes)):
            return True
        self._ledger.findings.warn(_JOINED, "; ".join(entry.source for entry in entries))
        return False

    def _without_copies(self, entries: list[ImageEntry]) -> dict[ImageEntry, MatchRank]:
        """Returns the rank of each original, which is the best among its copies."""
        originals: dict[ImageEntry, MatchRank] = {}
        for entry in entries:
            rank = self._matches[entry].rank
            nearest = itertools.islice(originals, _MOST_COMPARED)
            twin = next((other for other in nearest if self._agree([other], [entry])), None)
            if twin is None:
                originals[entry] = rank
            else:
                twin.splits |= entry.splits if rank <= originals[twin] or not twin.splits else set()
                originals[twin] = min(originals[twin], rank)
                self._ledger.leave_out_entry(entry, _COPY)
        return originals

    def _with(self, parts: list[ImageEntry], entry: ImageEntry) -> list[ImageEntry]:
        """Returns the entries to use, once `entry` is weighed against those so far."""
        first, is_same = parts[0], self._same_objects(parts, [entry])
        if self._complement(parts, [entry]):
            first.splits |= entry.splits
            return [*parts, entry]
        holds_entry, holds_parts = is_same.any(axis=0).all(), is_same.any(axis=1).all()
        splits = first.splits or entry.splits
        if holds_parts:  # As when a table of everything lies beside one for each class.
            for part in parts:
                is_copy = holds_entry or self._classes[part.origin] < self._classes[entry.origin]
                self._drop(part, entry, _COPY if is_copy else _OUTDATED)
            parts = [entry]
        elif holds_entry and self._classes[entry.origin] < self._classes[first.origin]:
            self._drop(entry, first, _COPY)
        elif holds_entry or entry.format != first.format:
            self._drop(entry, first, _OUTDATED)
        else:
            other = "twice: delete one annotation" if entry.source == first.source else entry.source
            self._ledger.findings.error(_CONFLICT, f"{first.path}: {first.source}, {other}")
        parts[0].splits = splits
        return parts

    def _without_other_exports(self, images: list[list[ImageEntry]]) -> list[list[ImageEntry]]:
        """The same bytes may lie in an export of each format, or in a folder for each class."""
        kept = []
        for group in _grouped(images, lambda parts: self._pictures[parts[0]].digest):
            first, *others = sorted(group, key=lambda parts: self.formats.index(parts[0].format))
            own = [first]
            for parts in others:
                entry, is_export = parts[0], parts[0].format != first[0].format
                twin = next((t for t in own[:_MOST_COMPARED] if self._agree(t, parts)), None)
                if not twin and entry.splits == first[0].splits and self._complement(first, parts):
                    first += parts
                    self._ledger.settle_image(entry, used=False, reason=_COPY.text)
                elif is_export:
                    self._drop_image(parts, twin or first, _COPY if twin else _OUTDATED)
                else:
                    own.append(parts)
                    if not twin:
                        self._ledger.findings.warn(_DIFFERENT, f"{first[0].place}; {entry.place}")
            kept += own
        return kept

    def _without_embedded_copies(self, images: list[list[ImageEntry]]) -> list[list[ImageEntry]]:
        """Records may hold an image encoded anew. It then has the same name, size and boxes."""
        kept = []
        for group in _grouped(images, lambda parts: names.stem(parts[0].path or parts[0].image)):
            first, *others = sorted(group, key=lambda parts: self.formats.index(parts[0].format))
            kept.append(first)
            has_one_in_each = len({parts[0].format for parts in group}) == len(group)
            for parts in others:
                pair = first[0], parts[0]
                is_alike = len({self._pictures[entry].size for entry in pair}) == 1
                is_embedded = not all(entry.path for entry in pair)
                is_candidate = has_one_in_each and is_alike and is_embedded and parts[0].shapes
                if is_candidate and self._agree(first, parts):
                    self._drop_image(parts, first, _COPY)
                else:
                    kept.append(parts)
        return kept

    def _drop_image(self, parts: list[ImageEntry], kept: list[ImageEntry], reason: Reason) -> None:
        kept[0].splits = kept[0].splits or parts[0].splits
        for part in parts:
            self._drop(part, kept[0], reason)
        if parts[0].path:
            self._ledger.leave_out("image", parts[0].path, _COPY)

    def _drop(self, entry: ImageEntry, kept: ImageEntry, reason: Reason) -> None:
        self._ledger.leave_out_entry(entry, reason, f"{kept.place}; {entry.source}")

    def _complement(self, first: Sequence[ImageEntry], second: Sequence[ImageEntry]) -> bool:
        """Whether two annotations label different objects, and are not two opinions of them."""
        # A table may spell one image in two ways.
        is_apart = all(
            (
                ours.source == theirs.source
                and ours.format in _LISTS_OF_BOXES
                and ours.path == theirs.path
            )
            or not self._classes[ours.origin] & self._classes[theirs.origin]
            for ours in first
            for theirs in second
        )
        if not is_apart or self._same_objects(first, second).any():
            return False
        # With a class renamed, each box has its like.
        boxes = (self._fractions(entries)[:, [1, 0, 3, 2]] for entries in (first, second))
        ours, theirs = (np.hstack([each[:, :2], each[:, 2:] - each[:, :2]]) for each in boxes)
        if not (len(ours) and len(theirs)):
            return True
        is_alike = coco_mask.iou(ours, theirs, [0] * len(theirs)) > _SAME_OBJECT_IOU
        return not (is_alike.any(axis=0).all() and is_alike.any(axis=1).all())

    def _agree(self, first: Sequence[ImageEntry], second: Sequence[ImageEntry]) -> bool:
        is_same = self._same_objects(first, second)
        rows, columns = is_same.shape
        return rows == columns and bool(is_same.any(axis=0).all() and is_same.any(axis=1).all())

    def _same_objects(
        self, first: Sequence[ImageEntry], second: Sequence[ImageEntry]
    ) -> NDArray[np.bool_]:
        """Returns [first's objects, second's]: whether they have the same class and box."""
        size = np.tile(self._pictures[first[0]].frame(first[0]), 2)
        ours, theirs = (self._fractions(entries) * size for entries in (first, second))
        classes = [
            np.array([shape.name.casefold() for e in entries for shape in e.shapes], str)
            for entries in (first, second)
        ]
        is_same = classes[0][:, None] == classes[1]
        for own, other in zip(ours.T[..., None], theirs.T, strict=True):
            is_same &= (own - _SAME_PIXELS < other) & (other < own + _SAME_PIXELS)
        return is_same

    def _fractions(self, entries: Sequence[ImageEntry]) -> NDArray[np.float64]:
        boxes = [
            np.reshape([shape.box for shape in entry.shapes], (-1, 4))
            / (1 if entry.in_fractions else np.tile(self._pictures[entry].frame(entry), 2))
            for entry in entries
        ]
        return np.concatenate(boxes).clip(0, 1)


def _grouped(items: Sequence[Any], key: Callable[[Any], object]) -> list[list[Any]]:
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _by_merit(entries: Sequence[ImageEntry]) -> list[str]:
    """Returns the formats in use: first the one that covers most images, then one with splits."""

    def merit(name: str) -> tuple[int, bool]:
        own = [entry for entry in entries if entry.format == name]
        splits = {frozenset(entry.splits) for entry in own}
        return len({entry.path or entry for entry in own}), len(splits) > 1

    used = {entry.format for entry in entries}
    return sorted((form.name for form in FORMATS if form.name in used), key=merit, reverse=True)

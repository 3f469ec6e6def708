"""Makes one entry of all that is said of an image.

Copies are dropped, files that label different classes are joined, and the rest is a conflict.
"""

import collections
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.discovery import classes_by_origin
from object_detection._src.datasets.formats import FORMATS
from object_detection._src.datasets.ledger import Ledger, Reason
from object_detection._src.datasets.matching import ImageMatch
from object_detection._src.datasets.pictures import StoredImage

_SAME_PIXELS = 2.01  # Formats round differently, and some count pixels from 1.
_MOST_COMPARED = 32  # Images of the same bytes that a copy is looked for among.
_LISTS_OF_BOXES = ("CSV", "COCO JSON")

_COPY = Reason("a copy")
_NAMESAKE = Reason(
    "image missing",
    "The images of annotations are missing, and others of the same name have their own. These "
    "annotations are left out.",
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
_CONFLICT = (
    "Annotations of one image contradict each other. Remove the stale one, or give the right file "
    "as DATA."
)


class Merger:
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
        if least[1] and len({self._matches[entry].address for entry in rivals}) > 1:
            for entry in rivals:
                self._ledger.leave_out_entry(entry, _RIVALS)
            return []
        parts = [first]
        for entry in others:
            parts = self._with(parts, entry)
        return parts

    def _without_copies(self, entries: list[ImageEntry]) -> dict[ImageEntry, tuple[bool, ...]]:
        """Returns the rank of each original, which is the best among its copies."""
        originals: dict[ImageEntry, tuple[bool, ...]] = {}
        for entry in entries:
            rank = self._matches[entry].rank
            twin = next((other for other in originals if self._agree([other], [entry])), None)
            if twin is None:
                originals[entry] = rank
            else:
                twin.splits |= entry.splits if rank <= originals[twin] or not twin.splits else set()
                originals[twin] = min(originals[twin], rank)
                self._ledger.leave_out_entry(entry, _COPY)
        return originals

    def _with(self, parts: list[ImageEntry], entry: ImageEntry) -> list[ImageEntry]:
        """Returns the entries to use, once `entry` is weighed against those so far."""
        first, (close, is_same) = parts[0], self._compare(parts, [entry])
        # A table may spell one image in two ways. Other files that name it twice hold two opinions.
        is_apart = all(
            (part.source == entry.source and entry.format in _LISTS_OF_BOXES)
            or not self._classes[part.origin] & self._classes[entry.origin]
            for part in parts
        )
        if is_apart and not close.any():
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
            self._ledger.findings.error(_CONFLICT, f"{first.path}: {first.source}, {entry.source}")
        parts[0].splits = splits
        return parts

    def _without_other_exports(self, images: list[list[ImageEntry]]) -> list[list[ImageEntry]]:
        """A data set that was exported in several formats has the same bytes once in each."""
        kept = []
        for group in _grouped(images, lambda parts: self._pictures[parts[0]].digest):
            best = min((parts[0].format for parts in group), key=self.formats.index)
            own = [parts for parts in group if parts[0].format == best]
            kept += own
            for parts in (parts for parts in group if parts[0].format != best):
                twin = next((t for t in own[:_MOST_COMPARED] if self._agree(t, parts)), None)
                self._drop_image(parts, twin or own[0], _COPY if twin else _OUTDATED)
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

    def _agree(self, first: Sequence[ImageEntry], second: Sequence[ImageEntry]) -> bool:
        is_same = self._compare(first, second)[1]
        rows, columns = is_same.shape
        return rows == columns and bool(is_same.any(axis=0).all() and is_same.any(axis=1).all())

    def _compare(
        self, first: Sequence[ImageEntry], second: Sequence[ImageEntry]
    ) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
        """Returns [first's objects, second's] twice: the same box, and the same class too."""
        size = np.tile(self._pictures[first[0]].frame(first[0]), 2)
        ours, theirs = (self._fractions(entries) * size for entries in (first, second))
        close = np.ones((len(ours), len(theirs)), bool)
        for low, high in zip(ours.T, theirs.T, strict=True):
            close &= (low[:, None] - _SAME_PIXELS < high) & (high < low[:, None] + _SAME_PIXELS)
        classes = [
            np.array([names.key(shape.name) for e in entries for shape in e.shapes], str)
            for entries in (first, second)
        ]
        return close, close & (classes[0][:, None] == classes[1])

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

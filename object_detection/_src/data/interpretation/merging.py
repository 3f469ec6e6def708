"""Merges all annotations of the same image into one set of labels.

Duplicate annotations are dropped, and files that label different classes are combined. Any other
difference is an error, because nothing in the files shows which version is the corrected one.
"""

import collections
import itertools
import os
from collections.abc import Callable, Mapping, Sequence
from typing import TypeVar

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.wording import flag
from object_detection._src.data.folders import names
from object_detection._src.data.folders.ledger import Ledger, Reason
from object_detection._src.data.formats.annotations import ImageEntry
from object_detection._src.data.formats.registry import FORMATS
from object_detection._src.data.ingest.discovery import classes_by_origin
from object_detection._src.data.ingest.matching import ImageMatch, MatchRank
from object_detection._src.data.ingest.pictures import StoredImage
from object_detection._src.structures.overlaps import overlapping

_Item = TypeVar("_Item")
Labels = list[ImageEntry]  # The entries that together label one image.

# Box edges closer than this many pixels are equal: formats round differently, or count from 1.
EDGE_TOLERANCE = 2.01
_SAME_OBJECT_IOU = 0.7
_MAX_COMPARED = 8  # An annotation is compared with at most this many others to find a duplicate.
_LISTS_OF_BOXES = {form.name for form in FORMATS if form.lists_objects}
_FLAGS = {annotation_format.name: annotation_format.flag for annotation_format in FORMATS}

COPY = Reason("a copy")
_OWN_IMAGE_MISSING = Reason(
    "its own image is missing",
    "Some annotations are left out, because their images are missing. They are not applied to "
    "images with similar names, which have their own annotations. Restore the missing images, or "
    "delete these annotations.",
)
_JOINED = (
    "Some images have annotation files in several folders, each for different classes. Each "
    "image's annotations are merged."
)
DIFFERENT_LABELS = (
    "Some identical images have different labels. Each copy is used with its own labels. If one "
    "copy's labels are wrong, remove that copy."
)


class Merger:
    """Merges annotations of the same image that come from several files or formats.

    Attributes:
        formats: The names of the annotation formats in use, the most preferred format first.
    """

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
        """Groups the annotations by image, drops duplicates, and returns one list per image.

        Each list holds one `ImageEntry` for each annotation that contributes labels to the image.
        Annotations that contradict each other are reported as errors to `ledger.findings`.
        """
        entries = sorted(self._pictures, key=self._preference)
        groups = _grouped(entries, lambda entry: entry.path or entry)
        images = [self._merge_entries(group) for group in groups]
        return self._without_embedded_copies(self._without_other_exports(images))

    def _preference(self, entry: ImageEntry) -> tuple[object, ...]:
        """Returns a sort key that puts the best of an image's duplicate annotations first.

        The annotation with the most masks, keypoints and crowds comes first. Ties are broken by the
        order of `self.formats`. Next, an annotation that names a split such as "train" is
        preferred, and last an annotation that has objects.
        """
        completeness = sum(shape.completeness + shape.is_crowd for shape in entry.shapes)
        return -completeness, self.formats.index(entry.format), not entry.splits, not entry.shapes

    def _merge_entries(self, entries: list[ImageEntry]) -> Labels:
        """Reduces the annotations of one image file to those that together make up its labels.

        `entries` holds the image's annotations from each file, the most preferred first. Duplicates
        are dropped, and so are annotations that describe a different image. An annotation that
        contradicts the others is reported as an error. Keypoints from a COCO keypoints file are
        added to the objects that they belong to.
        """
        if len(entries) == 1:
            return entries
        plain_formats = {entry.format for entry in entries if not entry.is_keypoints_file}
        keypoint_entries = [
            entry for entry in entries if entry.is_keypoints_file and entry.format in plain_formats
        ]
        main = [entry for entry in entries if entry not in keypoint_entries]
        first, *others = self._without_mismatched(self._without_copies(main))
        labels = [first]
        for entry in others:
            self._join(labels, entry)
        for entry in self._without_copies(keypoint_entries):
            self._add_keypoints(labels, entry)
        return labels

    def _without_copies(self, entries: list[ImageEntry]) -> dict[ImageEntry, MatchRank]:
        """Drops duplicates from one image's annotations, `entries`, keeping the first of each.

        Returns:
            The remaining entries, each mapped to a `MatchRank`, which says how reliably it was
            matched to the image file. An entry gets the best rank of itself and its dropped
            duplicates.
        """
        originals: dict[ImageEntry, MatchRank] = {}
        for entry in entries:
            rank = self._matches[entry].rank
            candidates = itertools.islice(originals, _MAX_COMPARED)
            original = next((other for other in candidates if self._agree([other], [entry])), None)
            if original is None:
                originals[entry] = rank
                continue
            if rank <= originals[original] or not original.splits:
                original.splits |= entry.splits
            originals[original] = min(originals[original], rank)
            self._ledger.leave_out_entry(entry, COPY)
        return originals

    def _without_mismatched(self, ranks: Mapping[ImageEntry, MatchRank]) -> list[ImageEntry]:
        """Drops the annotations that were matched to an image file but describe a different image.

        `ranks` maps each annotation of the image to how reliably it was matched. For example, the
        annotation of a missing a.png may have been matched to a.jpg. It is dropped if another
        annotation matches a.jpg better. Returns the annotations that remain.
        """
        best_entry = min(ranks, key=ranks.__getitem__)
        best = ranks[best_entry]
        kept = []
        for entry, rank in ranks.items():
            is_for_other_image = (
                rank.by_inner_name > best.by_inner_name
                or rank.by_stem_alone > best.by_stem_alone
                or entry.source == best_entry.source
            )
            if rank > best and is_for_other_image:
                self._ledger.leave_out_entry(entry, _OWN_IMAGE_MISSING)
            else:
                kept.append(entry)
        return kept

    def _join(self, labels: Labels, entry: ImageEntry) -> None:
        """Adds `entry`, one more annotation of an image, to that image's list `labels`.

        If `entry` cannot be combined with `labels` (see `_are_complementary`), it is not added, and
        an error is reported.
        """
        first = labels[0]
        if not self._are_complementary(labels, [entry]):
            self._report_conflict(first, entry)
            return
        if self._matches[first].address != self._matches[entry].address:
            self._ledger.findings.warn(_JOINED, f"{first.source}; {entry.source}")
        first.splits |= entry.splits
        labels.append(entry)

    def _add_keypoints(self, labels: Labels, entry: ImageEntry) -> None:
        """Merges an image's annotations from a COCO keypoints file into `labels`, in place.

        A keypoints file repeats some objects of the instances file, and adds their keypoints. The
        repeated objects replace the originals, provided that they add keypoints or segmentations.
        """
        crowds = [shape for shape in entry.shapes if shape.is_crowd]
        if not self._is_subset([entry], labels):
            self._join(labels, entry)
            return
        labels[0].splits = labels[0].splits or entry.splits
        has_outlines = any(shape.outline for part in labels for shape in part.shapes)
        adds_information = any(
            shape.keypoints or (shape.outline and not has_outlines) for shape in entry.shapes
        )
        if not adds_information:
            self._ledger.leave_out_entry(entry, COPY)
            return
        self._ledger.leave_out_objects(entry, len(crowds), COPY, entry.place)
        entry.shapes = [shape for shape in entry.shapes if not shape.is_crowd]
        for part in labels:
            is_replaced = self._has_match([part], [entry])
            self._ledger.leave_out_objects(part, int(is_replaced.sum()), COPY, part.place)
            part.shapes = list(itertools.compress(part.shapes, ~is_replaced))
        labels.append(entry)

    def _report_conflict(self, first: ImageEntry, second: ImageEntry) -> None:
        """Reports an error that two annotations of the same image disagree, with advice."""
        case = f"{first.path or first.image}: {first.source}, {second.source}"
        if first.format != second.format:
            flags = sorted({_FLAGS[first.format], _FLAGS[second.format]})
            choices = " or ".join(flag("format", each) for each in flags)
            advice = f"Remove the outdated file, or read only one format with {choices}."
        elif first.source != second.source:
            advice = "Remove the outdated file, or pass the correct file or folder as DATA."
        else:
            advice = "Remove one of the two entries from the file, or restore the missing image."
            case = f"{first.source}: {first.image!r} and {second.image!r} both match {first.path}"
        self._ledger.findings.error(f"Two annotations of one image disagree. {advice}", case)

    def _without_other_exports(self, images: list[Labels]) -> list[Labels]:
        """Finds image files that have identical bytes, and merges or drops their annotations.

        The same image may be stored once per export format, or once per class folder. Each further
        copy is handled by the first of these rules that applies:

        - If it is in the same split as the first copy and labels different classes, the two become
          one image.
        - If it has the same annotation format as the first copy, both are kept. There is a warning
          if their labels differ.
        - If it has the same labels as a copy that is kept, it is dropped.
        - Otherwise its labels conflict, and an error is reported.
        """
        kept = []
        for group in _grouped(images, lambda labels: self._pictures[labels[0]].digest):
            first, *others = sorted(group, key=self._export_preference(group))
            kept_in_group = [first]
            for labels in others:
                entry = labels[0]
                candidates = kept_in_group[:_MAX_COMPARED]
                original = next((other for other in candidates if self._agree(other, labels)), None)
                is_same_split = entry.splits == first[0].splits
                if not original and is_same_split and self._are_complementary(first, labels):
                    first += labels
                    self._ledger.record_image(entry, used=False, reason=COPY.text)
                elif entry.format == first[0].format:
                    kept_in_group.append(labels)
                    if not original:
                        self._ledger.findings.warn(
                            DIFFERENT_LABELS, f"{first[0].place}; {entry.place}"
                        )
                elif original:
                    self._drop_copy(labels, original)
                else:
                    self._report_conflict(first[0], entry)
            kept += kept_in_group
        return kept

    def _export_preference(self, group: list[Labels]) -> Callable[[Labels], tuple[int, int]]:
        """Returns a sort key function that orders identical images by their annotation format.

        `group` holds the annotations of each copy of the image. The format that has the most masks
        and keypoints for this image sorts first. Copies in the same format stay adjacent.
        """
        completeness = collections.Counter[str]()
        if len(group) > 1:
            for entry, *_ in group:
                count = sum(shape.completeness for shape in entry.shapes)
                completeness[entry.format] = max(completeness[entry.format], count)
        return lambda labels: (
            -completeness[labels[0].format],
            self.formats.index(labels[0].format),
        )

    def _without_embedded_copies(self, images: list[Labels]) -> list[Labels]:
        """Drops duplicate images where at least one copy is embedded in an annotation file.

        A TFRecord may hold a re-encoded copy of an image, so the bytes differ. Such a copy is
        recognized by having the same file name (ignoring the extension), image size and boxes.
        """
        kept = []
        for group in _grouped(images, lambda labels: names.stem(labels[0].path or labels[0].image)):
            first, *others = sorted(group, key=self._export_preference(group))
            kept.append(first)
            has_one_per_format = len({labels[0].format for labels in group}) == len(group)
            for labels in others:
                is_same_size = self._pictures[first[0]].size == self._pictures[labels[0]].size
                is_embedded = not (first[0].path and labels[0].path)
                is_candidate = (
                    has_one_per_format and is_same_size and is_embedded and labels[0].shapes
                )
                if is_candidate and self._agree(first, labels):
                    self._drop_copy(labels, first)
                else:
                    kept.append(labels)
        return kept

    def _drop_copy(self, copy: Labels, kept: Labels) -> None:
        """Records that a duplicate image is skipped, together with its annotations.

        `copy` holds the annotations of the skipped image, and `kept` those of the image that it
        duplicates. If `kept` is in no split, such as "train", it takes over the splits of `copy`.
        """
        kept[0].splits = kept[0].splits or copy[0].splits
        for entry in copy:
            self._ledger.leave_out_entry(entry, COPY)
        if copy[0].path:
            self._ledger.leave_out("image", copy[0].path, COPY)

    def _are_complementary(self, first: Labels, second: Labels) -> bool:
        """Returns whether two sets of labels annotate different objects, and so can be combined.

        They cannot be combined if they share an object, or if they have the same boxes under
        different class names.
        """
        if not all(self._may_join(ours, theirs) for ours in first for theirs in second):
            return False
        if self._has_match(first, second).any():
            return False
        first_boxes = self._normalized_boxes(first)
        second_boxes = self._normalized_boxes(second)
        if not (len(first_boxes) and len(second_boxes)):
            return True
        pairs = overlapping(first_boxes, second_boxes)
        is_same_box = pairs.iou > _SAME_OBJECT_IOU
        matched_in_first = np.unique(pairs.first[is_same_box]).size
        matched_in_second = np.unique(pairs.second[is_same_box]).size
        is_renamed = matched_in_first == len(first_boxes) and matched_in_second == len(second_boxes)
        return not is_renamed

    def _may_join(self, first: ImageEntry, second: ImageEntry) -> bool:
        """Returns whether two annotations of an image may be combined, judging by their files.

        There are three cases:

        - Both are in the same file. It must be a CSV or COCO file that spells the image's path in
          two ways.
        - They are per-image files in the same folder. These are never combined, because the
          labelling tool has saved the same image again in another format.
        - Otherwise, the two files must have no class in common. For per-image files, the classes of
          their whole folders are compared.
        """
        if first.source == second.source:  # A table may spell one image in two ways.
            spellings = {
                (names.address(entry.image), names.stem(entry.image)) for entry in (first, second)
            }
            is_one_image = len(spellings) == 1 and first.path == second.path
            return is_one_image and first.format in _LISTS_OF_BOXES
        is_side_by_side = os.path.dirname(first.source) == os.path.dirname(second.source)
        if first.is_sidecar and second.is_sidecar and is_side_by_side:
            return False  # The labelling tool saved the image again, in another format.
        return self._classes[first.origin].isdisjoint(self._classes[second.origin])

    def _agree(self, first: Labels, second: Labels) -> bool:
        """Returns whether two sets of labels have the same objects, by class and box."""
        return self._is_subset(first, second) and self._is_subset(second, first)

    def _is_subset(self, first: Labels, second: Labels) -> bool:
        """Returns whether `second` has every object of `first`, ignoring crowds and empty boxes."""
        return bool(self._has_match(first, second)[self._is_comparable(first)].all())

    def _is_comparable(self, labels: Labels) -> NDArray[np.bool_]:
        """Returns a boolean mask of the objects to include when two annotations are compared.

        The mask is false for crowds and boxes of zero area, because some export formats omit those.
        """
        boxes = self._normalized_boxes(labels)
        is_crowd = np.array([shape.is_crowd for entry in labels for shape in entry.shapes], bool)
        return np.asarray((boxes[:, 2:] > boxes[:, :2]).all(axis=1) & ~is_crowd)

    def _has_match(self, first: Labels, second: Labels) -> NDArray[np.bool_]:
        """Returns, per object in `first`, whether `second` has one with the same class and box."""
        scale = np.tile(self._pictures[first[0]].frame(first[0]), 2)
        first_boxes = self._normalized_boxes(first) * scale
        second_boxes = self._normalized_boxes(second) * scale
        first_classes = np.array([shape.name for entry in first for shape in entry.shapes], str)
        second_classes = np.array([shape.name for entry in second for shape in entry.shapes], str)
        is_same = first_classes[:, None] == second_classes
        for edge, other_edge in zip(first_boxes.T[..., None], second_boxes.T, strict=True):
            is_same &= (edge - EDGE_TOLERANCE < other_edge) & (other_edge < edge + EDGE_TOLERANCE)
        return np.asarray(is_same.any(axis=1))

    def _normalized_boxes(self, labels: Labels) -> NDArray[np.float64]:
        """Returns all boxes in `labels` as [N, 4] (ymin, xmin, ymax, xmax), clipped to [0, 1]."""
        boxes = []
        for entry in labels:
            size = (1, 1)
            if not entry.in_fractions:
                size = self._pictures[entry].frame(entry)
            entry_boxes = np.reshape([shape.box for shape in entry.shapes], (-1, 4))
            boxes.append(entry_boxes / np.tile(size, 2))
        return np.concatenate(boxes).clip(0, 1)


def _grouped(items: Sequence[_Item], key: Callable[[_Item], object]) -> list[list[_Item]]:
    """Groups `items` by `key`, in order of first appearance."""
    groups = collections.defaultdict(list)
    for item in items:
        groups[key(item)].append(item)
    return list(groups.values())


def _formats_by_coverage(entries: Sequence[ImageEntry]) -> list[str]:
    """Returns the names of the annotation formats in `entries`, those with most images first.

    Ties go to a format that divides its images into splits, and then to the order of `FORMATS`.
    """

    def coverage(name: str) -> tuple[int, bool]:
        in_format = [entry for entry in entries if entry.format == name]
        images = {entry.path or entry for entry in in_format}
        splits = {frozenset(entry.splits) for entry in in_format}
        return len(images), len(splits) > 1

    used = {entry.format for entry in entries}
    return sorted((each.name for each in FORMATS if each.name in used), key=coverage, reverse=True)

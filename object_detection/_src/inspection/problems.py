"""Checks labels for mistakes without a model, and links each warning to its images."""

import collections
import itertools
import statistics
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from object_detection._src.base.groups import connected_groups
from object_detection._src.base.wording import counted, flag
from object_detection._src.data.splits import near_copies
from object_detection._src.inspection.reading import InspectedData
from object_detection._src.structures.overlaps import overlapping

_TINY_PIXELS = 4
_SAME_OBJECT_IOU = 0.9
# A class is rare with fewer boxes than this, and with at most this share of the median class's.
_RARE_BOXES = 30
_RARE_SHARE = 0.1
_MAX_PIECES = 8  # Of a case's text, among which `CaseLinks` looks for a path.


class Place(NamedTuple):
    """The image, and optionally the objects in it, that a warning or an error refers to."""

    image: int  # An index into `InspectedData.images`.
    rows: Sequence[int] = ()  # Indices into the image's shapes. Empty for the whole image.


class _Case(NamedTuple):
    message: str
    place: Place
    detail: str


class CaseLinks:
    """Finds the images that a warning is about, so that `inspect`'s HTML page can link to them.

    A warning lists its cases, each a line of text such as "a.jpg: the box is empty". The image is
    found from the file path in that text, unless `add` has recorded it.
    """

    def __init__(self, data: InspectedData) -> None:
        self._places: dict[str, Place] = {}
        self._images: dict[str, int] = {}
        for index, image in enumerate(data.images):
            parts = image.sample.parts if image.sample else ()
            entries = [part.entry for part in parts]
            texts = [entry.place for entry in entries if entry.image]
            texts += [entry.source for entry in entries if entry.is_sidecar]
            for text in filter(None, [image.path, image.entry.path, *texts]):
                self._images.setdefault(text, index)

    def add(self, case: str, place: Place) -> None:
        """Records that `case`, one line of a warning, is about the image and objects in `place`."""
        known = self._places.get(case)
        if known and known.image == place.image:
            place = Place(place.image, sorted({*known.rows, *place.rows}))
        self._places[case] = place

    def places(self, case: str) -> list[Place]:
        """Returns the images that `case`, one line of a warning, is about.

        Unless `add` has recorded the line, the images are found from its paths. The line may have
        the form "PATH", "PATH: DETAIL" or "PATH; PATH".
        """
        if case in self._places:
            return [self._places[case]]
        images = [self._image_at_start(text) for text in (case, *case.split("; "))]
        return [Place(image) for image in dict.fromkeys(images) if image is not None]

    def _image_at_start(self, text: str) -> int | None:
        pieces = text.split(": ", _MAX_PIECES)
        starts = (": ".join(pieces[:count]) for count in range(len(pieces), 0, -1))
        return next((self._images[start] for start in starts if start in self._images), None)


def near_copy_groups(data: InspectedData) -> list[list[int]]:
    """Returns the groups of labelled images that look alike. Groups that span splits come first."""
    samples = data.labelled.samples
    if not samples:
        return []
    first_by_digest: dict[str, int] = {}
    identical = [
        (first_by_digest.setdefault(sample.picture.digest, index), index)
        for index, sample in enumerate(samples)
    ]
    similar = near_copies.near_copy_pairs(near_copies.appearances_of(samples))
    groups = connected_groups(len(samples), itertools.chain(identical, similar))
    groups = [group for group in groups if len(group) > 1]
    return sorted(groups, key=lambda group: len({data.images[i].split for i in group}) == 1)


def check_labels(data: InspectedData, copies: Sequence[Sequence[int]]) -> CaseLinks:
    """Adds warnings about suspicious labels to `data.findings`, and links them to their images.

    `copies` are the groups of near-duplicate images, as indices into `data.images`.
    """
    links = CaseLinks(data)
    cases = itertools.chain(_rare_classes(data), _doubtful_boxes(data), _near_copies(data, copies))
    for message, place, detail in cases:
        case = f"{data.images[place.image].path}: {detail}"
        data.findings.warn(message, case)
        links.add(case, place)
    return links


def _rare_classes(data: InspectedData) -> Iterator[_Case]:
    """Yields a warning for each object whose class is rare, or absent from the training split."""
    samples = data.labelled.samples
    totals = collections.Counter(
        data.class_ids[shape.name] for sample in samples for shape in sample.objects
    )
    trained = {data.class_ids[shape.name] for sample in data.training for shape in sample.objects}
    if not totals:
        return
    most = min(_RARE_BOXES - 1, _RARE_SHARE * statistics.median_high(totals.values()))
    rare_message = (
        "Some classes have far fewer boxes than the others. If a class name is a typing mistake, "
        "correct it. Otherwise label more examples, merge classes with "
        f"{flag('rename_classes', 'OLD=NEW')}, or list the classes to keep with {flag('classes')}."
    )
    untrained_message = (
        "Some classes have no box in the training split, so a model cannot learn them. Label "
        "these classes in some training images."
    )
    for index, image in enumerate(data.images):
        for row, shape in enumerate(image.shapes):
            if shape.is_crowd:
                continue
            class_id = data.class_ids[shape.name]
            is_rare = totals[class_id] <= most
            is_untrained = bool(trained) and class_id not in trained
            if is_rare:
                message = rare_message
            elif is_untrained:
                message = untrained_message
            else:
                continue
            detail = f"{data.names[class_id]!r}, which has {counted(totals[class_id], 'box')}"
            yield _Case(message, Place(index, [row]), detail)


def _doubtful_boxes(data: InspectedData) -> Iterator[_Case]:
    """Yields the boxes that are tiny, and the pairs of boxes that are nearly the same."""
    for index, image in enumerate(data.images):
        sample = image.sample
        if sample is None:
            continue
        shapes = sample.shapes
        rows = np.flatnonzero([not shape.is_crowd for shape in shapes]).tolist()
        boxes = sample.boxes[rows]
        sizes = (boxes[:, 2:] - boxes[:, :2]) * sample.picture.size
        for row, (height, width) in zip(rows, sizes.round(1).tolist(), strict=True):
            if min(height, width) < _TINY_PIXELS:
                yield _Case(
                    f"Some boxes are under {_TINY_PIXELS} pixels wide or high. Remove any that "
                    "were drawn by accident.",
                    Place(index, [row]),
                    f"{shapes[row].name!r} of {width:g}x{height:g} pixels",
                )
        if len(rows) < 2:
            continue
        for first, second, iou in zip(*overlapping(boxes, boxes), strict=True):
            if first < second and iou >= _SAME_OBJECT_IOU:
                pair = [rows[first], rows[second]]
                yield _Case(
                    "Two boxes are nearly the same. Check whether one object is labelled twice.",
                    Place(index, pair),
                    " and ".join(repr(shapes[row].name) for row in pair),
                )


def _near_copies(data: InspectedData, groups: Sequence[Sequence[int]]) -> Iterator[_Case]:
    """Yields a warning for each near-duplicate image. It names another image of the same group."""
    for group in groups:
        first_by_split: dict[str, int] = {}
        for index in group:
            first_by_split.setdefault(data.images[index].split, index)
        if len(first_by_split) > 1:
            message = (
                "Some images have near-duplicates in another split, so evaluation scores will be "
                "too high. Keep each group of near-duplicates in one split."
            )
        else:
            message = (
                "Some images have near-duplicates in the same split, so they add little variety "
                "to the data."
            )
        for index in group:
            own_split = data.images[index].split
            elsewhere = [first for split, first in first_by_split.items() if split != own_split]
            beside = [each for each in group[:2] if each != index]
            other = data.images[(elsewhere or beside)[0]]
            yield _Case(message, Place(index), f"resembles {other.path} ({other.split})")

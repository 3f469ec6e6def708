"""Tells images without objects from images that nobody has labelled yet."""

import collections
import os
import re
from collections.abc import Sequence

from object_detection._src.base.wording import counted
from object_detection._src.datasets import leftovers, names
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.discovery import Reading
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.formats import YOLO
from object_detection._src.datasets.ledger import Reason
from object_detection._src.datasets.samples import CheckedSample

# Ultralytics advises up to a tenth of backgrounds. Beyond that, labelling is likely unfinished.
_MOST_BACKGROUNDS = 0.1
_SKIPPED = Reason("no objects, and --unlabelled_images skip")


def find_backgrounds(reading: Reading, folder: Folder) -> list[ImageEntry]:
    """Returns an empty entry for each image that has no annotation because it has no objects."""
    choice = folder.options.unlabelled_images
    labelled = {entry.path for entry in reading.matches}
    unlabelled = [path for path in folder.images if path not in labelled]
    if choice == "background":
        homes = {os.path.dirname(path) for path in labelled if path}
        embedded = {names.stem(entry.image) for entry in reading.matches if not entry.path}
        candidates = [
            path
            for path in unlabelled
            if names.stem(path) not in embedded
            and (os.path.dirname(path) in homes or not leftovers.is_aside(path, folder))
        ]
    elif choice == "skip":
        candidates = []
    else:
        candidates = _yolo_backgrounds(unlabelled, reading, folder)
    if not candidates:
        return []
    doubtful = _stems_with_unused_labels(reading, folder)
    paths = [path for path in candidates if names.stem(path) not in doubtful]
    if paths:
        folder.ledger.findings.note(
            f"Images without a label file, which are learnt as background: {len(paths):,}"
        )
    return [ImageEntry("", path, format=YOLO.name, is_sidecar=True, path=path) for path in paths]


def settle_empty_images(samples: Sequence[CheckedSample], folder: Folder) -> list[CheckedSample]:
    """Returns the samples to use. COCO, CVAT and others list unlabelled images as empty ones."""
    ledger = folder.ledger
    empty = [sample for sample in samples if not sample.shapes]
    if folder.options.unlabelled_images == "skip":
        for sample in empty:
            ledger.settle_image(sample.entry, used=False, reason=_SKIPPED.text)
            for part in sample.parts:
                ledger.leave_out("file", part.entry.source, _SKIPPED)
        return [sample for sample in samples if sample.shapes]
    if folder.options.unlabelled_images is None and 2 * len(empty) > len(samples):
        ledger.findings.warn(
            f"The annotations give no objects for {len(empty):,} of "
            f"{counted(len(samples), 'image')}, which makes them background. If they are not "
            "labelled yet, add --unlabelled_images skip."
        )
    return list(samples)


def _yolo_backgrounds(unlabelled: Sequence[str], reading: Reading, folder: Folder) -> list[str]:
    """Returns the images whose missing label file is YOLO's way to say that they are empty."""
    by_home = collections.defaultdict(list)
    for entry in reading.matches:
        by_home[os.path.dirname(entry.path or "")].append(entry)
    orphaned = {
        names.address(folder.relative(entry.source))
        for entry in reading.entries
        if entry.format == YOLO.name and not entry.path
    }
    # A tool that writes an empty file for one background writes one for each.
    limits = {
        home: _MOST_BACKGROUNDS / (1 - _MOST_BACKGROUNDS) * len(entries)
        for home, entries in by_home.items()
        if all(entry.format == YOLO.name and entry.num_objects for entry in entries)
    }
    counts = collections.Counter(map(os.path.dirname, unlabelled))
    return [
        path
        for path in unlabelled
        if counts[os.path.dirname(path)] <= round(limits.get(os.path.dirname(path), 0), 6)
        and names.address(folder.relative(path)) not in orphaned
    ]


def _stems_with_unused_labels(reading: Reading, folder: Folder) -> set[str]:
    """Returns the stems of the images that an unmatched annotation or an unread file may label."""
    lost = (e for e in reading.entries if e.num_objects and not e.path and not e.read_embedded)
    stems = {names.stem(name) for entry in lost for name in (entry.image, entry.source)}
    for path in folder.files:
        if path not in reading.files and not names.split_in(names.stem(path)):
            name = names.name(path)  # It may start with its image's, as in 7_labels.txt.
            stems |= {name[: end.start()] for end in re.finditer(r"[\W_]", name)}
            stems |= leftovers.images_named_in(path, folder) or set()
    return stems

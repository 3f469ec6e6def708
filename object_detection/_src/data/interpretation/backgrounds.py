"""Distinguishes background images, which have no objects, from images that are not labelled yet."""

import collections
import os
import re
from collections.abc import Sequence

from object_detection._src.base.wording import counted, flag
from object_detection._src.data.folders import names
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Reason
from object_detection._src.data.formats.annotations import ImageEntry
from object_detection._src.data.formats.registry import FORMATS
from object_detection._src.data.ingest import leftovers
from object_detection._src.data.ingest.discovery import Reading
from object_detection._src.data.ingest.samples import CheckedSample

# Ultralytics advises up to 10% background images. More suggests that labelling is unfinished.
_MAX_BACKGROUND_FRACTION = 0.1
_OMITTING_FORMATS = [form.name for form in FORMATS if form.omits_backgrounds]


def find_backgrounds(reading: Reading, folder: Folder) -> list[ImageEntry]:
    """Finds the unannotated images to use as background images (negative examples).

    Returns an `ImageEntry` without objects for each. The --unlabelled_images flag decides whether
    unannotated images are used. Without the flag, they are used only in YOLO data, where an image
    without objects need not have a label file.

    An image is never used if it may have labels after all: in a file that was not parsed, or in an
    annotation that could not be matched to an image.
    """
    choice = folder.options.get("unlabelled_images")
    labelled = {entry.path for entry in reading.matches}
    unlabelled = [path for path in folder.images if path not in labelled]
    if choice == "background":
        labelled_directories = {os.path.dirname(path) for path in labelled if path}
        embedded = {names.stem(entry.image) for entry in reading.matches if not entry.path}
        candidates = [
            path
            for path in unlabelled
            if names.stem(path) not in embedded
            and (
                os.path.dirname(path) in labelled_directories
                or not leftovers.is_auxiliary_image(path, folder)
            )
        ]
    elif choice == "skip":
        candidates = []
    else:
        candidates = _omitted_backgrounds(unlabelled, reading, folder)
    if not candidates:
        return []
    maybe_labelled = _stems_with_unused_labels(reading, folder)
    paths = [path for path in candidates if names.stem(path) not in maybe_labelled]
    if paths:
        folder.ledger.findings.note(
            f"Images without a label file are used as background images ({len(paths):,} found)"
        )
    form = _OMITTING_FORMATS[0]
    return [ImageEntry("", path, format=form, is_sidecar=True, path=path) for path in paths]


def skip_or_warn_of_empty_images(
    samples: Sequence[CheckedSample], folder: Folder
) -> list[CheckedSample]:
    """Returns `samples`, minus the images without objects if --unlabelled_images is "skip".

    If the flag is not given and most images have no objects, a warning is given. Such images may
    not be labelled yet, because COCO, CVAT and other formats store an unlabelled image in the same
    way as an image without objects.
    """
    ledger = folder.ledger
    empty = [sample for sample in samples if not sample.shapes]
    if folder.options.get("unlabelled_images") == "skip":
        for sample in empty:
            sample.leave_out(Reason(f"no objects, and {flag('unlabelled_images', 'skip')}"))
        return [sample for sample in samples if sample.shapes]
    if folder.options.get("unlabelled_images") is None and 2 * len(empty) > len(samples):
        ledger.findings.warn(
            f"The annotations list no objects for {len(empty):,} of "
            f"{counted(len(samples), 'image')}, so those are used as background images. If the "
            f"images are not labelled yet, add {flag('unlabelled_images', 'skip')}."
        )
    return list(samples)


def _omitted_backgrounds(unlabelled: Sequence[str], reading: Reading, folder: Folder) -> list[str]:
    """Returns the images in `unlabelled` that are probably background images, without objects.

    In YOLO's format, an image without objects need not have a label file. A directory's unlabelled
    images are taken to have no objects if all of the following hold:

    - All its labelled images have non-empty label files in such a format.
    - At most 10% of its images are unlabelled.
    - Every file in the corresponding label directory was matched to an image.
    """
    by_directory = collections.defaultdict(list)
    for entry in reading.matches:
        by_directory[os.path.dirname(entry.path or "")].append(entry)
    orphaned = {
        names.address(folder.relative(entry.source))
        for entry in reading.entries
        if entry.format in _OMITTING_FORMATS and not entry.path
    }
    # A tool that writes an empty label file for one background image does so for all of them.
    limits = {
        directory: _MAX_BACKGROUND_FRACTION / (1 - _MAX_BACKGROUND_FRACTION) * len(entries)
        for directory, entries in by_directory.items()
        if all(entry.format in _OMITTING_FORMATS and entry.num_objects for entry in entries)
    }
    counts = collections.Counter(map(os.path.dirname, unlabelled))
    return [
        path
        for path in unlabelled
        if counts[os.path.dirname(path)] <= round(limits.get(os.path.dirname(path), 0), 6)
        and names.address(folder.relative(path)) not in orphaned
    ]


def _stems_with_unused_labels(reading: Reading, folder: Folder) -> set[str]:
    """Returns the names, without extension, of images whose labels may exist but were not used.

    Such labels may be in an annotation that matched no image, or in a file that was not parsed.
    """
    unmatched = [
        entry
        for entry in reading.entries
        if entry.num_objects and not entry.path and not entry.read_embedded
    ]
    stems = {names.stem(name) for entry in unmatched for name in (entry.image, entry.source)}
    for path in folder.files:
        if path not in reading.files and not names.split_in(names.stem(path)):
            # A label file's name may start with its image's stem, as in 7_labels.txt.
            name = names.name(path)
            stems |= {name[: end.start()] for end in re.finditer(r"[\W_]", name)}
            stems |= leftovers.images_named_in(path, folder) or set()
    return stems

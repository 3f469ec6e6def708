"""Reports unreadable annotations, missing images, and the images and files that stay unused."""

import collections
import os
import re
from collections.abc import Collection, Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.data.folders import names
from object_detection._src.data.folders.archives import is_archive
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Reason
from object_detection._src.data.formats.annotations import ImageEntry
from object_detection._src.data.formats.registry import FORMATS
from object_detection._src.data.ingest.discovery import MISSING, Reading
from object_detection._src.data.ingest.samples import advice_on_backgrounds

_EXTENSIONS_SHOWN = 5
_TEXT = (".json", ".jsonl", ".ndjson", ".manifest", ".xml", ".csv", ".tsv", ".txt")
_OTHER_LABELS = (".xlsx", ".xls", ".ods", ".parquet", ".mat", ".tar", ".tgz", ".gz", ".7z", ".rar")
_OTHER_IMAGES = (".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".jp2", ".jxl", ".exr", ".psd")
# Separates file names in text of unknown format. A space counts only after a file extension.
_DELIMITERS = re.compile(r"""[\r\n\t,;|"'<>]|(?<=\.\w{3}) |(?<=\.\w{4}) """)

_UNREADABLE = Reason("cannot be read", "Some files cannot be read, so they are left out.")
_UNKNOWN = Reason(
    "unknown format",
    "Some files are in an unsupported format, so they are left out. If they contain annotations "
    "or a split list, convert them to a supported format.",
)
_EMPTY = Reason(
    "empty",
    "Some files are empty, so they are left out. If they should contain labels, export them again.",
)
_ARCHIVE = Reason(
    "archive",
    "The data folder has zip files, which are left out. If they contain more data, unzip them.",
)
_UNSUPPORTED = Reason(
    "unknown image format", "Some images are in an unsupported format, so they are left out."
)
UNLABELLED = "no annotation"  # The reason for leaving out an image without labels.


def report_failures(reading: Reading, folder: Folder) -> None:
    """Reports each file that could not be parsed.

    The report is an error if skipping the file could lose annotations, and otherwise a warning. A
    file in a known but unsupported format is skipped silently if its image has labels in another
    format.
    """
    labelled = {entry.path for entry in reading.matches}
    unlabelled = {names.stem(path) for path in folder.images if path not in labelled}
    for failure in reading.failures:
        stems = _sidecar_image_stems(failure.path, folder) or images_named_in(failure.path, folder)
        if stems is None:  # Text in an unknown encoding may be about any image.
            stems = set() if failure.path.lower().endswith(".txt") else unlabelled
        if failure.is_certain or stems & unlabelled or not reading.matches:
            folder.ledger.findings.error(failure.heading, failure.message)
            folder.ledger.leave_out("file", failure.path, Reason(_UNREADABLE.text))
        elif failure.other_format and _sidecar_image_stems(failure.path, folder):
            reason = Reason(f"{failure.other_format} labels of images that have other labels")
            folder.ledger.leave_out("file", failure.path, reason)
        else:
            folder.ledger.leave_out("file", failure.path, _UNREADABLE, failure.message)


def report_missing_images(reading: Reading, folder: Folder) -> None:
    """Reports each annotation whose image is missing, or is in an unsupported format.

    A missing image normally causes a warning. It causes an error if none of the annotated images
    were found.
    """
    unsupported = {
        names.stem(path): path for path in folder.files if path.lower().endswith(_OTHER_IMAGES)
    }
    for entry in reading.missing:
        image_path = unsupported.get(names.stem(entry.image or entry.source))
        if image_path:
            folder.ledger.leave_out_entry(entry, _UNSUPPORTED, f"{image_path}: convert it to PNG")
            continue
        image = repr(entry.image) if entry.image else "its image"
        case = f"{entry.source}: {image}"
        if reading.matches:
            folder.ledger.leave_out_entry(entry, MISSING, case)
        else:
            problem = f"The annotated images are missing. Put the images under {folder.root}."
            folder.ledger.findings.error(problem, case)


def record_unused(reading: Reading, used: Sequence[ImageEntry], folder: Folder) -> None:
    """Records the reason why each unused image and file of a data set is left out.

    The reasons go to `folder.ledger`, the log of used and skipped data. A file counts as unused if
    that log does not list it yet.

    Args:
        reading: The parsed annotation files.
        used: The annotations of each usable image.
        folder: The data set's files.
    """
    ledger = folder.ledger
    embedded = {names.stem(entry.image) for entry in used if entry.read_embedded}
    labelled_folders = {os.path.dirname(entry.path) for entry in used if entry.path}
    has_numeric_classes = any(shape.name.isdecimal() for entry in used for shape in entry.shapes)
    is_skipped = folder.options.get("unlabelled_images") == "skip"
    unlabelled = set()
    for path in folder.images:
        if path in ledger:
            continue
        unlabelled.add(names.stem(path))
        is_among_labelled = os.path.dirname(path) in labelled_folders
        if names.stem(path) in embedded:
            reason = Reason("also embedded in an annotation file")
        elif names.is_mask(path) and not is_among_labelled:
            reason = Reason("a mask, which is not read")
        elif is_skipped or (not is_among_labelled and is_auxiliary_image(path, folder)):
            reason = Reason(UNLABELLED)
        else:
            reason = Reason(
                UNLABELLED,
                "Some images have no annotation, so they are left out. If they show no objects, "
                f"add {flag('unlabelled_images', 'background')}.",
            )
        ledger.leave_out("image", path, reason)
    for path in folder.files:
        if path in ledger:
            continue
        if has_numeric_classes and _is_class_list(path, folder):
            ledger.leave_out("file", path, _unused_class_list())
        ledger.leave_out("file", path, _reason_for_unused_file(path, reading, unlabelled, folder))


def no_annotations_error(reading: Reading, folder: Folder) -> str:
    """Returns the error message for a data set in which no usable annotation was found."""
    if any(reading.entries):
        return (
            f"No annotation in {folder.named_file or folder.root} can be used. See the warnings "
            "above."
        )
    if reading.files:
        return (
            f"The annotation file {next(iter(reading.files))} lists no image. Export the labels "
            "again."
        )
    if folder.options.get("format"):
        return (
            f"{folder.named_file or folder.root} has no annotations in the format given by "
            f"{flag('format', folder.options['format'])}. Choose another format, or omit "
            f"{flag('format')}."
        )
    if folder.named_file:
        problem = f"{folder.named_file} holds no annotations in a known format"
    else:
        paths = (*folder.images, *folder.files)
        endings = collections.Counter(os.path.splitext(path)[1] or "other" for path in paths)
        counts = ", ".join(
            f"{count:,} {ending}" for ending, count in endings.most_common(_EXTENSIONS_SHOWN)
        )
        problem = (
            f"{folder.root} holds no annotations in a known format (its files: {counts or 'none'})"
        )
    message = (
        f"{problem}. Extract any archives (only zip files are read directly), or export the "
        f"labels as one of: {', '.join(form.name for form in FORMATS)}. A CSV file needs the "
        "columns filename, class, xmin, ymin, xmax and ymax."
    )
    if folder.images and not (folder.files or folder.options.get("unlabelled_images")):
        message += f" {advice_on_backgrounds()}"
    return message


def is_auxiliary_image(path: str, folder: Folder) -> bool:
    """Returns whether an unlabelled image is probably not meant to be part of the data set.

    This is true in three cases:

    - The image is a segmentation mask.
    - The image is a visualization that this package drew.
    - The user gave the path of one annotation file rather than a folder, so that only the images
      that this file lists are wanted.
    """
    parent = os.path.dirname(path)
    is_drawing = {parent, os.path.dirname(parent)} & folder.result_folders
    return bool(folder.named_file or is_drawing or names.is_mask(path))


def _reason_for_unused_file(
    path: str, reading: Reading, unlabelled: Collection[str], folder: Folder
) -> Reason:
    """Returns why a non-image file is left out, with a warning if the file may hold labels.

    `unlabelled` holds the file names, without extension, of the images that have no annotation.
    """
    lower_path = path.lower()
    if path in reading.files:
        return Reason("lists no image")
    if folder.named_file:
        return Reason("not the file that was named")
    if is_archive(path):
        return _ARCHIVE
    if folder.options.get("format") and lower_path.endswith((*_TEXT, ".record", ".tfrecord")):
        return Reason(f"does not match {flag('format', folder.options['format'])}")
    if lower_path.endswith(_OTHER_IMAGES):
        return _UNSUPPORTED
    has_label_extension = lower_path.endswith((*_TEXT, ".pbtxt", ".yaml", ".record", ".tfrecord"))
    if has_label_extension and _is_empty(path, folder):
        return _EMPTY
    image_stems = _sidecar_image_stems(path, folder)
    if image_stems:
        may_hold_labels = any(stem in unlabelled for stem in image_stems)
    else:
        is_split = bool(names.split_in(names.stem(path))) or "split" in names.stem(path)
        may_hold_labels = (
            lower_path.endswith(_OTHER_LABELS)
            or (is_split and lower_path.endswith(_TEXT))
            or bool(images_named_in(path, folder))
        )
    is_own_output = os.path.dirname(path) in folder.result_folders
    if may_hold_labels and not is_own_output:
        return _UNKNOWN
    return Reason("no annotations")


def _unused_class_list() -> Reason:
    """Returns the reason, for the user, why a file of class names such as classes.txt is unused.

    The reason is that such a file applies only to YOLO labels, and the data has none.
    """
    return Reason(
        "a class list without YOLO files",
        "Some class lists are ignored, because they apply only to YOLO labels. The numeric class "
        "ids in the annotations are used as class names. To name the classes, add "
        f"{flag('rename_classes', '0=cat,1=dog')}.",
    )


def _is_class_list(path: str, folder: Folder) -> bool:
    return any(form.is_class_list and form.is_class_list(path, folder) for form in FORMATS)


def _is_empty(path: str, folder: Folder) -> bool:
    try:
        return folder.size(path) == 0
    except OSError:
        return False


def _sidecar_image_stems(path: str, folder: Folder) -> set[str]:
    """Returns the names, without extension, of the images that a file is named after.

    For example, if the data set has a.jpg, both a.xml and a.jpg.xml give {"a"}.
    """
    stem = names.stem(path)
    return {each for each in (stem, names.stem(stem)) if each in folder.by_stem}


def images_named_in(path: str, folder: Folder) -> set[str] | None:
    """Returns the names, without extension, of the data set's images that a text file mentions.

    The text may be in any format. The result is empty if the extension is not that of a text file,
    and None if the file cannot be read as text.
    """
    if not path.lower().endswith(_TEXT):
        return set()
    try:
        text = Document(path, folder).text
    except UserError:
        return None
    words = filter(names.is_image, map(str.strip, _DELIMITERS.split(text)))
    return {stem for stem in map(names.stem, words) if stem in folder.by_stem}

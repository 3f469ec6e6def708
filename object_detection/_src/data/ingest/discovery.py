"""Parses a data set's annotation files, and finds the image file for each annotated image."""

import collections
import os
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace

from object_detection._src.base.errors import UserError
from object_detection._src.base.progress import Counter
from object_detection._src.base.wording import flag
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document, OtherFormatError, UnreadableError
from object_detection._src.data.folders.folder import Folder
from object_detection._src.data.folders.ledger import Ledger, Reason
from object_detection._src.data.formats.annotations import (
    BACKGROUND,
    IGNORE,
    AnnotationFile,
    ImageEntry,
)
from object_detection._src.data.formats.registry import (
    FORMATS,
    INDEXES,
    AnnotationFormat,
    formats_to_read,
    is_index,
)
from object_detection._src.data.ingest.matching import ImageMatch, ImageMatcher

MISSING = Reason(
    "image missing", "Some annotated images are missing, so their annotations are left out."
)
_AMBIGUOUS = Reason(
    "several images of that name",
    "Some annotations match several images with the same file name, so they are left out. Add the "
    "folder to each image name in the annotations, or move the annotation files next to their "
    "images.",
)
_NOT_LABELLED = Reason(
    "not labelled",
    "Some images are listed in an annotation file but not labelled, so they are left out.",
)
_HOLE = Reason(f"labelled {BACKGROUND}, which is not a class")
_FORMATS_BY_NAME = {form.name: form for form in FORMATS}


@dataclass(frozen=True)
class Failure:
    """A file that may hold annotations but could not be parsed, with the error message."""

    path: str
    message: str
    is_certain: bool  # Whether the file is known to be in a format that annotates many images.
    heading: str = "Some annotation files cannot be read."
    other_format: str | None = None  # The file's format, if it is known but not supported.


@dataclass
class Reading:
    """A data set's parsed annotation files, and the image files matched to the annotations."""

    files: dict[str, AnnotationFile] = field(default_factory=dict)  # By path.
    failures: list[Failure] = field(default_factory=list)
    # The entries whose image was found or is embedded, each with the result of the search.
    matches: dict[ImageEntry, ImageMatch] = field(default_factory=dict)
    missing: list[ImageEntry] = field(default_factory=list)  # Entries whose image was not found.

    @property
    def entries(self) -> Iterator[ImageEntry]:
        """The per-image annotations from all files, including those whose image is missing."""
        return (entry for annotations in self.files.values() for entry in annotations.entries)


def parse_files(folder: Folder) -> Reading:
    """Parses the annotation files in `folder`. The result has no matches to images yet."""
    for index in INDEXES:
        index.include_folders(folder)
    reading = Reading()
    formats = formats_to_read(folder.options.get("format"))
    file_formats = [form for form in formats if not form.find_label_images]
    is_one_file = folder.named_file and not is_index(folder.named_file)
    paths = folder.files
    if is_one_file:
        paths = [str(folder.named_file)]
    paths = [path for path in paths if path.startswith(folder.scope)]
    for path in Counter("Reading annotations", len(paths)).over(paths):
        if "submission" in names.stem(path) and not is_one_file and path.lower().endswith(".csv"):
            folder.ledger.leave_out("file", path, Reason("a competition's sample submission"))
        else:
            _read_document(Document(path, folder), file_formats, reading)
    has_objects = any(entry.num_objects for entry in reading.entries)
    if folder.is_complete and not (has_objects or folder.named_file):
        _read_label_images(folder, formats, reading)
    if folder.options.get("box_format") and not any(
        _FORMATS_BY_NAME[entry.format].takes_box_format for entry in reading.entries
    ):
        applicable = ", ".join(form.name for form in FORMATS if form.takes_box_format)
        folder.ledger.findings.warn(
            f"The option {flag('box_format')} has no effect: it applies only to these formats: "
            f"{applicable}."
        )
    return reading


def classes_by_origin(entries: Iterable[ImageEntry]) -> dict[tuple[str, str], set[str]]:
    """Returns the class names that are used in each annotation file or folder of such files.

    The keys are values of `ImageEntry.origin`: (format name, path). The path is that of the
    annotation file, or of its folder if the format has one annotation file per image.
    """
    classes: dict[tuple[str, str], set[str]] = collections.defaultdict(set)
    for entry in entries:
        classes[entry.origin].update(shape.name for shape in entry.shapes if shape.name != IGNORE)
    return classes


def _read_label_images(
    folder: Folder, formats: Iterable[AnnotationFormat], reading: Reading
) -> None:
    """Parses the image files that hold labels, such as instance masks, into `reading`."""
    for form in formats:
        if not form.find_label_images:
            continue
        try:
            paths = form.find_label_images(folder)
        except UserError as error:
            reading.failures.append(Failure(folder.root, str(error), is_certain=True))
            continue
        folder.treat_as_annotations(paths)
        for path in Counter("Reading masks", len(paths)).over(paths):
            _read_document(Document(path, folder), [form], reading)


def _read_document(
    document: Document, formats: Iterable[AnnotationFormat], reading: Reading
) -> None:
    """Parses a file with the first of `formats` that accepts it, and adds the result to `reading`.

    A file that cannot be parsed is added to `reading.failures`. A file that matches no annotation
    format is ignored.
    """
    path = document.path
    failure = None
    for form in formats:
        if not path.lower().endswith(form.endings):
            continue
        try:
            annotations = _parse_as(document, form)
        except OtherFormatError as error:
            heading = _unsupported_format_heading(error.name)
            failure = Failure(
                path, str(error), is_certain=False, heading=heading, other_format=error.name
            )
            continue
        except UnreadableError as error:
            failure = failure or Failure(path, str(error), is_certain=False)
            continue
        except UserError as error:
            is_certain = not (form.has_sidecars or form.is_secondary)
            failure = Failure(path, str(error), is_certain=is_certain)
            break
        if annotations is not None:
            reading.files[path] = annotations
            for entry in annotations.entries:
                entry.format = form.name
            apply_reserved_labels(annotations, document.folder.ledger)
            return
    if failure:
        reading.failures.append(failure)


def _unsupported_format_heading(name: str | None) -> str:
    """Returns the first line of the error for label files in an unsupported text format.

    `name` is the format's name, such as "MOT", or None if the format was not recognized.
    """
    problem = "Some text files seem to hold labels, but are in no known format."
    if name:
        problem = f"Some text files look like {name} labels, which are not supported."
    return f"{problem} Convert them to a known format: {', '.join(form.name for form in FORMATS)}."


def apply_reserved_labels(annotations: AnnotationFile, ledger: Ledger) -> None:
    """Turns "__ignore__" objects into ignored regions, and removes "_background_" objects.

    These two class names are reserved by LabelMe. `annotations` is changed in place, and the
    removals are recorded in `ledger`, the log of used and skipped data.
    """
    annotations.classes = [name for name in annotations.classes if name not in (IGNORE, BACKGROUND)]
    for entry in annotations.entries:
        shapes = [shape for shape in entry.shapes if shape.name != BACKGROUND]
        ledger.leave_out_objects(entry, len(entry.shapes) - len(shapes), _HOLE, entry.place)
        for index, shape in enumerate(shapes):
            if shape.name == IGNORE:
                shapes[index] = replace(shape, is_crowd=True, may_be_object=False)
        entry.shapes = shapes


def _parse_as(document: Document, form: AnnotationFormat) -> AnnotationFile | None:
    """Parses a file in the given format, or returns None if the file is not in that format.

    Raises:
        UserError: The file is in this format, but is malformed.
    """
    try:
        return form.read(document)
    except UserError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        # JSON can hold any structure, and checking every access would clutter the format readers.
        problem = str(error)
        if isinstance(error, KeyError):
            problem = f"the key {error} is missing"
        message = (
            f"{document.path} is not valid {form.name}: {problem}. Export the annotations again."
        )
        raise UserError(message) from None


def match_images(reading: Reading, folder: Folder, matcher: ImageMatcher) -> None:
    """Finds each annotation's image file, and fills in `reading.matches` and `reading.missing`.

    Two kinds of annotation are skipped: one that marks its image as not labelled yet, and one that
    matches several image files. Both are recorded in `folder.ledger`, the log of used and skipped
    data.
    """
    classes = classes_by_origin(reading.entries)
    ledger = folder.ledger
    matches: dict[ImageEntry, ImageMatch] = {}
    for entry in reading.entries:
        if entry.read_embedded and not entry.is_sidecar:
            # A TFRecord holds its own images, so image files beside it are irrelevant.
            matches[entry] = ImageMatch([])
        else:
            matches[entry] = matcher.find(entry, classes[entry.origin])
    matched_addresses = {match.address for match in matches.values() if _is_certain(match)}
    _mark_empty_files_unlabelled(reading, classes)
    for entry, match in matches.items():
        if entry.read_embedded:
            entry.path = match.paths[0] if _is_certain(match) else None
            reading.matches[entry] = match
        elif not entry.is_labelled:
            reason = _NOT_LABELLED
            if folder.options.get("unlabelled_images") is not None:
                reason = Reason(_NOT_LABELLED.text)  # The user has decided, so there is no warning.
            ledger.leave_out_entry(entry, reason)
        elif len(match.paths) > 1:
            candidates = " or ".join(map(folder.relative, match.paths[:2]))
            ledger.leave_out_entry(entry, _AMBIGUOUS, f"{entry.place}: {candidates}")
        elif (
            not match.paths
            or _belongs_to_other_subset(match, matcher, matched_addresses)
            or _belongs_to_other_split(entry, match, matcher)
        ):
            reading.missing.append(entry)
        else:
            entry.path = match.paths[0]
            reading.matches[entry] = match
    _drop_secondary_entries(reading, ledger)


def _mark_empty_files_unlabelled(
    reading: Reading, classes: Mapping[tuple[str, str], set[str]]
) -> None:
    """Stops empty .txt files from being read as YOLO background images in non-YOLO data.

    An empty .txt file normally means that its image has no objects. It is marked as "not labelled"
    instead if all of the following hold:

    - Its folder has labelled objects in another format.
    - No YOLO file in that folder has an object.
    - There is no list of YOLO class names.

    `classes` is the result of `classes_by_origin`.
    """
    other_format_folders = {
        os.path.dirname(entry.source)
        for entry in reading.entries
        if entry.shapes and not _FORMATS_BY_NAME[entry.format].omits_backgrounds
    }
    for entry in reading.entries:
        has_classes = classes[entry.origin] or reading.files[entry.source].classes
        if _FORMATS_BY_NAME[entry.format].omits_backgrounds and not has_classes:
            entry.is_labelled &= entry.origin[1] not in other_format_folders


def _drop_secondary_entries(reading: Reading, ledger: Ledger) -> None:
    """Drops labels in a low-priority format, such as KITTI, if the image also has other labels.

    Such formats have `is_secondary` set, because their files often remain beside a copy that was
    converted to another format.

    A low-priority annotation file, or folder of per-image files, is dropped entirely if most of its
    images have other labels. The conversion probably omitted the remaining images, or their
    classes, on purpose.
    """
    secondary = [entry for entry in reading.matches if _FORMATS_BY_NAME[entry.format].is_secondary]
    labelled = {entry.path for entry in reading.matches.keys() - secondary}
    totals = collections.Counter(entry.origin for entry in secondary)
    replaced = collections.Counter(entry.origin for entry in secondary if entry.path in labelled)
    for entry in secondary:
        if entry.path in labelled or 2 * replaced[entry.origin] > totals[entry.origin]:
            choice = flag("format", _FORMATS_BY_NAME[entry.format].flag)
            warning = (
                f"The {entry.format} labels are left out, because the data also has labels in "
                f"another format. To read the {entry.format} labels instead, add {choice}."
            )
            if entry.path not in labelled:
                entry.path = None  # An image with unused labels never becomes a background image.
            ledger.leave_out_entry(entry, Reason("labelled in another format", warning))
            del reading.matches[entry]


def _is_certain(match: ImageMatch) -> bool:
    """Returns whether an annotation was matched reliably to exactly one image file.

    A match is unreliable in two cases:

    - The file names agree, but the folders do not.
    - A per-image annotation file, such as a.xml, was matched by the image name written inside it,
      rather than by its own file name.
    """
    rank = match.rank
    return len(match.paths) == 1 and not (rank.by_inner_name or rank.by_name_alone)


def _belongs_to_other_subset(
    match: ImageMatch, matcher: ImageMatcher, matched_addresses: set[names.Address]
) -> bool:
    """Returns whether a matched image is really a different image with the same file name.

    For example, the annotation is for `cam1/0.jpg`, and the only `0.jpg` is in `cam2/`. That file
    is taken to be a different image if `cam1/` holds images too, or if other annotations clearly
    refer to `cam2/`.

    Args:
        match: A match with exactly one image.
        matcher: The matcher that found the image.
        matched_addresses: The folders of all reliably matched images, each as a tuple of folder
            names from `names.address`.
    """
    if not match.rank.by_name_alone:
        return False
    expected = match.address
    actual = matcher.addresses[match.paths[0]]
    folders_conflict = set(expected) - set(actual) and set(actual) - set(expected)
    return bool(folders_conflict) and (
        expected in matcher.known_addresses or actual in matched_addresses
    )


def _belongs_to_other_split(entry: ImageEntry, match: ImageMatch, matcher: ImageMatcher) -> bool:
    """Returns whether a PNG label mask was matched to an image that is in a different split.

    For example, val/masks/0.png does not label train/images/0.jpg, although the names agree.
    `_belongs_to_other_subset` misses this mismatch, because it looks for images in val/masks/.
    """
    if not _FORMATS_BY_NAME[entry.format].find_label_images:
        return False
    expected = names.split_of_folders("/".join(match.address))
    actual = names.split_of_folders("/".join(matcher.addresses[match.paths[0]]))
    return bool(expected and actual) and expected != actual and "trainval" not in (expected, actual)

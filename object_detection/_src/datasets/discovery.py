"""Reads every annotation file under DATA, and gives each entry its image."""

import collections
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

from object_detection._src.base.errors import UserError
from object_detection._src.base.progress import Counter
from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import (
    BACKGROUND,
    IGNORE,
    AnnotationFile,
    ImageEntry,
)
from object_detection._src.datasets.documents import Document, OtherFormatError, UnreadableError
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.formats import FORMATS, YOLO, AnnotationFormat, formats_to_read
from object_detection._src.datasets.formats.yolo_settings import is_yaml
from object_detection._src.datasets.ledger import Ledger, Reason
from object_detection._src.datasets.matching import ImageMatch, ImageMatcher

MISSING = Reason(
    "image missing", "Images that the annotations name are missing, and their labels are left out."
)
_AMBIGUOUS = Reason(
    "several images of that name",
    "Annotations could be about several images, and are left out. Write each image's folder in "
    "them, or put them beside their images.",
)
_NOT_LABELLED = Reason("not labelled", "Images are listed, but not labelled, and are left out.")
_HOLE = Reason(f"{BACKGROUND}, which is no object")


@dataclass(frozen=True)
class Failure:
    """A file that could not be read."""

    path: str
    message: str
    is_certain: bool  # It is known to hold the annotations of several images.
    heading: str = "Annotations cannot be read."


@dataclass
class Reading:
    """All that a data set's annotation files say."""

    files: dict[str, AnnotationFile] = field(default_factory=dict)
    failures: list[Failure] = field(default_factory=list)
    # Of the entries that have an image.
    matches: dict[ImageEntry, ImageMatch] = field(default_factory=dict)
    missing: list[ImageEntry] = field(default_factory=list)

    @property
    def entries(self) -> Iterator[ImageEntry]:
        return (entry for annotations in self.files.values() for entry in annotations.entries)


def discover(folder: Folder, matcher: ImageMatcher) -> Reading:
    reading = Reading()
    is_one_file = folder.named_file and not is_yaml(folder.named_file)
    paths = [str(folder.named_file)] if is_one_file else folder.files
    paths = [path for path in paths if path.startswith(folder.scope)]
    for path in Counter("Reading annotations", len(paths)).over(paths):
        if "submission" in names.stem(path) and not is_one_file and path.lower().endswith(".csv"):
            folder.ledger.leave_out("file", path, Reason("a competition's sample answer"))
        else:
            _read(Document(path, folder), reading)
    _match(reading, folder, matcher)
    flags = {form.name: form.flag for form in FORMATS}
    if folder.options.box_format and not any(
        flags[entry.format] in ("csv", "coco") for entry in reading.entries
    ):
        folder.ledger.findings.warn("--box_format has no effect: it is for CSV and COCO files.")
    return reading


def classes_by_origin(entries: Iterable[ImageEntry]) -> dict[tuple[str, str], set[str]]:
    classes: dict[tuple[str, str], set[str]] = collections.defaultdict(set)
    for entry in entries:
        classes[entry.origin].update(shape.name for shape in entry.shapes if shape.name != IGNORE)
    return classes


def _read(document: Document, reading: Reading) -> None:
    path, failure = document.path, None
    formats = formats_to_read(document.folder.options.format)
    for form in (form for form in formats if path.lower().endswith(form.endings)):
        try:
            annotations = _as_format(document, form)
        except OtherFormatError as error:
            failure = Failure(path, str(error), is_certain=False, heading=_not_read(error.name))
            continue
        except UnreadableError as error:
            failure = failure or Failure(path, str(error), is_certain=False)
            continue
        except UserError as error:
            failure = Failure(path, str(error), is_certain=not form.has_sidecars)
            break
        if annotations is not None:
            reading.files[path] = annotations
            for entry in annotations.entries:
                entry.format = form.name
            _apply_reserved_labels(annotations, document.folder.ledger)
            return
    if failure:
        reading.failures.append(failure)


def _not_read(name: str | None) -> str:
    found = f"look like {name} labels, which are not read" if name else "are in no known format"
    return (
        f"Text files {found}. Convert them to a known format: "
        f"{', '.join(form.name for form in FORMATS)}."
    )


def _apply_reserved_labels(annotations: AnnotationFile, ledger: Ledger) -> None:
    """Makes ignore regions of the shapes named `IGNORE`, and drops those named `BACKGROUND`."""
    annotations.classes = [name for name in annotations.classes if name not in (IGNORE, BACKGROUND)]
    for entry in annotations.entries:
        shapes = [shape for shape in entry.shapes if shape.name != BACKGROUND]
        ledger.leave_out_objects(entry, len(entry.shapes) - len(shapes), _HOLE, entry.place)
        entry.shapes = [
            replace(shape, is_crowd=True, may_be_object=False) if shape.name == IGNORE else shape
            for shape in shapes
        ]


def _as_format(document: Document, form: AnnotationFormat) -> AnnotationFile | None:
    try:
        return form.read(document)
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        # JSON can hold any structure, and checking each step would bury the readers.
        problem = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        message = f"{document.path} is not valid {form.name}: {problem}. Export it again."
        raise UserError(message) from None


def _match(reading: Reading, folder: Folder, matcher: ImageMatcher) -> None:
    classes, ledger = classes_by_origin(reading.entries), folder.ledger
    # A record holds its own image, whatever lies beside it.
    matches = {
        entry: matcher.find(entry, classes[entry.origin])
        if entry.is_sidecar or not entry.read_embedded
        else ImageMatch([])
        for entry in reading.entries
    }
    settled = {match.address for match in matches.values() if _is_sure(match)}
    # Among files of another format, an empty .txt says "no objects" only beside a class list.
    homes = {os.path.dirname(e.source) for e in matches if e.shapes and e.format != YOLO.name}
    for entry, match in matches.items():
        has_classes = classes[entry.origin] or reading.files[entry.source].classes
        if entry.format == YOLO.name and not has_classes and entry.origin[1] in homes:
            entry.is_labelled = False
        if entry.read_embedded:
            entry.path = match.paths[0] if _is_sure(match) else None
            reading.matches[entry] = match
        elif not entry.is_labelled:
            is_settled = folder.options.unlabelled_images is not None
            ledger.leave_out_entry(
                entry, Reason(_NOT_LABELLED.text) if is_settled else _NOT_LABELLED
            )
        elif len(match.paths) > 1:
            some = " or ".join(map(folder.relative, match.paths[:2]))
            ledger.leave_out_entry(entry, _AMBIGUOUS, f"{entry.place}: {some}")
        elif not match.paths or _is_anothers(match, matcher, settled):
            reading.missing.append(entry)
        else:
            entry.path = match.paths[0]
            reading.matches[entry] = match


def _is_sure(match: ImageMatch) -> bool:
    rank = match.rank
    return len(match.paths) == 1 and not (rank.by_inner_name or rank.by_name_alone)


def _is_anothers(match: ImageMatch, matcher: ImageMatcher, settled: set[names.Address]) -> bool:
    """Whether the only namesake of `cam1/0.jpg` is `cam2/0.jpg`, and that is another part."""
    if not match.rank.by_name_alone:
        return False
    own, other = match.address, matcher.addresses[match.paths[0]]
    is_contradicted = set(own) - set(other) and set(other) - set(own)
    return bool(is_contradicted) and (own in matcher.parts or other in settled)

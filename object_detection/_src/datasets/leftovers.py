"""Settles the images and files that no annotation accounts for."""

import collections
import os
import re
from collections.abc import Collection, Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.datasets import names
from object_detection._src.datasets.annotations import ImageEntry
from object_detection._src.datasets.archives import is_archive
from object_detection._src.datasets.discovery import MISSING, Reading
from object_detection._src.datasets.documents import Document
from object_detection._src.datasets.folder import Folder
from object_detection._src.datasets.formats import FORMATS, YOLO
from object_detection._src.datasets.formats.yolo_settings import is_class_list
from object_detection._src.datasets.ledger import Reason

_SHOWN = 5
_TEXT = (".json", ".jsonl", ".ndjson", ".manifest", ".xml", ".csv", ".tsv", ".txt")
_OTHER_LABELS = (".xlsx", ".xls", ".ods", ".parquet", ".mat", ".tar", ".tgz", ".gz", ".7z", ".rar")
_OTHER_IMAGES = (".dcm", ".dng", ".cr2", ".cr3", ".nef", ".arw", ".jp2", ".jxl", ".exr", ".psd")
# What ends a file's name in a text of unknown form. A space does so only after an ending.
_DELIMITERS = re.compile(r"""[\r\n\t,;|"'<>]|(?<=\.\w{3}) |(?<=\.\w{4}) """)

_UNREADABLE = Reason("cannot be read", "Files cannot be read, and are left out.")
_UNKNOWN = Reason(
    "unknown format",
    "Files may hold labels or a split, but are in no format that is read, and are left out.",
)
_EMPTY = Reason("empty", "Files are empty. Did an export fail?")
_UNUSED_NAMES = Reason(
    "a class list without YOLO files",
    "Class lists name only YOLO's numbers. Elsewhere, write the names in the annotations.",
)
_ARCHIVE = Reason("archive", "Zip files are left out. If they hold more data, unpack them.")
_UNSUPPORTED = Reason("unknown image format", "Images are in a format that is not read.")
_UNLABELLED = Reason("no annotation", "Images have no annotation, and are left out.")


def judge_failures(reading: Reading, folder: Folder) -> None:
    """A file that cannot be read stops the command if labels may be lost with it."""
    labelled = {entry.path for entry in reading.matches}
    unlabelled = {names.stem(path) for path in folder.images if path not in labelled}
    for failure in reading.failures:
        own = _sidecar_of(failure.path, folder)
        is_needed = (own or _images_named_in(failure.path, folder)) & unlabelled
        if failure.is_certain or is_needed or not reading.matches:
            folder.ledger.findings.error("Annotations cannot be read.", failure.message)
        else:
            folder.ledger.leave_out("file", failure.path, _UNREADABLE, failure.message)


def settle_missing(reading: Reading, folder: Folder) -> None:
    unsupported = {names.stem(p): p for p in folder.files if p.lower().endswith(_OTHER_IMAGES)}
    for entry in reading.missing:
        if other := unsupported.get(names.stem(entry.image or entry.source)):
            folder.ledger.leave_out_entry(entry, _UNSUPPORTED, f"{other}: convert it to PNG")
            continue
        case = f"{entry.source}: {repr(entry.image) if entry.image else 'its image'}"
        if reading.matches:
            folder.ledger.leave_out_entry(entry, MISSING, case)
        else:
            problem = "Images that the annotations name are missing, and must be put under"
            folder.ledger.findings.error(f"{problem} {folder.root}.", case)


def backgrounds(reading: Reading, folder: Folder) -> list[ImageEntry]:
    """In YOLO, an image without a label file has no objects. Any doubt of that rules it out."""
    formats = collections.defaultdict(set)
    for entry in reading.matches:
        formats[os.path.dirname(entry.path or "")].add(entry.format)
    labelled = {entry.path for entry in reading.matches}
    lost = [entry for entry in reading.entries if not entry.path and not entry.read_embedded]
    doubtful = {names.stem(name) for entry in lost for name in (entry.image, entry.source)}
    orphaned = {names.address(folder.relative(e.source)) for e in lost if e.format == YOLO.name}
    rest = [
        path
        for path in folder.images
        if path not in labelled
        and formats[os.path.dirname(path)] == {YOLO.name}
        and names.address(folder.relative(path)) not in orphaned
    ]
    for path in folder.files if rest else ():
        if path not in reading.files and not names.split_in(names.stem(path)):
            name = names.name(path)  # It may start with its image's, as in 7_labels.txt.
            doubtful |= {name[: end.start()] for end in re.finditer(r"[\W_]", name)}
            doubtful |= _images_named_in(path, folder)
    rest = [path for path in rest if names.stem(path) not in doubtful]
    return [ImageEntry("", path, format=YOLO.name, is_sidecar=True, path=path) for path in rest]


def settle_rest(reading: Reading, used: Sequence[ImageEntry], folder: Folder) -> None:
    """Gives a reason to every file that has none yet."""
    ledger = folder.ledger
    embedded = {names.stem(entry.image) for entry in used if entry.read_embedded}
    homes = {os.path.dirname(entry.path) for entry in used if entry.path}
    has_numbers = any(shape.name.isdecimal() for entry in used for shape in entry.shapes)
    unlabelled = set()
    for path in (path for path in folder.images if path not in ledger):
        unlabelled.add(names.stem(path))
        if names.stem(path) in embedded:
            reason = Reason("an annotation file holds its copy")
        elif names.is_mask(path) and os.path.dirname(path) not in homes:
            reason = Reason("a mask, which is not read")
        elif os.path.dirname(path) not in homes and _is_aside(path, folder):
            reason = Reason(_UNLABELLED.text)
        else:
            reason = _UNLABELLED
        ledger.leave_out("image", path, reason)
    for path in (path for path in folder.files if path not in ledger):
        if has_numbers and is_class_list(path, folder):
            ledger.leave_out("file", path, _UNUSED_NAMES)
        ledger.leave_out("file", path, _reason_for(path, reading, unlabelled, folder))


def nothing_found(reading: Reading, folder: Folder) -> str:
    if any(reading.entries):
        return f"No annotation in {folder.named_file or folder.root} can be used: see above."
    if folder.named_file:
        held = f"{folder.named_file} holds no annotations in a known format"
    else:
        paths = (*folder.images, *folder.files)
        endings = collections.Counter(os.path.splitext(path)[1] or "other" for path in paths)
        counts = ", ".join(f"{count:,} {ending}" for ending, count in endings.most_common(_SHOWN))
        held = (
            f"{folder.root} holds no annotations in a known format (its files: {counts or 'none'})"
        )
    return (
        f"{held}. Unpack any archive but a zip file, or export the labels as one of: "
        f"{', '.join(form.name for form in FORMATS)}. A CSV file needs the columns filename, "
        "class, xmin, ymin, xmax and ymax."
    )


def _is_aside(path: str, folder: Folder) -> bool:
    """Whether nobody would expect an image to be used: it is our drawing, or beside one file."""
    parent = os.path.dirname(path)
    return bool(folder.named_file or {parent, os.path.dirname(parent)} & folder.result_folders)


def _reason_for(path: str, reading: Reading, unlabelled: Collection[str], folder: Folder) -> Reason:
    if path in reading.files:
        return Reason("lists no image")
    if folder.named_file:
        return Reason("not the file that was named")
    if is_archive(path):
        return _ARCHIVE
    if path.lower().endswith(_OTHER_IMAGES):
        return _UNSUPPORTED
    if path.lower().endswith((*_TEXT, ".pbtxt", ".yaml", ".record", ".tfrecord")) and _is_empty(
        path, folder
    ):
        return _EMPTY
    if own := _sidecar_of(path, folder):
        is_suspect = any(stem in unlabelled for stem in own)
    else:
        is_split = names.split_in(names.stem(path)) or "split" in names.stem(path)
        is_suspect = path.lower().endswith(_OTHER_LABELS + (_TEXT if is_split else ()))
        is_suspect = is_suspect or bool(_images_named_in(path, folder))
    is_ours = os.path.dirname(path) in folder.result_folders
    return _UNKNOWN if is_suspect and not is_ours else Reason("no annotations")


def _is_empty(path: str, folder: Folder) -> bool:
    try:
        return folder.size(path) == 0
    except OSError:
        return False


def _sidecar_of(path: str, folder: Folder) -> set[str]:
    """Returns the stem of the image that a file is named after, as in a.xml or a.jpg.xml."""
    stem = names.stem(path)
    return {each for each in (stem, names.stem(stem)) if each in folder.by_stem}


def _images_named_in(path: str, folder: Folder) -> set[str]:
    """Returns the stems of the images that a text mentions, whatever its form and encoding."""
    if not path.lower().endswith(_TEXT):
        return set()
    try:
        text = Document(path, folder).content.replace(b"\0", b"").decode("ascii", "replace")
    except UserError:
        return set()
    words = filter(names.is_image, map(str.strip, _DELIMITERS.split(text)))
    return {stem for stem in map(names.stem, words) if stem in folder.by_stem}

"""Finds a data set's annotations by their content, and matches them with its images."""

import collections
import os
from collections.abc import Callable
from dataclasses import dataclass, field

from object_detection.core.errors import UserError
from object_detection.core.findings import Findings
from object_detection.dataset_tools.annotations import Annotations, Entry
from object_detection.dataset_tools.folder import Folder
from object_detection.dataset_tools.formats import coco, cvat, labelme, table, tfrecord, voc, yolo
from object_detection.dataset_tools.splits import mark_splits
from object_detection.reporting.progress import Counter

Reader = Callable[[str, Folder], Annotations | None]
# Each format's reader and file endings. Where several hold the same, the earlier one is taken.
_FORMATS: dict[str, tuple[Reader, tuple[str, ...]]] = {
    "COCO JSON": (coco.read, (".json",)),
    "CVAT XML": (cvat.read, (".xml",)),
    "PASCAL VOC XML": (voc.read, (".xml",)),
    "LabelMe JSON": (labelme.read, (".json",)),
    "CSV": (table.read, (".csv", ".tsv")),
    "YOLO": (yolo.read, (".txt",)),
    "TFRecord": (tfrecord.read, ("",)),
}
_SHOWN = 5


@dataclass
class Reading:
    """All that a data set holds in one format."""

    format: str
    entries: list[Entry] = field(default_factory=list)  # Those whose image is there.
    missing: list[Entry] = field(default_factory=list)
    classes: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)

    @property
    def merit(self) -> tuple[int, bool, int]:
        has_splits = len({frozenset(entry.splits) for entry in self.entries}) > 1
        return len(self.entries), has_splits, len(self.missing)


def discover(folder: Folder, findings: Findings) -> Reading:
    """Returns the format that covers most images, and of those one with the user's splits."""
    readings = _read_all(folder)
    best = max(readings, key=lambda reading: reading.merit)
    if not (best.entries or best.missing):
        raise _nothing_found(folder, readings)
    # A file that cannot be read may be the best one, so its kind of file counts too.
    rivals = [r for r in readings if r is best or (r.errors and (r.entries or r.format == "CSV"))]
    for error in dict.fromkeys(error for reading in rivals for error in reading.errors):
        findings.error("Annotations cannot be read.", error)
    findings.raise_errors()
    tell = findings.warn if best.entries else findings.error
    outcome = "are left out" if best.entries else f"must be put under {folder.root}"
    for entry in best.missing:
        name = repr(entry.image) if entry.image else "its image"
        tell(
            f"Images that the annotations name are missing, and {outcome}.",
            f"{entry.source}: {name}",
        )
    findings.raise_errors()
    others = [reading.format for reading in readings if reading.entries and reading is not best]
    unused = f" (not used: {', '.join(others)})" if others else ""
    findings.note(f"Annotations: {best.format}, for {len(best.entries):,} images{unused}")
    _handle_unlabelled(best, folder, findings)
    return best


def _read_all(folder: Folder) -> list[Reading]:
    readings = {name: Reading(name) for name in _FORMATS}
    counter = Counter("Reading annotations", len(folder.candidates))
    for path in folder.candidates:
        counter.advance()
        for name, (read, endings) in _FORMATS.items():
            if path.lower().endswith(endings) and _read(path, read, folder, readings[name]):
                break
    for reading in readings.values():
        if reading.entries:
            mark_splits(reading.entries, folder)
            reading.entries = _each_once(reading.entries)
    return list(readings.values())


def _read(path: str, read: Reader, folder: Folder, reading: Reading) -> bool:
    try:
        annotations = read(path, folder)
    except UserError as error:
        reading.errors.append(str(error))
        return False
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        # JSON can hold any structure, and checking each step would bury the readers.
        problem = f"{error} is missing" if isinstance(error, KeyError) else str(error)
        reading.errors.append(f"{path} is not valid {reading.format}: {problem}. Export it again.")
        return True
    if annotations is None:
        return False
    reading.classes = list(dict.fromkeys([*reading.classes, *annotations.classes]))
    for entry in annotations.entries:
        entry.path = None if entry.read_embedded else folder.find_image(entry)
        (reading.entries if entry.path or entry.read_embedded else reading.missing).append(entry)
    return True


def _each_once(entries: list[Entry]) -> list[Entry]:
    """A table of all images often lies beside those of the splits."""
    unique: dict[object, Entry] = {}
    for entry in sorted(entries, key=lambda entry: (not entry.splits, not entry.shapes)):
        unique.setdefault(entry.path or id(entry), entry).splits |= entry.splits
    return sorted(unique.values(), key=lambda entry: entry.path or "")


def _handle_unlabelled(reading: Reading, folder: Folder, findings: Findings) -> None:
    labelled = {entry.path for entry in reading.entries if entry.path}
    homes = {os.path.dirname(path) for path in labelled}
    rest = [p for p in folder.images if p not in labelled and os.path.dirname(p) in homes]
    if reading.format == "YOLO" and rest:
        findings.note(f"{len(rest):,} images have no label file, which in YOLO means no objects")
        negatives = [Entry(path, path, path=path) for path in rest]
        mark_splits(negatives, folder)
        reading.entries += negatives
        return
    for path in rest:
        findings.warn("Images have no annotation, and are left out.", path)


def _nothing_found(folder: Folder, readings: list[Reading]) -> UserError:
    if errors := list(dict.fromkeys(error for reading in readings for error in reading.errors)):
        return UserError("\n".join(errors[:_SHOWN]))
    endings = collections.Counter(os.path.splitext(path)[1] or "other" for path in folder.files)
    held = ", ".join(f"{count:,} {ending}" for ending, count in endings.most_common(_SHOWN))
    return UserError(
        f"{folder.root} holds no annotations in a known format (its files: {held or 'none'}). "
        f"Unpack any archive, or export the labels as one of: {', '.join(_FORMATS)}."
    )

"""Decides a data set's classes and their ids."""

import functools
import unicodedata
from collections.abc import Sequence

from object_detection.config.label_map import LabelMap, is_label_map, read_label_map
from object_detection.core.errors import UserError, did_you_mean
from object_detection.core.findings import Findings
from object_detection.dataset_tools.annotations import Entry
from object_detection.dataset_tools.folder import Folder, text_of


@functools.lru_cache(maxsize=1)
def label_map_in(folder: Folder) -> LabelMap | None:
    """Returns the label map that lies among the data, if there is one."""
    paths = folder.named(r".*\.pbtxt|.*label_?map.*\.txt")
    maps = [read_label_map(p) for p in paths if is_label_map(text_of(p))]
    for other in maps[1:]:
        if other.names() != maps[0].names():
            raise UserError(
                f"{maps[0].path} and {other.path} differ. Keep one of them in the data."
            )
    return next(iter(maps), None)


def number_classes(
    entries: Sequence[Entry], listed: Sequence[str], given: LabelMap | None, findings: Findings
) -> tuple[dict[int, str], dict[str, int]]:
    """Returns the names by id, and the id of each spelling in use. A given label map decides."""
    used = {shape.name: entry.source for entry in entries for shape in entry.shapes}
    if given:
        names, ids = given.names(), given.ids_by_text()
    else:
        ordered = dict.fromkeys(map(_composed, [*listed, *sorted(used, key=_naturally)]))
        names = dict(enumerate(ordered, start=1))
        ids = {name: id_ for id_, name in names.items()}
    by_letters: dict[str, str] = {}
    for name, source in used.items():
        if given and not ids.get(_composed(name)):
            advice = did_you_mean(name, ids) or " Add it there, or correct the annotation."
            findings.error(f"{source} has class {name!r}, which {given.path} lacks.{advice}")
        elif (twin := by_letters.setdefault(name.casefold(), name)) != name:
            findings.warn("Classes differ in letter case only, and stay apart.", f"{twin}, {name}")
    return names, {name: ids.get(_composed(name), 0) for name in used}


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _naturally(name: str) -> tuple[int, str]:
    return len(name) if name.isdecimal() else 0, name

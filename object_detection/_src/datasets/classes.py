"""Decides a data set's classes and their ids."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.config.label_map import LabelMap, is_label_map, parse_label_map
from object_detection._src.config.text_file import decode
from object_detection._src.datasets.annotations import AnnotationFile
from object_detection._src.datasets.folder import Folder, once
from object_detection._src.datasets.similar_names import (
    AMBIGUOUS_CLASSES,
    are_one_class,
    comparison_key,
)


@once
def label_map_in(folder: Folder) -> LabelMap | None:
    """Returns the label map that lies among the data, if there is one."""
    maps = []
    for path in folder.named(r".*\.pbtxt|.*label_?map.*\.txt"):
        try:
            if folder.size(path) > limits.TEXT_FILE_BYTES:
                continue  # Such as a graph.pbtxt.
            text = decode(folder.read(path, limits.TEXT_FILE_BYTES), path)
        except OSError:
            continue  # It is named with the other files that cannot be read.
        if is_label_map(text):
            maps.append(parse_label_map(text, path))
            folder.ledger.use("file", path, "label map")
    for other in maps[1:]:
        if other.names() != maps[0].names():
            raise UserError(
                f"{maps[0].path} and {other.path} differ. Keep one of them in the data."
            )
    return next(iter(maps), None)


def number_classes(
    used: Mapping[str, str], listed: Sequence[str], given: LabelMap | None, findings: Findings
) -> tuple[dict[int, str], dict[str, int]]:
    """Returns the names by id, and the id of each spelling that is listed or in use.

    Args:
        used: For each class of an object, a file that has it.
        listed: The classes that the annotation files list, in order.
        given: A label map, which then decides.
        findings: Is told of classes that the label map lacks.
    """
    if given:
        names, ids = given.names(), given.ids_by_text()
    else:
        ordered = dict.fromkeys(map(_composed, [*listed, *sorted(used, key=_naturally)]))
        names = dict(enumerate(ordered, start=1))
        ids = {name: id_ for id_, name in names.items()}
    for name, source in used.items():
        if not name.replace("\u200d", "").isprintable():  # Emoji are joined by that one.
            findings.warn("Class names hold characters that do not show.", f"{name!a} in {source}")
        if given and not ids.get(_composed(name)):
            advice = did_you_mean(name, ids) or " Add it there, or correct the annotation."
            findings.error(f"{source} has class {name!r}, which {given.path} lacks.{advice}")
    return names, {name: ids.get(_composed(name), 0) for name in (*listed, *used)}


def keep_earlier_ids(
    names: Mapping[int, str],
    ids: Mapping[str, int],
    earlier: LabelMap,
    findings: Findings,
    *,
    similar_classes: str | None = None,
) -> tuple[dict[int, str], dict[str, int]]:
    """Renumbers what `number_classes` returned: an earlier run's classes first, then new ones."""
    kept, known = earlier.names(), earlier.ids_by_text()
    taken = {known[name] for name in names.values() if name in known}
    unclaimed = {comparison_key(text): text for text, id_ in known.items() if id_ not in taken}
    new_ids, added = {}, []
    for id_, name in names.items():
        twin = None if name in known else unclaimed.get(comparison_key(name))
        is_twin = twin is not None and are_one_class(twin, name, similar_classes)
        if is_twin is None:
            findings.error(AMBIGUOUS_CLASSES, f"{twin!a} in {earlier.path}, {name!a} in the data")
        if name in known:
            new_ids[id_] = known[name]
        elif is_twin:
            new_ids[id_] = known[unclaimed.pop(comparison_key(name))]
            findings.note(f"The class {name!a} is the earlier run's {twin!a}")
        else:
            new_ids[id_] = max(kept) + 1
            kept[new_ids[id_]] = name
            added.append(f"{name} is {new_ids[id_]}")
    new = f"; new: {', '.join(added)}" if added else ""
    findings.note(f"Classes: those of {earlier.path} keep their ids{new}")
    return kept, {spelling: new_ids.get(id_, 0) for spelling, id_ in ids.items()}


def own_category_ids(files: Iterable[AnnotationFile], ids: Mapping[str, int]) -> dict[int, int]:
    """Returns the user's COCO category id by our class id, or nothing if the files disagree.

    Args:
        files: The annotation files in use.
        ids: Our id of each spelling of a class.
    """
    pairs = {
        (ids[name], category_id)
        for file in files
        for name, category_id in file.category_ids.items()
        if ids.get(name)
    }
    by_class = dict(sorted(pairs))
    is_one_to_one = len(pairs) == len(by_class) == len(set(by_class.values()))
    return by_class if is_one_to_one else {}


def _composed(name: str) -> str:
    return unicodedata.normalize("NFC", name)


def _naturally(name: str) -> tuple[int, str]:
    return len(name) if name.isdecimal() else 0, name

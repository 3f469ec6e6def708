"""Decides a data set's classes and their ids."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config.label_map import LabelMap, is_label_map, parse_label_map
from object_detection._src.config.text_file import decode
from object_detection._src.data.folders.folder import Folder, cached_per_folder
from object_detection._src.data.ingest.similar_names import (
    ambiguous_classes_error,
    are_one_class,
    comparison_key,
)


@cached_per_folder
def label_map_in(folder: Folder) -> LabelMap | None:
    """Returns the label map among the data set's files, or None if there is none.

    Raises:
        UserError: The data set has several label maps, and they differ.
    """
    maps = []
    for path in folder.named(r".*\.pbtxt|.*label_?map.*\.txt"):
        try:
            if folder.size(path) > limits.TEXT_FILE_BYTES:
                continue  # Such as a graph.pbtxt.
            text = decode(folder.read(path, limits.TEXT_FILE_BYTES), path)
        except OSError:
            continue  # Unreadable files are reported elsewhere.
        if is_label_map(text):
            maps.append(parse_label_map(text, path))
            folder.ledger.use("file", path, "label map")
    for other in maps[1:]:
        if other.names() != maps[0].names():
            raise UserError(
                f"The label maps {maps[0].path} and {other.path} differ. Keep only one of them in "
                "the data folder."
            )
    return next(iter(maps), None)


def classes_missing_from(label_map: LabelMap | None, used: Mapping[str, str]) -> dict[str, str]:
    """Returns an error message, by class name, for each class in `used` that `label_map` lacks.

    `used` maps each class name to the path of an annotation file in which it occurs. The result is
    empty if there is no label map.
    """
    if label_map is None:
        return {}
    ids = label_map.ids_by_text()
    return {
        name: (
            f"The annotation file {source} has class {name!r}, which is not in "
            f"{label_map.path}.{did_you_mean(name, ids)} Add the class to the label map, or "
            f"correct its name with {flag('rename_classes')}."
        )
        for name, source in used.items()
        if not ids.get(_nfc(name))
    }


def number_classes(
    used: Mapping[str, str], listed: Sequence[str], given: LabelMap | None, findings: Findings
) -> tuple[dict[int, str], dict[str, int]]:
    """Assigns an id to each class.

    Without a label map, ids start at 1: the classes in `listed` come first, and the remaining
    classes in `used` follow in sorted order.

    Args:
        used: The class names that occur on annotated objects. Each maps to the path of an
            annotation file in which it occurs.
        listed: The class names that the annotation files declare, in order.
        given: The user's label map, if any. It then defines all ids.
        findings: Receives a warning for each name with invisible characters.

    Returns:
        The class names by id, and the id of each name in `listed` and `used`. A name that the
        label map lacks has id 0.
    """
    if given:
        names = given.names()
        ids = given.ids_by_text()
    else:
        spellings = [_nfc(name) for name in (*listed, *sorted(used, key=_natural_sort_key))]
        names = dict(enumerate(dict.fromkeys(map(_with_plain_spaces, spellings)), start=1))
        ids = {name: id_ for id_, name in names.items()}
        ids |= {spelling: ids[_with_plain_spaces(spelling)] for spelling in spellings}
    for name, source in used.items():
        # Emoji may hold a zero-width joiner.
        if not _with_plain_spaces(name).replace("\u200d", "").isprintable():
            findings.warn(
                "Some class names contain invisible characters. The names are kept as they are, so "
                "remove the characters if they are a mistake.",
                f"{name!a} in {source}",
            )
    return names, {name: ids.get(_nfc(name), 0) for name in (*listed, *used)}


def keep_earlier_ids(
    names: Mapping[int, str],
    ids: Mapping[str, int],
    earlier: LabelMap,
    findings: Findings,
    *,
    similar_classes: str | None = None,
) -> tuple[dict[int, str], dict[str, int]]:
    """Renumbers classes so that those known from an earlier training run keep their ids.

    New classes get the next ids after the earlier run's highest id.

    Args:
        names: The class names by id, from `number_classes`.
        ids: The class id for each class name as the annotations spell it, from `number_classes`.
        earlier: The earlier run's label map.
        findings: Receives notes on the new ids, and an error for each ambiguous name.
        similar_classes: The value of --similar_classes, which decides whether a name that differs
            from an earlier class only in case or spacing counts as the same class.

    Returns:
        `names` and `ids` with the new ids. The names include all of the earlier classes.
    """
    new_names = earlier.names()
    earlier_ids = earlier.ids_by_text()
    matched_ids = {earlier_ids[name] for name in names.values() if name in earlier_ids}
    unmatched = {
        comparison_key(text): text for text, id_ in earlier_ids.items() if id_ not in matched_ids
    }
    new_ids = {}
    added = []
    for id_, name in names.items():
        if name in earlier_ids:
            new_ids[id_] = earlier_ids[name]
            continue
        similar = unmatched.get(comparison_key(name))
        is_same_class = similar is not None and are_one_class(similar, name, similar_classes)
        if is_same_class is None:
            case = f"{similar!a} in {earlier.path}, {name!a} in the data"
            findings.error(ambiguous_classes_error(), case)
        if is_same_class:
            new_ids[id_] = earlier_ids[unmatched.pop(comparison_key(name))]
            findings.note(f"The class {name!a} is treated as the earlier run's {similar!a}")
        else:
            new_ids[id_] = max(new_names) + 1
            new_names[new_ids[id_]] = name
            added.append(f"{name} is {new_ids[id_]}")
    note = f"Classes: the classes in {earlier.path} keep their ids"
    if added:
        note += f"; new: {', '.join(added)}"
    findings.note(note)
    return new_names, {spelling: new_ids.get(id_, 0) for spelling, id_ in ids.items()}


def own_category_ids(
    categories: Iterable[tuple[str, int]], ids: Mapping[str, int]
) -> dict[int, int]:
    """Maps each class id to the category id that the user's COCO files give the class.

    The result is empty if the mapping is not one-to-one, as when two files give one class different
    category ids.

    Args:
        categories: Each class name and category id that the annotation files declare.
        ids: The class id for each class name as the annotations spell it.
    """
    pairs = {(ids[name], category_id) for name, category_id in categories if ids.get(name)}
    by_class = dict(sorted(pairs))
    is_one_to_one = len(pairs) == len(by_class) == len(set(by_class.values()))
    if not is_one_to_one:
        return {}
    return by_class


def _nfc(name: str) -> str:
    """Returns a name in Unicode's composed normal form (NFC)."""
    return unicodedata.normalize("NFC", name)


def _natural_sort_key(name: str) -> tuple[int, str]:
    """Returns a sort key that puts non-numeric names first, then numbers ("2" before "10")."""
    if name.isdecimal():
        return len(name), name
    return 0, name


def _with_plain_spaces(name: str) -> str:
    """Replaces no-break spaces in a name with ordinary spaces.

    Pasted text often has no-break spaces. They are replaced so that the name matches when a user
    later types it with ordinary spaces.
    """
    return name.replace("\xa0", " ").replace("\u202f", " ")

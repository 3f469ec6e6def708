"""Merges class names that differ only in case, spacing or look-alike letters."""

import collections
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace

from object_detection._src.base.findings import Findings
from object_detection._src.data.formats.annotations import AnnotationFile
from object_detection._src.data.ingest.similar_names import (
    ambiguous_classes_error,
    are_one_class,
    comparison_key,
    spelling_sort_key,
)


def unify_spellings(
    files: Sequence[AnnotationFile],
    earlier: Collection[str],
    choice: str | None,
    findings: Findings,
) -> None:
    """Renames the spelling variants of each class to a single spelling, in place.

    For example, "Car" and "car" become one class. A spelling that an annotation file declares in
    its list of classes is preferred, and then the most frequent spelling.

    Args:
        files: All annotation files.
        earlier: The class names of the model that is being fine-tuned. These classes are never
            merged with each other.
        choice: The value of --similar_classes. "merge" treats similar names as one class, "keep"
            keeps them separate, and None decides from the names.
        findings: Receives a note for each merge, and an error for each pair of names that could be
            either one class or two.
    """
    counts = collections.Counter[str]()
    sources: dict[str, str] = {}
    for file in files:
        for entry in file.entries:
            for shape in entry.shapes:
                counts[shape.name] += 1
                sources.setdefault(shape.name, entry.source)
    class_lists = {tuple(file.classes) for file in files}
    renamed = main_spellings(counts, sources, class_lists, earlier, choice, findings)
    if renamed:
        for file in files:
            _rename(file, renamed)


def main_spellings(
    counts: collections.Counter[str],
    places: Mapping[str, str],
    class_lists: Collection[Collection[str]],
    earlier: Collection[str],
    choice: str | None,
    findings: Findings,
) -> dict[str, str]:
    """Chooses one spelling for each class, and maps the class's other spellings to that one.

    For example, the result may be {"Car": "car"}. A spelling in `class_lists` is preferred, and
    then the most frequent spelling.

    Args:
        counts: The number of objects with each name.
        places: Where each name in `counts` occurs, for messages.
        class_lists: The lists of class names that the annotation files or data sets declare.
        earlier: The class names of the model that is being fine-tuned, which stay separate.
        choice: The value of --similar_classes: "merge", "keep", or None to decide from the names.
        findings: Receives a note for each merge, and an error for each ambiguous pair of names.
    """
    listed = {name for classes in class_lists for name in classes}
    mains: dict[str, str] = {}
    renamed: dict[str, str] = {}
    preferred_first = sorted(
        listed | counts.keys(),
        key=lambda name: (name not in listed, -counts[name], spelling_sort_key(name), name),
    )
    for name in preferred_first:
        main = mains.setdefault(comparison_key(name), name)
        if main == name or (main in earlier and name in earlier):
            continue
        is_same_class = are_one_class(main, name, choice)
        is_listed_twice = any(main in classes and name in classes for classes in class_lists)
        if is_same_class and is_listed_twice and choice is None:
            is_same_class = None  # A class list that has both spellings may mean two classes.
        if is_same_class:
            renamed[name] = main
            findings.note(f"The class {name!a} is read as {main!a}")
        elif is_same_class is None and counts[name]:
            case = f"{main!a} in {places.get(main, 'a class list')}, {name!a} in {places[name]}"
            findings.error(ambiguous_classes_error(), case)
    return renamed


def _rename(file: AnnotationFile, renamed: dict[str, str]) -> None:
    """Renames classes in a file's class list, category ids and shapes, in place.

    `renamed` maps old names to new names. If the old and the new name both have a COCO category id,
    the id of the new name is kept.
    """

    def new_name(name: str) -> str:
        return renamed.get(name, name)

    file.classes = list(dict.fromkeys(map(new_name, file.classes)))
    ids = file.category_ids
    file.category_ids = {new_name(name): ids.get(new_name(name), id_) for name, id_ in ids.items()}
    for entry in file.entries:
        entry.shapes = [replace(shape, name=new_name(shape.name)) for shape in entry.shapes]

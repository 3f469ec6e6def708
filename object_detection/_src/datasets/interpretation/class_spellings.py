"""Gives one spelling to class names that differ only in case, spacing or look-alike letters."""

import collections
from collections.abc import Collection, Sequence
from dataclasses import replace

from object_detection._src.base.findings import Findings
from object_detection._src.datasets.annotations import AnnotationFile
from object_detection._src.datasets.similar_names import (
    AMBIGUOUS_CLASSES,
    are_one_class,
    comparison_key,
    oddness,
)


def unify_spellings(
    files: Sequence[AnnotationFile],
    earlier: Collection[str],
    choice: str | None,
    findings: Findings,
) -> None:
    """Renames classes in place, each to its listed, or else its most frequent, spelling.

    Args:
        files: All annotation files.
        earlier: The classes of the run that training starts from, which stay apart.
        choice: The value of --similar_classes.
        findings: Is told of each merge, and of names that may be one class or two.
    """
    counts = collections.Counter[str]()
    sources: dict[str, str] = {}
    for entry in (entry for file in files for entry in file.entries):
        for shape in entry.shapes:
            counts[shape.name] += 1
            sources.setdefault(shape.name, entry.source)
    class_lists = {tuple(file.classes) for file in files}
    listed = {name for classes in class_lists for name in classes}
    main_spellings: dict[str, str] = {}
    renamed: dict[str, str] = {}
    for name in sorted(
        listed | counts.keys(), key=lambda n: (n not in listed, -counts[n], oddness(n), n)
    ):
        main = main_spellings.setdefault(comparison_key(name), name)
        if main == name or (main in earlier and name in earlier):
            continue
        verdict = are_one_class(main, name, choice)
        is_listed_twice = any(main in classes and name in classes for classes in class_lists)
        if verdict and is_listed_twice and choice is None:
            verdict = None
        if verdict:
            renamed[name] = main
            findings.note(f"The class {name!a} is read as {main!a}")
        elif verdict is None and counts[name]:
            case = f"{main!a} in {sources.get(main, 'a class list')}, {name!a} in {sources[name]}"
            findings.error(AMBIGUOUS_CLASSES, case)
    if renamed:
        for file in files:
            _rename(file, renamed)


def _rename(file: AnnotationFile, renamed: dict[str, str]) -> None:
    file.classes = list(dict.fromkeys(renamed.get(name, name) for name in file.classes))
    ids = file.category_ids
    file.category_ids = {
        renamed.get(name, name): ids.get(renamed.get(name, name), id_) for name, id_ in ids.items()
    }
    for entry in file.entries:
        entry.shapes = [replace(s, name=renamed.get(s.name, s.name)) for s in entry.shapes]

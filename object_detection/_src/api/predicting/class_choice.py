"""Parses the classes that a user selects with `--classes` or `classes=`, and looks up their ids."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from object_detection._src.artifacts.card import ModelCard
from object_detection._src.base.errors import UserError, did_you_mean

Classes = str | int | Iterable[str | int]


def parse_classes(given: str | Sequence[str]) -> list[str]:
    """Returns the class names in a list or comma-separated text, in order and without duplicates.

    Extra whitespace is removed, and names that differ only in letter case count as duplicates.

    Raises:
        UserError: If a name is not printable text, or there are no names.
    """
    names: dict[str, str] = {}
    texts = given.split(",") if isinstance(given, str) else given
    for text in texts:
        if not isinstance(text, str) or not " ".join(text.split()).isprintable():
            raise UserError(
                f"{text!r} is not a valid class name. Give printable text, such as raccoon."
            )
        name = unicodedata.normalize("NFC", " ".join(text.split()))
        if name:
            names.setdefault(name.casefold(), name)
    if not names:
        raise UserError("The list of classes is empty. Give class names, such as raccoon,bin.")
    return list(names.values())


def class_ids(classes: Classes, card: ModelCard, model: str) -> list[int]:
    """Returns the label-map ids of the classes that a user selected.

    Args:
        classes: Class names or ids. Names match in any letter case, and a single string may hold
            several comma-separated names.
        card: The model's metadata, which holds its class names.
        model: The model's path or name, for error messages.

    Raises:
        UserError: If the model has no such class.
    """
    given: list[Any]
    if isinstance(classes, str | int | np.integer):
        given = [classes]
    else:
        given = list(classes)
    found = [int(each) for each in given if isinstance(each, int | np.integer)]
    for id_ in found:
        if id_ < 1 or (card.names and id_ not in card.names):
            raise UserError(
                f"{model} has no class {id_}. Class ids start at 1, and `Detector.names` lists "
                "them."
            )
    texts: Any = [each for each in given if not isinstance(each, int | np.integer)]
    if found and not texts:
        return found
    ids = card.ids_by_text()
    if isinstance(classes, str):
        texts = classes  # Passed as one text, so that it is split at commas.
    for name in parse_classes(texts):
        matches = [
            id_ for text, id_ in ids.items() if _normalized_name(text) == _normalized_name(name)
        ]
        # Without a label map, a class's name is its id.
        if not matches and not ids and name.isdecimal():
            matches = [int(name)]
        if not matches:
            raise UserError(
                f"{model} has no class {name!r}.{did_you_mean(name, ids)} To detect objects by "
                "any name, use the open-vocabulary model owlvit-base."
            )
        found += matches
    return found


def _normalized_name(name: str) -> str:
    return " ".join(name.split()).casefold()

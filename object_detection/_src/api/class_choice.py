"""The classes that a user asks for, with `--classes` or `classes=`."""

import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.config.card import ModelCard

Classes = str | int | Iterable[str | int]


def parse_classes(given: str | Sequence[str]) -> list[str]:
    """Returns the names in their order, each once in any letter case, without spare spaces."""
    names: dict[str, str] = {}
    for text in given.split(",") if isinstance(given, str) else given:
        if not isinstance(text, str) or not (name := " ".join(text.split()) or " ").isprintable():
            raise UserError(f"The class {text!r} is no name. Give words, such as 'raccoon'.")
        if name := unicodedata.normalize("NFC", name.strip()):
            names.setdefault(name.casefold(), name)
    if not names:
        raise UserError("The list of classes is empty. Name some, such as raccoon,bin.")
    return list(names.values())


def class_ids(classes: Classes, card: ModelCard, model: str) -> list[int]:
    """Returns the ids of some of a model's classes. Names count in any letter case."""
    given = [classes] if isinstance(classes, str | int | np.integer) else list(classes)
    found = [int(each) for each in given if isinstance(each, int | np.integer)]
    for id_ in found:
        if id_ < 1 or (card.names and id_ not in card.names):
            raise UserError(f"{model} has no class {id_}. Ids count from 1: see `Detector.names`.")
    texts: Any = [each for each in given if not isinstance(each, int | np.integer)]
    if found and not texts:
        return found
    ids = card.ids_by_text()
    for name in parse_classes(classes if isinstance(classes, str) else texts):
        own = [id_ for text, id_ in ids.items() if _plain(text) == _plain(name)]
        if not own and not ids and name.isdecimal():  # Without a label map, the id is the name.
            own = [int(name)]
        if not own:
            raise UserError(
                f"{model} has no class {name!r}.{did_you_mean(name, ids)} To find what any words "
                "name, load the model owlvit-base with them."
            )
        found += own
    return found


def _plain(name: str) -> str:
    return " ".join(name.split()).casefold()

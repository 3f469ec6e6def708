"""The classes that a user asks for, with `--classes` or `classes=`."""

import unicodedata
from collections.abc import Sequence

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.export.card import ModelCard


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


def class_ids(names: Sequence[str], card: ModelCard, model: str) -> list[int]:
    """Returns the ids of those of a model's classes that have these names, in any letter case."""
    ids = card.ids_by_text()
    found = []
    for name in names:
        if not (own := [id_ for text, id_ in ids.items() if text.casefold() == name.casefold()]):
            raise UserError(
                f"{model} has no class {name!r}.{did_you_mean(name, ids)} To find what any words "
                "name, use the model owlvit-base."
            )
        found += own
    return found

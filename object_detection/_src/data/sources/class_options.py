"""Parses the options `classes` and `rename_classes`, and finds the classes that they name.

A class name may hold a comma or an equals sign. An option's text is therefore split only at the
commas and equals signs that are not part of a known class name, so users need no escaping.
"""

import collections
import difflib
import re
import unicodedata
from collections.abc import Iterable, Mapping
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import first_few, flag
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.similar_names import comparison_key

_MAX_NAMES_LISTED = 20
_MAX_NEAR_NAMES = 3


class KnownClasses:
    """The class names of the data, for looking up names as a user types them."""

    def __init__(self, names: Iterable[str]) -> None:
        self.names = dict.fromkeys(names)
        self._by_key = collections.defaultdict(list)
        for name in self.names:
            self._by_key[comparison_key(name)].append(name)
        self._most_commas = max((name.count(",") for name in self.names), default=0)
        self.num_equals_signs = sum(name.count("=") for name in self.names)

    def find(self, typed: str) -> str | None:
        """Returns the data's spelling of a class name, or None if the name is unknown.

        Letter case and spacing need not match, provided that only one class then matches.
        """
        if typed in self.names:
            return typed
        similar = self._by_key.get(comparison_key(typed), [])
        if len(similar) == 1:
            return similar[0]
        return None

    def split(self, text: str) -> list[str]:
        """Splits text at the commas that are not part of a class name.

        A known name is returned in the data's spelling, and an unknown name as it was typed.
        """
        pieces = [piece for piece in text.split(",") if piece.strip()]
        found = []
        while pieces:
            for length in range(min(self._most_commas + 1, len(pieces)), 0, -1):
                typed = ",".join(pieces[:length]).strip()
                name = self.find(typed)
                if name:
                    break
            found.append(name or typed)
            del pieces[:length]
        return found

    def advice(self, typed: str) -> str:
        """Returns text for the error about an unknown class name, `typed`.

        The text suggests similar names, if there are any, and lists the data's classes.
        """
        by_folded = {name.casefold(): name for name in self.names}
        nearest = difflib.get_close_matches(typed.casefold()[:200], by_folded, _MAX_NEAR_NAMES)
        text = ""
        if nearest:
            text = f"Did you mean {' or '.join(repr(by_folded[name]) for name in nearest)}? "
        listed = first_few([repr(name) for name in self.names], _MAX_NAMES_LISTED)
        return f"{text}The data's classes are {listed}."


def without(options: ReadingOptions) -> ReadingOptions:
    """Returns a copy of `options` that lacks the keys `classes` and `rename_classes`."""
    rest = options.copy()
    rest.pop("classes", None)
    rest.pop("rename_classes", None)
    return rest


def as_stored(options: ReadingOptions) -> ReadingOptions:
    """Returns `options` with `classes` and `rename_classes` as lists or dicts, to store as JSON."""
    stored = without(options)
    if options.get("classes") is not None:
        stored["classes"] = _texts(options["classes"])
    given = options.get("rename_classes")
    if isinstance(given, Mapping):
        stored["rename_classes"] = {_text(old): _text(new) for old, new in given.items()}
    elif given is not None:
        stored["rename_classes"] = _texts(given)
    return stored


def check_syntax(options: ReadingOptions) -> None:
    """Raises `UserError` if `classes` or `rename_classes` is malformed. No data is needed."""
    stored = as_stored(options)
    if "classes" in stored and not any(text.strip(", ") for text in stored["classes"] or ()):
        raise UserError(f"{flag('classes')} is empty. Give class names, such as cat,dog.")
    renames = stored.get("rename_classes")
    if isinstance(renames, list):
        for text in renames:
            if "=" not in text:
                raise _malformed(text)


def chosen_names(options: ReadingOptions, known: KnownClasses) -> list[str] | None:
    """Returns the class names that the option `classes` lists, or None if it is not set.

    A name that is not among the `known` classes is returned as it was typed.
    """
    if options.get("classes") is None:
        return None
    found = (name for text in _texts(options["classes"]) for name in known.split(text))
    return list(dict.fromkeys(found))


def new_names(options: ReadingOptions, known: KnownClasses) -> dict[str, str]:
    """Parses the option `rename_classes` into a dict from old class name to new class name.

    An old name that is not among the `known` classes stays in the dict, as it was typed.

    Raises:
        UserError: The option is malformed, or gives one class two new names.
    """
    given = as_stored(options).get("rename_classes") or {}
    if isinstance(given, Mapping):
        pairs = list(given.items())
    else:
        pairs = [pair for text in given for pair in _pairs_in(text, known)]
    renames: dict[str, str] = {}
    for old_text, new in pairs:
        old_names = known.split(old_text)
        if not (old_names and new and new.isprintable()):
            raise _malformed(f"{old_text}={new}")
        for old in old_names:
            if renames.setdefault(old, new) != new:
                raise UserError(
                    f"{flag('rename_classes')} renames {old!r} to both {renames[old]!r} and "
                    f"{new!r}. Give each class one new name."
                )
    return renames


def _pairs_in(text: str, known: KnownClasses) -> list[tuple[str, str]]:
    """Splits the text of `rename_classes` into pairs of (comma-separated old names, new name).

    For example, "cat,dog=animal,car=vehicle" gives ("cat,dog", "animal") and ("car", "vehicle").
    """
    pairs = []
    rest = text
    while rest.strip(", "):
        signs = [sign.start() for sign in re.finditer("=", rest)][: known.num_equals_signs + 1]
        if not signs:
            raise _malformed(text)
        fitting = [at for at in signs if all(map(known.find, known.split(rest[:at])))]
        sign = max(fitting, default=signs[0])
        old = rest[:sign]
        new = rest[sign + 1 :].rstrip(", ")
        rest = ""
        if not known.find(new):
            if "=" in new:
                new, _, rest = new.partition(",")
            # In "cat=animal,dog", the user forgot the new name of "dog".
            has_lone_class = any(map(known.find, new.split(",")[1:]))
            if has_lone_class or ("=" in new and not known.find(new)):
                raise _malformed(text)
        pairs.append((old, new.strip()))
    return pairs


def _malformed(text: str) -> UserError:
    return UserError(
        f"{flag('rename_classes')} cannot be understood: {text!r}. Write each class as OLD=NEW, "
        "such as cat=animal,dog=animal."
    )


def _texts(given: Any) -> list[str]:
    """Returns an option's value, which is one name or several, as a list of text."""
    if isinstance(given, str) or not isinstance(given, Iterable):
        return [_text(given)]
    if isinstance(given, set | frozenset):  # The order of a set differs between processes.
        return sorted(map(_text, given))
    return list(map(_text, given))


def _text(value: object) -> str:
    """Normalizes a class name as the annotation readers do: stripped, and in Unicode's NFC form."""
    if value is None:
        return ""
    return unicodedata.normalize("NFC", str(value).strip())

"""Compares names that differ only in case, spacing or look-alike letters."""

import re
import unicodedata

from object_detection._src.base.wording import flag

# Cyrillic and Greek letters that look like Latin ones.
_HOMOGLYPHS = str.maketrans("асеорхуіοαν", "aceopxyioav")  # noqa: RUF001
# Case and spacing may carry meaning in numbers and in words of one or two letters: Co and CO.
_SYMBOL = re.compile(r"\d+|(?<![^\W\d_])[^\W\d_]{1,2}(?![^\W\d_])")


def comparison_key(name: str) -> str:
    """Normalizes a name so that variants in case, spacing or look-alike letters become equal."""
    folded = unicodedata.normalize("NFKC", name).casefold().translate(_HOMOGLYPHS)
    visible = "".join(letter for letter in folded if letter.isprintable())
    return re.sub(r"\.0+$|[.,;]$|[\s_]|(?<=\w)-(?=\w)", "", visible) or name


def spelling_sort_key(name: str) -> tuple[bool, int, bool]:
    """Returns a sort key that puts the plainest spelling of a name first.

    ASCII spellings are preferred, then shorter ones, and then those in lower case.
    """
    return not name.isascii(), len(name.encode()), not name.islower()


def are_one_class(first: str, second: str, choice: str | None) -> bool | None:
    """Returns whether two nearly equal names mean the same class, or None if that is unclear.

    Args:
        first: A class name.
        second: A class name that differs from `first` only in case, spacing or look-alike letters.
        choice: The value of --similar_classes. "merge" gives True, "keep" gives False, and None
            decides from the names.
    """
    if choice is not None:
        return choice == "merge"
    if _SYMBOL.findall(first) == _SYMBOL.findall(second):
        return True
    if len(first) == len(second) == 1:  # Case matters for letters and chess pieces: "K" and "k".
        return False
    return None


def ambiguous_classes_error() -> str:
    """Returns the error message for two similar names that could be one class or two."""
    return (
        "Some class names differ only in case, spacing or look-alike letters. Add "
        f"{flag('similar_classes', 'merge')} if they are one class, or "
        f"{flag('similar_classes', 'keep')} if they are two."
    )

"""Parses numbers with any locale's separators, and rejects ambiguous ones such as "1,234"."""

import math
import re
from collections.abc import Iterable

from object_detection._src.base.errors import UserError

_GROUPING_SPACES = re.compile(r"(?<=\d)[ \xa0\u202f'\u2019](?=\d{3}(?!\d))")
_WIDE_SIGNS = str.maketrans("\u2212\uff0d\uff0e", "--.")
# 1,234 may be a thousand or a fraction. From 30,000 on it is a fraction: no image is that wide.
_AMBIGUOUS = re.compile(r"-?([1-9]|[12]\d)[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def decimal_mark(values: Iterable[object], *, dots_may_group: bool = False) -> str | None:
    """Infers a file's decimal separator from its numbers: "." or ",", or None if it is unclear.

    Args:
        values: All the numbers of the file. Only strings are considered.
        dots_may_group: Whether a dot may separate thousands, as in a table that a spreadsheet
            saved with semicolons or tabs.
    """
    marks = set()
    has_integers = False
    has_ambiguous_dots = False
    for value in values:
        if not isinstance(value, str):
            continue
        text = value.strip()
        if _AMBIGUOUS.fullmatch(text):
            has_ambiguous_dots |= "." in text
            continue
        last_separator = re.search(r"([.,])\d*$", text)
        if last_separator:
            marks.add(last_separator[1])
        elif text:
            has_integers = True
    if len(marks) == 1:
        return marks.pop()
    if has_ambiguous_dots and not marks and not (dots_may_group and has_integers):
        return "."
    return None


def number(value: object, place: str, mark: str | None = "") -> float:
    """Parses a value from an annotation file as a finite number.

    Args:
        value: A number, or its text in any locale.
        place: The value's location in the file, for error messages.
        mark: The file's decimal separator, "." or ",", as returned by `decimal_mark`. None means
            that the separator is unclear, so that a value such as "1,234" is rejected. With the
            default, "", the separator is inferred from `value` alone.

    Raises:
        UserError: The value is missing, ambiguous or not a finite number.
    """
    if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    text = _GROUPING_SPACES.sub("", str(value).strip()).translate(_WIDE_SIGNS)
    if mark == "":
        mark = decimal_mark([text])
    if mark is None and _AMBIGUOUS.fullmatch(text):
        raise UserError(
            f"{place} is {text!r}, which could mean either {re.sub('[.,]', '', text)} or a decimal "
            "fraction. Save the numbers without thousands separators, and with a decimal point."
        )
    if mark and _GROUPED[mark].fullmatch(text):
        thousands_separator = "," if mark == "." else "."
        text = text.replace(thousands_separator, "")
    try:
        result = float(text.replace(",", "."))
    except ValueError:
        result = math.nan
    if not math.isfinite(result):
        found = "missing"
        if value not in (None, ""):
            found = repr(str(value)[:40])
        raise UserError(f"{place} is {found}. It must be a number.")
    return result


def confidence(value: object) -> float | None:
    """Parses a model's confidence score. Returns None if `value` is not strictly between 0 and 1.

    Exactly 0 or 1 is not taken as a model's score, for two reasons. Labelling tools give manual
    labels a score of 1, and an integer may be a track id.
    """
    if value is None:
        return None
    try:
        score = number(value, "")
    except UserError:
        return None
    if 0 < score < 1:
        return score
    return None


def declared_size(height: object, width: object, mark: str | None = "") -> tuple[int, int] | None:
    """Parses the image height and width that an annotation file states.

    Returns None unless both are positive numbers. Many tools write 0 or omit the size. That is not
    an error, because the image file has the real size.
    """
    try:
        size = round(number(height, "", mark)), round(number(width, "", mark))
    except UserError:
        return None
    if min(size) <= 0:
        return None
    return size

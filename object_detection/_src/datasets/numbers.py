"""Reads numbers as any country writes them, and refuses those that could mean two things."""

import math
import re
from collections.abc import Iterable

from object_detection._src.base.errors import UserError

_SPACERS = re.compile(r"(?<=\d)[ \xa0\u202f'\u2019](?=\d{3}(?!\d))")
_WIDE_SIGNS = str.maketrans("\u2212\uff0d\uff0e", "--.")
# 1,234 may be a thousand or a fraction. From 30,000 on it is a fraction: no image is that wide.
_TWO_MEANINGS = re.compile(r"-?([1-9]|[12]\d)[.,]\d{3}")
_GROUPED = {
    ".": re.compile(r"-?[1-9]\d{0,2}(,\d{3})+(\.\d*)?"),
    ",": re.compile(r"-?[1-9]\d{0,2}(\.\d{3})+(,\d*)?"),
}


def decimal_mark(values: Iterable[object], *, dots_may_group: bool = False) -> str | None:
    """Returns "." or "," by all the numbers of a file, or None if they do not tell.

    `dots_may_group` is for a table that a spreadsheet saved with semicolons or tabs.
    """
    marks, has_whole, has_dots = set(), False, False
    for text in (value.strip() for value in values if isinstance(value, str)):
        if _TWO_MEANINGS.fullmatch(text):
            has_dots |= "." in text
        elif last := re.search(r"([.,])\d*$", text):
            marks.add(last[1])
        else:
            has_whole |= bool(text)
    if len(marks) == 1:
        return marks.pop()
    return "." if has_dots and not marks and not (dots_may_group and has_whole) else None


def number(value: object, place: str, mark: str | None = "") -> float:
    """`mark` is the file's `decimal_mark`. Without one, the value is judged alone."""
    if isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value):
        return float(value)
    text = _SPACERS.sub("", str(value).strip()).translate(_WIDE_SIGNS)
    mark = decimal_mark([text]) if mark == "" else mark
    if mark is None and _TWO_MEANINGS.fullmatch(text):
        raise UserError(
            f"{place} is {text!r}, which may be {re.sub('[.,]', '', text)} or a fraction. "
            "Save the numbers without separators of thousands, and with a decimal point."
        )
    if mark and _GROUPED[mark].fullmatch(text):
        text = text.replace("," if mark == "." else ".", "")
    try:
        result = float(text.replace(",", "."))
    except ValueError:
        result = math.nan
    if not math.isfinite(result):
        found = "missing" if value in (None, "") else repr(str(value)[:40])
        raise UserError(f"{place} is {found}. It must be a number.")
    return result


def declared_size(height: object, width: object, mark: str | None = "") -> tuple[int, int] | None:
    """Many tools write 0 or nothing here, which does no harm: the pixels decide."""
    try:
        size = round(number(height, "", mark)), round(number(width, "", mark))
    except UserError:
        return None
    return size if min(size) > 0 else None

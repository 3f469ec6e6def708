"""Writes CSV files that are safe to open in a spreadsheet."""

import csv
from collections.abc import Callable, Iterable
from typing import TextIO

ENCODING = "utf-8-sig"  # Excel reads UTF-8 only after a byte order mark.
# A spreadsheet takes a cell that starts with one of these for a formula.
_FORMULA_STARTS = ("=", "+", "-", "@", "\t", "\r")


def row_writer(file: TextIO) -> Callable[[Iterable[object]], object]:
    """Returns a function that writes one CSV row, and escapes text that looks like a formula."""
    writer = csv.writer(file)
    return lambda row: writer.writerow(map(_as_plain_text, row))


def _as_plain_text(cell: object) -> object:
    """Puts an apostrophe before a text that a spreadsheet would evaluate as a formula."""
    if isinstance(cell, str) and cell.lstrip(" ").startswith(_FORMULA_STARTS):
        return f"'{cell}"
    return cell

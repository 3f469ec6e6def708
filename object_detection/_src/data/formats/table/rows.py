"""Splits a CSV file into rows, detecting the separator and the position of the header row."""

import csv
import io
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from object_detection._src.data.folders.documents import Document, UnreadableError

_HEADER_SEARCH_ROWS = 20  # Spreadsheets may have titles above the header.

Row = tuple[int, list[str]]  # The line number, and the row's cells.


class CsvTable(NamedTuple):
    """A parsed CSV file: the header row, and the non-empty rows above and below the header."""

    separator: str
    line: int  # The header's line number.
    header: list[str]
    above: list[Row]  # The rows above the header.
    rows: list[Row]  # The rows below the header.


def find_header(document: Document, is_header: Callable[[list[str]], bool]) -> CsvTable | None:
    """Parses a CSV file, and splits it at the first row for which `is_header` is true.

    Comma, semicolon, tab and "|" are tried as the separator, in that order. Returns None if no
    separator gives a header within the first `_HEADER_SEARCH_ROWS` non-empty rows.
    """
    for separator in ",;\t|":
        try:
            first_rows = list(itertools.islice(_rows(document, separator), _HEADER_SEARCH_ROWS))
        except _OpenQuoteError:
            continue
        for position, (line, cells) in enumerate(first_rows):
            if is_header(cells):
                below = list(_rows(document, separator))[position + 1 :]
                return CsvTable(separator, line, cells, first_rows[:position], below)
    return None


class _OpenQuoteError(UnreadableError):
    """The text cannot be parsed as CSV with this separator, often due to an unclosed quote."""


def _rows(document: Document, separator: str) -> Iterator[Row]:
    """Yields the line number and the whitespace-stripped cells of each non-empty row."""
    reader = csv.reader(io.StringIO(document.text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            stripped = [cell.strip() for cell in cells]
            if any(stripped):
                yield reader.line_num, stripped
    except csv.Error as error:
        place = f"{document.path}:{reader.line_num}"
        raise _OpenQuoteError(
            f"{place}: the line is not valid CSV ({error}). Check for an unclosed quote."
        ) from None

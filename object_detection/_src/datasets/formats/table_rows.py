"""Finds a table's separator and header, however a spreadsheet has saved it."""

import csv
import io
import itertools
from collections.abc import Callable, Iterator
from typing import NamedTuple

from object_detection._src.datasets.documents import Document, UnreadableError

_TITLE_ROWS = 20

Row = tuple[int, list[str]]  # The line's number, and its cells.


class CsvTable(NamedTuple):
    """A table, split at its header."""

    separator: str
    line: int
    header: list[str]
    above: list[Row]
    rows: list[Row]  # Those below the header, less the empty ones.


def find_header(document: Document, is_header: Callable[[list[str]], bool]) -> CsvTable | None:
    for separator in ",;\t|":
        try:
            start = list(itertools.islice(_rows(document, separator), _TITLE_ROWS))
        except _OpenQuoteError:
            continue
        for position, (line, cells) in enumerate(start):
            if is_header(cells):
                below = list(_rows(document, separator))[position + 1 :]
                return CsvTable(separator, line, cells, start[:position], below)
    return None


class _OpenQuoteError(UnreadableError):
    """The text is no table under the separator that was tried."""


def _rows(document: Document, separator: str) -> Iterator[Row]:
    reader = csv.reader(io.StringIO(document.text), delimiter=separator, skipinitialspace=True)
    try:
        for cells in reader:
            if any(stripped := [cell.strip() for cell in cells]):
                yield reader.line_num, stripped
    except csv.Error as error:
        place = f"{document.path}:{reader.line_num}"
        raise _OpenQuoteError(f"{place}: {error}. Is a quote left open?") from None

"""Splits and recognizes label files that have one object per line, such as KITTI's and YOLO's."""

import itertools
import os
import re
from collections.abc import Callable

from object_detection._src.base.errors import UserError
from object_detection._src.data.folders import names
from object_detection._src.data.folders.documents import Document
from object_detection._src.data.folders.folder import Folder, cached_per_folder

_NUMBER = re.compile(r"[-+\u2212]?[.,]?\d[\d.,]*([eE][-+]?\d+)?")
_LINES_EXAMINED = 3

RowTest = Callable[[str], bool]  # Returns whether a line is characteristic of a format.


def words_in(line: str) -> list[str]:
    """Splits a line at white space, semicolons, and commas that are followed by white space."""
    return re.sub(r",\s|;", " ", line).split()


def is_number(word: str) -> bool:
    return bool(_NUMBER.fullmatch(word))


def is_in_format(document: Document, is_row: RowTest) -> bool:
    """Returns whether a text file is in a given line-based label format, such as KITTI's.

    `is_row` tests whether one line is in the format. The file matches if any of its first three
    lines passes this test. An empty or malformed file matches too, if it is named after an image
    and the first non-empty label file in its directory matches.
    """
    if _starts_with_row(document, is_row):
        return True
    folder = document.folder
    is_sidecar = names.stem(document.path) in folder.by_stem
    return is_sidecar and os.path.dirname(document.path) in _directories(folder, is_row)


def _starts_with_row(document: Document, is_row: RowTest) -> bool:
    return any(is_row(line) for _, line in itertools.islice(document.lines, _LINES_EXAMINED))


@cached_per_folder
def _directories(folder: Folder, is_row: RowTest) -> set[str]:
    """Returns the directories whose label files are in the format that `is_row` recognizes.

    Only the first non-empty label file of each directory is examined.
    """
    is_match: dict[str, bool] = {}
    for path in folder.named(r".*\.txt"):
        directory = os.path.dirname(path)
        if directory in is_match or names.stem(path) not in folder.by_stem:
            continue
        document = Document(path, folder)
        try:
            if document.lines:
                is_match[directory] = _starts_with_row(document, is_row)
        except UserError:
            continue  # The error is reported when the file is read.
    return {directory for directory in is_match if is_match[directory]}

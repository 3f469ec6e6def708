"""Recognizes unsupported text label formats, such as MOT, so that errors can name them."""

import re
from collections.abc import Iterable

_NUMBER = r"-?\d[\d.eE+-]*"
_ROW_PATTERNS = {
    "VisDrone": re.compile(r"(-?\d+,){7}\d+,?"),
    "MOT": re.compile(rf"\d+,-?\d+(,{_NUMBER}){{7,8}}"),
    "PASCAL 1.0": re.compile(r"Image filename : .*"),
    "ICDAR": re.compile(r"(\d+,){8}.*[^\d,.].*"),
}


def format_of(lines: Iterable[str]) -> str | None:
    """Returns the name of the unsupported label format, such as "MOT", that `lines` are in.

    The first line that matches a recognized format decides. Returns None if no line matches.
    """
    for line in lines:
        row = " ".join(line.replace(", ", ",").split())
        for name, pattern in _ROW_PATTERNS.items():
            if pattern.fullmatch(row):
                return name
    return None

"""Recognizes unsupported text label formats, such as KITTI, so that errors can name them."""

import re
from collections.abc import Iterable

_NUMBER = r"-?\d[\d.eE+-]*"
_ROW_PATTERNS = {
    "KITTI": re.compile(rf"[A-Za-z]\S*( {_NUMBER}){{14,15}}"),
    "DOTA": re.compile(rf"({_NUMBER} ){{8}}[A-Za-z]\S*( \d)?"),
    "VisDrone": re.compile(r"(-?\d+,){7}\d+,?"),
    "MOT": re.compile(rf"\d+,-?\d+(,{_NUMBER}){{7,8}}"),
    "ICDAR": re.compile(r"(\d+,){8}.*[^\d,.].*"),
}


def format_of(lines: Iterable[str]) -> str | None:
    """Returns the name of the unsupported label format, such as "KITTI", that `lines` are in.

    The first line that matches a recognized format decides. Returns None if no line matches.
    """
    for line in lines:
        row = " ".join(line.replace(", ", ",").split())
        for name, pattern in _ROW_PATTERNS.items():
            if pattern.fullmatch(row):
                return name
    return None

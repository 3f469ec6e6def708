"""Names the formats of text files that are not read, so that a refusal can say what it found."""

import re
from collections.abc import Iterable

_NUMBER = r"-?\d[\d.eE+-]*"
_ROWS = {
    "KITTI": re.compile(rf"[A-Za-z]\S*( {_NUMBER}){{14,15}}"),
    "DOTA": re.compile(rf"({_NUMBER} ){{8}}[A-Za-z]\S*( \d)?"),
    "VisDrone": re.compile(r"(-?\d+,){7}\d+,?"),
    "MOT": re.compile(rf"\d+,-?\d+(,{_NUMBER}){{7,8}}"),
    "ICDAR": re.compile(r"(\d+,){8}.*[^\d,.].*"),
}


def format_of(lines: Iterable[str]) -> str | None:
    """Returns the name of the format that the first recognizable line has, if any."""
    for line in lines:
        row = " ".join(line.replace(", ", ",").split())
        for name, pattern in _ROWS.items():
            if pattern.fullmatch(row):
                return name
    return None

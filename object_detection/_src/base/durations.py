"""Parses the duration that a user gives as a time budget."""

import re

from object_detection._src.base.errors import UserError

_DURATION_PART = r"(\d+(?:\.\d+)?)(hours?|minutes?|seconds?|mins?|secs?|[hms])"
_SECONDS_PER_UNIT = {"h": 3600, "m": 60, "s": 1}


def parse_duration(given: str | float) -> float:
    """Returns a time budget in seconds, given seconds or text such as 90s, 10m or 1h30m."""
    text = re.sub(r"(?<=\d)$", "s", str(given).lower().replace(" ", ""))
    if not re.fullmatch(f"({_DURATION_PART})+", text) or not re.search("[1-9]", text):
        raise UserError(
            f"The time budget {given!r} is not a valid duration. Write it like 90s, 10m or 1h30m."
        )
    parts = re.findall(_DURATION_PART, text)
    return sum(float(amount) * _SECONDS_PER_UNIT[unit[0]] for amount, unit in parts)

"""Small helpers for messages."""


def counted(number: int, noun: str) -> str:
    """Returns "1 step" or "2,000 steps"."""
    ending = "" if number == 1 else "es" if noun.endswith(("s", "x")) else "s"
    return f"{number:,} {noun}{ending}"

"""Small helpers for wording messages."""


def counted(number: int, noun: str) -> str:
    """Returns a number with its noun in singular or plural, such as "1 step" or "2,000 steps"."""
    if number == 1:
        ending = ""
    elif noun.endswith(("s", "x")):
        ending = "es"
    else:
        ending = "s"
    return f"{number:,} {noun}{ending}"

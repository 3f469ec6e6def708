"""Small helpers for wording messages."""

import os
import shlex
import subprocess


def counted(number: int, noun: str) -> str:
    """Returns a number with its noun in singular or plural, such as "1 step" or "2,000 steps"."""
    if number == 1:
        ending = ""
    elif noun.endswith(("s", "x")):
        ending = "es"
    else:
        ending = "s"
    return f"{number:,} {noun}{ending}"


def shell_argument(text: str) -> str:
    """Quotes `text` as one argument of a command that the user can paste into a shell.

    cmd.exe does not treat single quotes as quotes, so Windows gets its own quoting.
    """
    if os.name != "nt":
        return shlex.quote(text)
    # `list2cmdline` quotes only for white space, but cmd.exe also acts on these characters.
    quoted = subprocess.list2cmdline([text])
    if quoted.startswith('"') or not set(text) & set("&|<>^(){};,"):
        return quoted
    return f'"{quoted}"'

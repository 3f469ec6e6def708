"""Formats parts of user-facing messages: counts, lists, options and quoted shell arguments."""

import contextlib
import contextvars
import os
import re
import shlex
from collections.abc import Iterator, Sequence

# Text that neither cmd.exe nor PowerShell splits or acts on.
_PLAIN_ON_WINDOWS = re.compile(r"[\w.:/\\=+-]+")
# The first percent sign of a reference to a variable, which cmd.exe expands even within quotes.
_VARIABLE_START = re.compile(r"%(?=[A-Za-z_][\w()]*[%:])")

# Whether a command is running. It is shared by all threads, because any thread may make a message.
_is_in_shell = False
# An option's usual name, and the name that it has in the current command.
_renamed = contextvars.ContextVar("renamed", default=("", ""))


def flag(name: str, value: object = None) -> str:
    """Formats an option for a message: as a flag in a shell command, or as a keyword in Python.

    | Call                      | In the shell    | In Python          |
    |---------------------------|-----------------|--------------------|
    | `flag("model_dir")`       | --model_dir     | `model_dir=`       |
    | `flag("task", "masks")`   | --task masks    | `task='masks'`     |
    | `flag("overwrite", True)` | --overwrite     | `overwrite=True`   |
    | `flag("nms", False)`      | --no_nms        | `nms=False`        |

    Do not call this at import time, when it is not yet known whether a shell command is running.
    """
    usual_name, current_name = _renamed.get()
    if name == usual_name:
        name = current_name
    if not _is_in_shell:
        if value is None:
            return f"`{name}=`"
        return f"`{name}={value!r}`"
    if value is None or value is True:
        return f"--{name}"
    if value is False:
        return f"--no_{name}"
    return f"--{name} {shell_argument(str(value))}"


@contextlib.contextmanager
def naming_flags() -> Iterator[None]:
    """Makes `flag` spell options as command-line flags, for the duration of the `with` block."""
    global _is_in_shell
    was_in_shell = _is_in_shell
    _is_in_shell = True
    try:
        yield
    finally:
        _is_in_shell = was_in_shell


@contextlib.contextmanager
def renaming_flag(usual_name: str, current_name: str) -> Iterator[None]:
    """Makes `flag(usual_name)` show `current_name` instead, for the duration of the `with` block.

    For example, most commands call the input's annotation format `format`. In `convert` that option
    is `input_format`, because `format` there means the format to write.
    """
    token = _renamed.set((usual_name, current_name))
    try:
        yield
    finally:
        _renamed.reset(token)


def counted(number: int, noun: str) -> str:
    """Returns a number with its noun in singular or plural, such as "1 step" or "2,000 steps"."""
    if number == 1:
        ending = ""
    elif noun.endswith(("s", "x")):
        ending = "es"
    else:
        ending = "s"
    return f"{number:,} {noun}{ending}"


def first_few(items: Sequence[str], limit: int) -> str:
    """Lists up to `limit` items, and counts the rest, as in "cat, dog and 3 more"."""
    text = ", ".join(items[:limit])
    if len(items) > limit:
        text += f" and {len(items) - limit:,} more"
    return text


def shell_argument(text: str) -> str:
    """Quotes `text` as one argument of a command that the user can paste into a shell.

    cmd.exe does not treat single quotes as quotes, so Windows gets its own quoting.
    """
    if os.name != "nt":
        return shlex.quote(text)
    if _PLAIN_ON_WINDOWS.fullmatch(text):
        return text
    # Quoting the parts separately puts a quote into the variable's name, which is then undefined.
    return "%".join(map(_double_quoted, _VARIABLE_START.split(text)))


def _double_quoted(text: str) -> str:
    """Puts `text` in double quotes, by the rules of both cmd.exe and Windows's C runtime."""
    # Backslashes are literal, except before a quote.
    text = re.sub(r'(\\+)(?="|\Z)', r"\1\1", text)
    # A quote is doubled. cmd.exe would take a backslash and a quote for the end of the quoted text.
    text = text.replace('"', '""')
    return f'"{text}"'

"""The package's exception classes. An exception's class decides a command's exit status."""

import difflib
from collections.abc import Iterable


class UserError(ValueError):
    """A mistake in the user's input. The message names the file, the place in it and the fix.

    It subclasses `ValueError`, because scripts written for the original TensorFlow Object Detection
    API catch that. Code in this package that catches `ValueError` must therefore re-raise a
    `UserError`.
    """


class SettingError(UserError):
    """A mistake in one field of a pipeline config.

    `Pipeline.locating_errors` catches this error, and adds the config's file name and line number
    to the message.
    """

    def __init__(self, field: str, problem: str) -> None:
        """Creates the error.

        Args:
            field: The field's dotted path, or the end of it, such as "feature_extractor.type".
            problem: What is wrong with the field, and how to fix it.
        """
        super().__init__(f"{field}: {problem}")
        self.field = field
        self.problem = problem


class RunError(Exception):
    """A failure with a known cause, such as a full disk, which is shown without a traceback."""


class Interrupted(KeyboardInterrupt):
    """Raised after a run has shut down cleanly in response to a signal, such as SIGTERM."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number


class PartlyDone(KeyboardInterrupt):
    """Raised when Ctrl+C stopped a command that kept its partial output.

    The message says how much was done.
    """


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Returns " Did you mean 'x'?" for the choice closest to `word`, or "" if none is close."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.strip().casefold()[:200], by_folded, n=1)
    if not nearest:
        return ""
    return f" Did you mean {by_folded[nearest[0]]!r}?"

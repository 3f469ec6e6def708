"""The errors that decide a command's exit status."""

import difflib
from collections.abc import Iterable


class UserError(Exception):
    """A mistake in the user's input. The message names the file, the place and the fix."""


class SettingError(UserError):
    """A mistake in one config field. Whoever knows the file adds its name and line."""

    def __init__(self, field: str, problem: str) -> None:
        """`field` is the end of a dotted path, such as "feature_extractor.type"."""
        super().__init__(f"{field}: {problem}")
        self.field, self.problem = field, problem


class RunError(Exception):
    """A run failed for a reason that is understood, so a traceback would add nothing."""


class Interrupted(KeyboardInterrupt):
    """A run stopped in good order on a signal."""

    def __init__(self, signal_number: int) -> None:
        super().__init__()
        self.signal_number = signal_number


class PartlyDone(KeyboardInterrupt):
    """Ctrl+C stopped a command, which kept what it had done. The message says how much."""


def did_you_mean(word: str, choices: Iterable[str]) -> str:
    """Returns a sentence with the nearest choice, led by a space, or "" if none is near."""
    by_folded = {choice.casefold(): choice for choice in choices}
    nearest = difflib.get_close_matches(word.strip().casefold()[:200], by_folded, n=1)
    return f" Did you mean {by_folded[nearest[0]]!r}?" if nearest else ""

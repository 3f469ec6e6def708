"""Collects errors, warnings and notes, so that the user sees all of them at once."""

import contextlib
import logging
import textwrap
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from object_detection._src.base.errors import UserError

logger = logging.getLogger(__name__)

_CASES_SHOWN = 5  # In the console.
_CASES_KEPT = 200_000  # Of one message, for the page of `inspect`.


class Finding(NamedTuple):
    """An error or a warning, with the details of each occurrence, such as file names."""

    is_error: bool
    message: str
    cases: Sequence[str]  # Each names a file, and may add a place or a value in that file.


@dataclass
class _Occurrences:
    """The distinct details, such as file names, that were reported with one warning or error."""

    first_cases: list[str] = field(default_factory=list)
    # Hashes identify repeated cases without keeping the text of every case of a huge data set.
    case_hashes: set[int] = field(default_factory=set)
    num_only_counted: int = 0  # The further cases, of which not even a hash is kept.

    def add(self, case: str) -> None:
        """Records the detail of one occurrence, such as a file name, unless it is a duplicate."""
        if hash(case) in self.case_hashes:
            return
        self.case_hashes.add(hash(case))
        if len(self.first_cases) < _CASES_KEPT:
            self.first_cases.append(case)


class Findings:
    """Collects the errors, warnings and notes of a series of checks, for one report.

    A message that is recorded repeatedly is shown once, with a count and its first few cases. A
    case is the detail of one occurrence, such as a file name.
    """

    def __init__(self, *, is_quiet: bool = False, is_brief: bool = False) -> None:
        """Creates an empty collection.

        Args:
            is_quiet: If True, `report` does not log the notes and warnings.
            is_brief: If True, only the first few details of each warning, such as file names, are
                stored, so that memory use stays constant. `report` shows only those few. Later
                details are only counted, and that count includes duplicates.
        """
        self._is_brief = is_brief
        self._is_quiet = is_quiet
        self._errors: dict[str, _Occurrences] = {}
        self._warnings: dict[str, _Occurrences] = {}
        self.notes: list[str] = []

    def note(self, message: str) -> None:
        """Records an informational message, which needs no action from the user."""
        self.notes.append(message)

    def error(self, message: str, case: str = "") -> None:
        """Records an error. `case`, such as a file name, is printed below the message if given."""
        _record(self._errors, message, case)

    def warn(self, message: str, case: str = "") -> None:
        """Records a warning. `case`, such as a file name, is printed below the message if given."""
        occurrences = self._warnings.get(message)
        if self._is_brief and occurrences and len(occurrences.first_cases) >= _CASES_SHOWN:
            occurrences.num_only_counted += 1
        else:
            _record(self._warnings, message, case)

    def absorb(self, other: "Findings") -> None:
        """Adds the notes, errors and warnings of `other` to this collection."""
        self.notes += other.notes
        for own, others in ((self._errors, other._errors), (self._warnings, other._warnings)):
            for message, occurrences in others.items():
                merged = own.setdefault(message, _Occurrences())
                for case in occurrences.first_cases:
                    merged.add(case)
                merged.case_hashes |= occurrences.case_hashes
                merged.num_only_counted += occurrences.num_only_counted

    @property
    def errors(self) -> list[str]:
        return _render(self._errors)

    @property
    def warnings(self) -> list[str]:
        return _render(self._warnings)

    def listed(self) -> list[Finding]:
        """Returns the errors and then the warnings, each with its details, such as file names."""
        return [
            Finding(is_error, message, occurrences.first_cases)
            for is_error, by_message in ((True, self._errors), (False, self._warnings))
            for message, occurrences in by_message.items()
        ]

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Catches a `UserError` in the `with` block and records it, so later checks still run."""
        try:
            yield
        except UserError as error:
            self.error(str(error))

    def raise_errors(self) -> None:
        """Raises one `UserError` that lists all recorded errors, if there are any."""
        errors = self.errors
        if len(errors) == 1:
            raise UserError(errors[0])
        if errors:
            items = (textwrap.indent(error, "  ")[2:] for error in errors)
            raise UserError(f"{len(errors)} problems:\n" + "\n".join(f"- {item}" for item in items))

    def report(self) -> None:
        """Logs and clears the notes and warnings, then raises a `UserError` for any errors."""
        if not self._is_quiet:
            for note in self.notes:
                logger.info("%s", note)
            for warning in self.warnings:
                logger.warning("%s", warning)
        self.notes.clear()
        self._warnings.clear()
        self.raise_errors()


def _record(by_message: dict[str, _Occurrences], message: str, case: str) -> None:
    """Records a message in `by_message`, with `case` as the detail of this occurrence.

    `case` is a file name, for example. An empty or duplicate `case` is not counted.
    """
    occurrences = by_message.setdefault(message, _Occurrences())
    if case:
        occurrences.add(case)


def _render(by_message: dict[str, _Occurrences]) -> list[str]:
    """Formats each message for display, with its details, such as file names, indented below."""
    texts = []
    for message, occurrences in by_message.items():
        count = len(occurrences.case_hashes) + occurrences.num_only_counted
        heading = message
        if count > 1:
            heading = f"{message} ({count:,} cases)"
        lines = [heading, *occurrences.first_cases[:_CASES_SHOWN]]
        num_unlisted = count - _CASES_SHOWN
        if num_unlisted > 0:
            lines.append(f"and {num_unlisted:,} more")
        texts.append("\n  ".join(lines))
    return texts

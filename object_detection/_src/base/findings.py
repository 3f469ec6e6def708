"""Problems gathered so that all of them can be told at once."""

import contextlib
import logging
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field

from object_detection._src.base.errors import UserError

logger = logging.getLogger(__name__)

_CASES_SHOWN = 5


@dataclass
class _Kind:
    """The cases of one message."""

    count: int = 0
    cases: list[str] = field(default_factory=list)


class Findings:
    """Errors and warnings. Repeats of one message are counted, and their first cases kept."""

    def __init__(self, *, is_quiet: bool = False) -> None:
        """If it `is_quiet`, notes and warnings are never logged."""
        self._is_quiet = is_quiet
        self._errors: dict[str, _Kind] = {}
        self._warnings: dict[str, _Kind] = {}
        self.notes: list[str] = []

    def note(self, message: str) -> None:
        """Records a fact that is worth telling, and needs no action."""
        self.notes.append(message)

    def error(self, message: str, case: str = "") -> None:
        _note(self._errors, message, case)

    def warn(self, message: str, case: str = "") -> None:
        _note(self._warnings, message, case)

    def absorb(self, other: "Findings") -> None:
        self.notes += other.notes
        self._errors |= other._errors
        self._warnings |= other._warnings

    @property
    def errors(self) -> list[str]:
        return _render(self._errors)

    @property
    def warnings(self) -> list[str]:
        return _render(self._warnings)

    @contextlib.contextmanager
    def catching(self) -> Iterator[None]:
        """Records a `UserError` instead of letting it end the checks."""
        try:
            yield
        except UserError as error:
            self.error(str(error))

    def raise_errors(self) -> None:
        errors = self.errors
        if len(errors) == 1:
            raise UserError(errors[0])
        if errors:
            items = (textwrap.indent(error, "  ")[2:] for error in errors)
            raise UserError(f"{len(errors)} problems:\n" + "\n".join(f"- {item}" for item in items))

    def report(self) -> None:
        """Logs notes and warnings, then raises one `UserError` if there are errors."""
        for note in () if self._is_quiet else self.notes:
            logger.info("%s", note)
        for warning in () if self._is_quiet else self.warnings:
            logger.warning("%s", warning)
        self.notes.clear()
        self._warnings.clear()
        self.raise_errors()


def _note(kinds: dict[str, _Kind], message: str, case: str) -> None:
    kind = kinds.setdefault(message, _Kind())
    if case and case not in kind.cases:
        kind.count += 1
        if len(kind.cases) < _CASES_SHOWN:
            kind.cases.append(case)


def _render(kinds: dict[str, _Kind]) -> list[str]:
    texts = []
    for message, kind in kinds.items():
        lines = [f"{message} ({kind.count:,} cases)" if kind.count > 1 else message, *kind.cases]
        if kind.count > len(kind.cases):
            lines.append(f"and {kind.count - len(kind.cases):,} more")
        texts.append("\n  ".join(lines))
    return texts

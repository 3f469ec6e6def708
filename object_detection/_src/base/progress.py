"""Logs the progress of long operations: 5 times a second on a terminal, else every 10 seconds."""

import contextlib
import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

logger = logging.getLogger(__name__)

_Item = TypeVar("_Item")

_TERMINAL_SECONDS = 0.2  # Time between updates on a terminal.
LOG_SECONDS = 10.0  # Time between updates when stdout is a file or a pipe.
_QUIET_SECONDS = 2.0  # Delay before the first update, so that a short task prints no progress.


class Progress:
    """Logs the progress of a long operation at intervals. A terminal shows it as a tqdm bar."""

    _logger = logger

    def __init__(self) -> None:
        self._interval = _TERMINAL_SECONDS if sys.stdout.isatty() else LOG_SECONDS
        self._next = time.monotonic() + _QUIET_SECONDS

    def due(self) -> bool:
        """Returns whether it is time for the next progress update."""
        return time.monotonic() >= self._next

    def show(self, text: str, fraction: float | None) -> None:
        """Logs a progress line. `fraction` is the share done, from 0 to 1, or None if unknown."""
        self._next = time.monotonic() + self._interval
        self._logger.info("%s", text, extra={"fraction": fraction})


class Counter(Progress):
    """Logs the percentage done of an operation whose total amount of work is known."""

    _logger = logger.getChild("counter")  # Which `hidden` does not filter.

    def __init__(self, task: str, total: int) -> None:
        super().__init__()
        self._task = task
        self._total = max(total, 1)
        self._done = 0

    def advance(self, amount: int = 1) -> None:
        """Counts `amount` units of work as done, and logs the progress if an update is due."""
        self._done += amount
        if self.due():
            fraction = self._done / self._total
            self.show(f"{self._task}: {fraction:.0%}", fraction)

    def over(self, items: Iterable[_Item]) -> Iterator[_Item]:
        """Yields the items, and counts one unit of work as done after each item."""
        for item in items:
            yield item
            self.advance()


@contextlib.contextmanager
def hidden() -> Iterator[None]:
    """Suppresses training's progress updates in the `with` block, for a caller with its own bar.

    Progress updates of other work, such as an evaluation, are still logged.
    """

    def drop(record: logging.LogRecord) -> bool:
        return False

    logger.addFilter(drop)
    try:
        yield
    finally:
        logger.removeFilter(drop)


def duration(seconds: float) -> str:
    """Formats a duration for a message, such as "45 s", "12 min", "3 h 5 min" or "4 days"."""
    minutes = round(seconds / 60)
    hours = minutes // 60
    if seconds < 90:
        return f"{seconds:.0f} s"
    if hours < 2:
        return f"{minutes} min"
    if hours < 48:
        return f"{hours} h {minutes % 60} min"
    return f"{hours / 24:.0f} days"


def size(num_bytes: float) -> str:
    """Formats a number of bytes for a message, such as "300 MiB" or "1.5 GiB"."""
    if num_bytes >= 2**30:
        return f"{num_bytes / 2**30:,.1f} GiB"
    return f"{num_bytes / 2**20:.0f} MiB"

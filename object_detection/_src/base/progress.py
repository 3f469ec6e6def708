"""Tells how far a long task has come: often on a terminal, now and then elsewhere."""

import logging
import sys
import time
from collections.abc import Iterable, Iterator
from typing import TypeVar

logger = logging.getLogger(__name__)

_Item = TypeVar("_Item")

_TERMINAL_SECONDS = 0.2
LOG_SECONDS = 10.0
_QUIET_SECONDS = 2.0  # A task that is done by then needs no progress line.


class Progress:
    """Logs how far a task is. On a terminal, `console` draws those records as a tqdm bar."""

    def __init__(self) -> None:
        self._interval = _TERMINAL_SECONDS if sys.stdout.isatty() else LOG_SECONDS
        self._next = time.monotonic() + _QUIET_SECONDS

    def due(self) -> bool:
        return time.monotonic() >= self._next

    def show(self, text: str, fraction: float | None) -> None:
        self._next = time.monotonic() + self._interval
        logger.info("%s", text, extra={"fraction": fraction})


class Counter(Progress):
    """Progress through a known amount of work."""

    def __init__(self, task: str, total: int) -> None:
        super().__init__()
        self._task, self._total, self._done = task, max(total, 1), 0

    def advance(self, amount: int = 1) -> None:
        self._done += amount
        if self.due():
            self.show(f"{self._task}: {self._done / self._total:.0%}", self._done / self._total)

    def over(self, items: Iterable[_Item]) -> Iterator[_Item]:
        for item in items:
            yield item
            self.advance()


def duration(seconds: float) -> str:
    minutes, hours = round(seconds / 60), int(seconds // 3600)
    if seconds < 90:
        return f"{seconds:.0f} s"
    if hours < 2:
        return f"{minutes} min"
    return f"{hours} h {minutes % 60} min" if hours < 48 else f"{hours / 24:.0f} days"


def size(num_bytes: float) -> str:
    return f"{num_bytes / 2**30:,.1f} GiB" if num_bytes >= 2**30 else f"{num_bytes / 2**20:.0f} MiB"

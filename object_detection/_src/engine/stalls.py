"""Says what is being waited for, when it takes far longer than usual."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from object_detection._src.base.progress import duration

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 60.0
_TIMES_USUAL = 10


@dataclass
class _Wait:
    """One wait in progress. It is warned of after `allowed` seconds."""

    subject: str
    hint: str
    started: float
    allowed: float


class Watchdog(contextlib.AbstractContextManager["Watchdog"]):
    """A thread that warns when a `waiting_for` block takes far longer than it did last time."""

    def __init__(self) -> None:
        self._wait: _Wait | None = None
        self._last_seconds: dict[str, float] = {}
        self._closed = threading.Event()
        threading.Thread(target=self._watch, daemon=True).start()

    def __exit__(self, *exception: object) -> None:
        self._closed.set()

    @contextlib.contextmanager
    def waiting_for(self, subject: str, hint: str) -> Iterator[None]:
        allowed = max(PATIENCE_SECONDS, _TIMES_USUAL * self._last_seconds.get(subject, 0))
        self._wait = wait = _Wait(subject, hint, time.monotonic(), allowed)
        try:
            yield
        finally:
            self._wait = None
            self._last_seconds[subject] = time.monotonic() - wait.started

    def _watch(self) -> None:
        while not self._closed.wait(PATIENCE_SECONDS / 20):
            wait = self._wait
            if wait and (waited := time.monotonic() - wait.started) > wait.allowed:
                logger.warning(
                    "Still waiting for %s, after %s. %s", wait.subject, duration(waited), wait.hint
                )
                wait.allowed = 2 * waited

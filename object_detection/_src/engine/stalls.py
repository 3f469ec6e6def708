"""Warns when reading a batch, a training step or saving a checkpoint is unusually slow."""

import contextlib
import logging
import threading
import time
from collections.abc import Iterator
from dataclasses import dataclass

from object_detection._src.base.progress import duration

logger = logging.getLogger(__name__)

PATIENCE_SECONDS = 60.0
_SLOWDOWN_FACTOR = 10


@dataclass
class _Wait:
    """An operation in progress, which causes a warning once it exceeds `allowed` seconds."""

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
        """Times the `with` block, and logs a warning if the block seems stalled.

        A block seems stalled once it has run for over a minute, and also ten times as long as the
        previous block with the same `subject`.

        Args:
            subject: What is being waited for, such as "a batch of input".
            hint: A sentence for the warning that suggests a cause.
        """
        allowed = max(PATIENCE_SECONDS, _SLOWDOWN_FACTOR * self._last_seconds.get(subject, 0))
        wait = _Wait(subject, hint, time.monotonic(), allowed)
        self._wait = wait
        try:
            yield
        finally:
            self._wait = None
            self._last_seconds[subject] = time.monotonic() - wait.started

    def _watch(self) -> None:
        while not self._closed.wait(PATIENCE_SECONDS / 20):
            wait = self._wait
            if wait is None:
                continue
            waited = time.monotonic() - wait.started
            if waited > wait.allowed:
                logger.warning(
                    "Still waiting for %s, after %s. %s", wait.subject, duration(waited), wait.hint
                )
                wait.allowed = 2 * waited

"""Turns Ctrl+C and SIGTERM into a request to stop after the step at hand."""

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator

from object_detection._src.base.errors import Interrupted

logger = logging.getLogger(__name__)


class StopSignals:
    """Holds back Ctrl+C and SIGTERM, so that a run can save before it ends."""

    def __init__(self) -> None:
        self._number: int | None = None

    @property
    def received(self) -> bool:
        return self._number is not None

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Raises `Interrupted` on leaving, if a signal came. A second Ctrl+C raises it at once."""
        in_main = threading.current_thread() is threading.main_thread()
        numbers = (signal.SIGINT, signal.SIGTERM) if in_main else ()
        before = {number: signal.signal(number, self.receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in before.items():
                signal.signal(number, handler)
        if self._number is not None:
            raise Interrupted(self._number)

    def receive(self, number: int, frame: object = None) -> None:
        # Schedulers may repeat SIGTERM, and that must not cut the save short.
        if self._number is None:
            self._number = number
            logger.info("Stopping after this step. Press Ctrl+C again to quit without saving.")
        elif number == signal.SIGINT:
            raise Interrupted(number)

"""Turns Ctrl+C and SIGTERM into a request to stop after the current training step."""

import contextlib
import logging
import signal
import threading
from collections.abc import Iterator

from object_detection._src.base.errors import Interrupted

logger = logging.getLogger(__name__)


class StopSignals:
    """Defers Ctrl+C and SIGTERM, so that a run can save a checkpoint before it ends."""

    def __init__(self) -> None:
        self._number: int | None = None

    @property
    def received(self) -> bool:
        return self._number is not None

    @contextlib.contextmanager
    def deferred(self) -> Iterator[None]:
        """Delays Ctrl+C and SIGTERM until the `with` block ends.

        If either signal arrived during the block, `Interrupted` is raised at its end. Pressing
        Ctrl+C while a signal is already being delayed raises `Interrupted` immediately. Outside the
        main thread, signals are not caught.
        """
        previous_handlers = {}
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                previous_handlers[number] = signal.signal(number, self.receive)
        try:
            yield
        finally:
            for number, handler in previous_handlers.items():
                signal.signal(number, handler)
        if self._number is not None:
            raise Interrupted(self._number)

    def receive(self, number: int, frame: object = None) -> None:
        """Handles a Ctrl+C or SIGTERM signal.

        The first signal is only recorded. After that, Ctrl+C raises `Interrupted`, and SIGTERM is
        ignored.
        """
        # Schedulers may repeat SIGTERM, and that must not cut the save short.
        if self._number is None:
            self._number = number
            logger.info("Stopping after this step. Press Ctrl+C again to quit without saving.")
        elif number == signal.SIGINT:
            raise Interrupted(number)

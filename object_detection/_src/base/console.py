"""Shows the package's log on the console. A console that blocks never holds up the work."""

import contextlib
import logging
import queue
import re
import shutil
import sys
from collections.abc import Iterator
from logging.handlers import QueueHandler, QueueListener
from typing import TextIO

_BAR_CELLS = 16
_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _ConsoleHandler(logging.Handler):
    """On a terminal, a record with a `fraction` replaces the one before it."""

    def __init__(self) -> None:
        super().__init__()
        self._open_width = 0  # Of a progress line that has no newline yet.

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        with contextlib.suppress(OSError):  # A closed pipe is no reason to lose a run.
            if hasattr(record, "fraction") and sys.stdout.isatty():
                self._redraw(_bar(record.fraction) + text)
                return
            self.end_line()
            if record.levelno < logging.WARNING:
                _write(sys.stdout, f"{text}\n")
            else:
                _write(sys.stderr, f"{record.levelname.capitalize()}: {text}\n")

    def end_line(self) -> None:
        if self._open_width:
            self._open_width = 0
            _write(sys.stdout, "\n")

    def _redraw(self, text: str) -> None:
        text = text[: shutil.get_terminal_size().columns - 1]
        _write(sys.stdout, text.ljust(self._open_width), start="\r")
        self._open_width = len(text)


def _bar(fraction: float | None) -> str:
    if fraction is None:
        return ""
    return f"[{'#' * round(fraction * _BAR_CELLS):-<{_BAR_CELLS}}] "


def _write(stream: TextIO, text: str, start: str = "") -> None:
    # Users' names stay text: they must neither steer the terminal nor break its encoding.
    text = start + _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    stream.write(text.encode(encoding, "backslashreplace").decode(encoding))
    stream.flush()


@contextlib.contextmanager
def console() -> Iterator[None]:
    logger = logging.getLogger("object_detection")
    if any(isinstance(handler, QueueHandler) for handler in logger.handlers):
        yield  # A command calls the Python interface, which has a console of its own.
        return
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    sender, handler = QueueHandler(records), _ConsoleHandler()
    listener = QueueListener(records, handler)
    level, propagate = logger.level, logger.propagate
    logger.setLevel(logging.INFO)
    logger.propagate = False
    logger.addHandler(sender)
    listener.start()
    try:
        yield
    finally:
        logger.removeHandler(sender)
        logger.setLevel(level)
        logger.propagate = propagate
        listener.stop()
        with contextlib.suppress(OSError):
            handler.end_line()

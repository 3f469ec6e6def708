"""Shows the package's log on the console. A console that blocks never holds up the work."""

import contextlib
import logging
import queue
import re
import shutil
import sys
import threading
from collections.abc import Iterator
from logging.handlers import QueueHandler, QueueListener
from typing import TextIO

from tqdm import tqdm

_CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Bar(tqdm):
    """A tqdm with a lock of its own, so that a blocked console holds up no other library's bars."""

    monitor_interval = 0  # It is redrawn only when a record comes.


_Bar.set_lock(threading.RLock())


class _ConsoleHandler(logging.Handler):
    """Prints records. On a terminal, those with a `fraction` update one progress bar instead."""

    def __init__(self) -> None:
        super().__init__()
        self._bar: _Bar | None = None

    def emit(self, record: logging.LogRecord) -> None:
        text = record.getMessage()
        with contextlib.suppress(OSError):  # A closed pipe is no reason to lose a run.
            if hasattr(record, "fraction") and sys.stdout.isatty():
                self._show_progress(_printable(text, sys.stdout), record.fraction)
                return
            self.close_bar()
            if record.levelno < logging.WARNING:
                _write(sys.stdout, f"{text}\n")
            else:
                _write(sys.stderr, f"{record.levelname.capitalize()}: {text}\n")

    def close_bar(self) -> None:
        """Leaves the bar's last state on a line of its own."""
        bar, self._bar = self._bar, None
        if bar is not None:
            bar.close()

    def _show_progress(self, text: str, fraction: float | None) -> None:
        layout = "{desc}" if fraction is None else "|{bar:16}| {desc}"
        done = min(fraction or 0, 1)
        columns, rows = shutil.get_terminal_size()
        if self._bar is None:
            self._bar = _Bar(
                desc=text,
                total=1,
                initial=done,
                bar_format=layout,
                file=sys.stdout,
                ncols=columns - 1,
                nrows=rows,
            )
        else:
            self._bar.n, self._bar.bar_format, self._bar.ncols = done, layout, columns - 1
            self._bar.set_description_str(text)


def _printable(text: str, stream: TextIO) -> str:
    """Users' names stay text: they must neither steer the terminal nor break its encoding."""
    text = _CONTROL.sub(lambda match: repr(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _write(stream: TextIO, text: str) -> None:
    stream.write(_printable(text, stream))
    stream.flush()


@contextlib.contextmanager
def console() -> Iterator[None]:
    """Prints the log and the progress bar from a thread, which alone waits for the console."""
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
            handler.close_bar()

"""Prints the package's log and progress bar from a background thread.

A console that blocks therefore never stalls training or prediction.
"""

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

from object_detection._src.base import guest, notebook

_LOGGER = logging.getLogger("object_detection")
_CONTROL_CHARACTER = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")


class _Bar(tqdm):
    """A tqdm bar with its own lock, so that a blocked console stalls no other library's bars."""

    monitor_interval = 0  # No monitor thread: the bar is redrawn only when a log record arrives.


_Bar.set_lock(threading.RLock())


class _ConsoleHandler(logging.Handler):
    """Prints log records: warnings and errors to stderr, and the rest to stdout.

    On a terminal, a record with a `fraction` attribute updates the progress bar instead.
    """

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
        """Closes the progress bar, if any, and leaves its last state on the screen."""
        bar = self._bar
        self._bar = None
        if bar is not None:
            bar.close()

    def _show_progress(self, text: str, fraction: float | None) -> None:
        """Draws or updates the progress bar. If `fraction` is None, only `text` is shown."""
        layout = "{desc}"
        if fraction is not None:
            layout = "|{bar:16}| {desc}"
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
            self._bar.n = done
            self._bar.bar_format = layout
            self._bar.ncols = columns - 1
            self._bar.set_description_str(text)


def _printable(text: str, stream: TextIO) -> str:
    """Escapes the characters in `text` that are control codes or that `stream` cannot encode.

    A user's file or class name must not send commands to the terminal or cause an encoding error.
    """
    text = _CONTROL_CHARACTER.sub(lambda match: repr(match[0])[1:-1], text)
    encoding = stream.encoding or "utf-8"
    return text.encode(encoding, "backslashreplace").decode(encoding)


def _write(stream: TextIO, text: str) -> None:
    stream.write(_printable(text, stream))
    stream.flush()


class _Console:
    """Tracks the open `with console()` blocks, which may be nested or in several threads.

    The thread that prints the log starts when the first block opens, and stops when none is open.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._open_calls: list[bool] = []  # Each active block's `verbose` argument.
        self._undo = contextlib.ExitStack()

    def enter(self, verbose: bool) -> None:
        with self._lock:
            if not self._open_calls:
                self._undo.enter_context(guest.borrowed_process())
                if notebook.is_notebook() and not guest.wants_tensorflow_log():
                    self._undo.enter_context(notebook.without_native_noise())
                self._undo.enter_context(_printing())
            self._open_calls.append(verbose)
            self._set_level()

    def leave(self, verbose: bool) -> None:
        with self._lock:
            self._open_calls.remove(verbose)
            self._set_level()
            if not self._open_calls:
                self._undo.close()

    def _set_level(self) -> None:
        _LOGGER.setLevel(logging.INFO if all(self._open_calls) else logging.WARNING)


_console = _Console()


@contextlib.contextmanager
def console(*, verbose: bool = True) -> Iterator[None]:
    """Prints the package's log and progress bar for the duration of the `with` block.

    Every public call that prints or uses TensorFlow runs in such a block, which also applies the
    package's temporary environment variables, log levels and warning filters (see `guest.py`).

    Calls may be nested, or overlap in several threads. While any call that is not `verbose` is
    open, only warnings and errors are printed.
    """
    _console.enter(verbose)
    try:
        yield
    finally:
        _console.leave(verbose)


@contextlib.contextmanager
def _printing() -> Iterator[None]:
    """Sends the package's log to a background thread that prints it, and nowhere else."""
    records: queue.SimpleQueue[logging.LogRecord] = queue.SimpleQueue()
    sender = QueueHandler(records)
    handler = _ConsoleHandler()
    listener = QueueListener(records, handler)
    previous_level = _LOGGER.level
    previous_propagate = _LOGGER.propagate
    _LOGGER.propagate = False
    _LOGGER.addHandler(sender)
    listener.start()
    try:
        yield
    finally:
        _LOGGER.removeHandler(sender)
        _LOGGER.setLevel(previous_level)
        _LOGGER.propagate = previous_propagate
        listener.stop()
        with contextlib.suppress(OSError):
            handler.close_bar()

"""Calls the user's callbacks, and carries their exceptions to the caller unchanged."""

import contextlib
import dataclasses
import logging
from collections.abc import Callable, Iterable
from types import TracebackType

from object_detection._src.base.errors import Interrupted
from object_detection._src.engine.callbacks.interface import (
    Callback,
    EvaluationResult,
    Run,
    StepResult,
)

logger = logging.getLogger(__name__)


class UserCallbacks(Callback, contextlib.AbstractContextManager["UserCallbacks"]):
    """Forwards each event to the user's callbacks. Use it as a context manager around the run.

    If a callback raises an exception, the exception is stored and the run is asked to stop. The run
    can then save, and the trainer's own error handling never sees the exception. Leaving the `with`
    block calls each callback's `on_end`, and raises the stored exception.
    """

    def __init__(self, callbacks: Iterable[Callback]) -> None:
        self._active = list(callbacks)  # A callback that raises is removed.
        self._started: list[tuple[Callback, Run]] = []
        self._held: BaseException | None = None

    def has_failed(self) -> bool:
        """Returns whether a callback has raised an exception."""
        return self._held is not None

    def on_start(self, run: Run) -> None:
        def call(callback: Callback) -> None:
            self._started.append((callback, run))
            callback.on_start(run)

        self._call_each(run, call)

    def on_step(self, run: Run, result: StepResult) -> None:
        def call(callback: Callback) -> None:
            # Each callback gets its own dict, so that no callback changes what the others read.
            callback.on_step(run, dataclasses.replace(result, values=dict(result.values)))

        self._call_each(run, call)

    def on_save(self, run: Run, checkpoint: str) -> None:
        self._call_each(run, lambda callback: callback.on_save(run, checkpoint))

    def on_evaluation(self, run: Run, result: EvaluationResult) -> None:
        def call(callback: Callback) -> None:
            callback.on_evaluation(run, dataclasses.replace(result, metrics=dict(result.metrics)))

        self._call_each(run, call)

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> None:
        if error is not None:
            self._hold(error)
        for callback, run in self._started:
            try:
                callback.on_end(run, self._held)
            except BaseException as failure:
                self._hold(failure)
        if self._held is not None and self._held is not error:
            raise self._held

    def _call_each(self, run: Run, call: Callable[[Callback], None]) -> None:
        """Runs `call(callback)` for each callback. An exception is stored, and stops the run."""
        for callback in list(self._active):
            try:
                call(callback)
            except Interrupted:
                raise  # A second Ctrl+C, which quits without saving.
            except BaseException as error:
                self._active = [other for other in self._active if other is not callback]
                self._hold(error)
                run.stop()

    def _hold(self, error: BaseException) -> None:
        """Stores an exception, so that it can be raised when the run has ended.

        Only one exception is stored, normally the first, and the others are logged. A later
        `KeyboardInterrupt` replaces the stored exception. Ctrl+C thus also ends a program that
        would catch the first exception and go on.
        """
        if self._held is None or error is self._held:
            self._held = error
            return
        overruled = error
        if isinstance(error, KeyboardInterrupt):
            overruled = self._held
            self._held = error
        logger.warning("Another error occurred while the run was ending: %r", overruled)

"""Defines `CallbackList`, which passes each of a run's events to several callbacks in order."""

import contextlib
from collections.abc import Iterable, Iterator

from object_detection._src.engine.callbacks.interface import (
    Callback,
    EvaluationResult,
    Run,
    StepResult,
)


class CallbackList(Callback):
    """A callback that forwards each event to several callbacks, in the order they were added.

    The events `on_save` and `on_evaluation` come from the `Checkpointing` and `Evaluating`
    callbacks, which keep a reference to this list for that purpose.
    """

    def __init__(self) -> None:
        self._callbacks: list[Callback] = []

    def extend(self, callbacks: Iterable[Callback]) -> None:
        self._callbacks.extend(callbacks)

    @contextlib.contextmanager
    def running(self, run: Run) -> Iterator[None]:
        """Calls `on_start` before the `with` block, and `on_end` after it, however it ends."""
        try:
            self.on_start(run)
            yield
        except BaseException as error:
            self.on_end(run, error)
            raise
        self.on_end(run, None)

    def on_start(self, run: Run) -> None:
        for callback in self._callbacks:
            callback.on_start(run)

    def on_step(self, run: Run, result: StepResult) -> None:
        for callback in self._callbacks:
            callback.on_step(run, result)

    def on_save(self, run: Run, checkpoint: str) -> None:
        for callback in self._callbacks:
            callback.on_save(run, checkpoint)

    def on_evaluation(self, run: Run, result: EvaluationResult) -> None:
        for callback in self._callbacks:
            callback.on_evaluation(run, result)

    def on_end(self, run: Run, error: BaseException | None) -> None:
        for callback in self._callbacks:
            callback.on_end(run, error)

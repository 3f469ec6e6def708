"""Tracks a run's step, and decides when training ends: at the last step, or on request."""

import signal
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import NamedTuple

from object_detection._src.engine.signals import StopSignals


class StopRequests(NamedTuple):
    """Flags that say why a training process wants to stop: a signal, or a callback's request.

    The training step all-reduces the flags, so that all processes stop at the same step.
    """

    interrupted: bool = False
    by_callback: bool = False


@dataclass(kw_only=True)
class RunControl:
    """Holds a run's current step, and decides when training ends.

    Attributes:
        step: The number of steps taken. The loop advances it.
        last_step: The step to end at, or None to train until stopped. A time budget changes it.
        is_alone: Whether this is the only training process.
        has_failed: Returns whether a user's callback has raised an exception.
    """

    step: int = 0
    last_step: int | None
    is_alone: bool = True
    has_failed: Callable[[], bool] = lambda: False
    signals: StopSignals = field(default_factory=StopSignals)
    _is_stop_requested: bool = field(default=False, init=False)

    def request_stop(self) -> None:
        self._is_stop_requested = True

    @property
    def requests(self) -> StopRequests:
        """This process's stop flags: whether a signal or a callback has asked it to stop."""
        return StopRequests(interrupted=self.signals.received, by_callback=self._is_stop_requested)

    @property
    def is_complete(self) -> bool:
        return self.last_step is not None and self.step >= self.last_step

    @property
    def is_cancelled(self) -> bool:
        """Whether a signal or an exception is ending the run.

        Such a run saves a checkpoint, but does not evaluate it.
        """
        return self.signals.received or self.has_failed()

    @property
    def stops_at_once(self) -> bool:
        """Whether a stop was requested and training can end without another step.

        That is possible only with a single training process. With several, one more step is needed
        to send the stop request to the other processes.
        """
        return self.is_alone and any(self.requests)

    def advance(self, step: int, all_requests: StopRequests) -> bool:
        """Records that `step` is done, and returns whether training ends with it.

        `all_requests` holds the stop flags of all training processes, combined by the training
        step. If another process was interrupted, this process acts as if it had received SIGTERM.
        """
        self.step = step
        if all_requests.interrupted and not self.signals.received:
            self.signals.receive(signal.SIGTERM)
        return self.is_complete or self.stops_at_once or any(all_requests)

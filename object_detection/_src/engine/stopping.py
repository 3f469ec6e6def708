"""Decides when training ends: at the last step, on a signal, or by early stopping."""

import signal
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from object_detection._src.engine.signals import StopSignals


class StopRequests(NamedTuple):
    """Flags that say why a training process wants to stop: a signal, or early stopping.

    The training step all-reduces the flags, so that all processes stop at the same step.
    """

    interrupted: bool = False
    early_stopping: bool = False


@dataclass
class StopCondition:
    """Decides which step is the last. Hooks change `last_step` and `stops_early`."""

    last_step: int | None  # None trains until the run is stopped.
    signals: StopSignals
    _: KW_ONLY
    is_alone: bool  # Whether this process is the only trainer.
    stops_early: bool = False

    @property
    def requests(self) -> StopRequests:
        """The flags that say whether this process was interrupted, or wants to stop early."""
        return StopRequests(interrupted=self.signals.received, early_stopping=self.stops_early)

    @property
    def stops_at_once(self) -> bool:
        """Whether early stopping was triggered and training can end without another step.

        That is possible only with a single training process. With several, one more step is needed
        to send the stop request to the other processes.
        """
        return self.is_alone and self.stops_early

    def is_last(self, step: int, all_requests: StopRequests) -> bool:
        """Returns whether training ends after `step`.

        `all_requests` are the combined stop requests of all trainers, as the step returned them. If
        another trainer was interrupted, this process acts as if it had received SIGTERM.
        """
        if all_requests.interrupted and not self.signals.received:
            self.signals.receive(signal.SIGTERM)
        if step == self.last_step:
            return True
        if self.is_alone:
            return any(self.requests)
        return any(all_requests)

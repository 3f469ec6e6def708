"""Decides when training ends: at the last step, on a signal, or by early stopping."""

import signal
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from object_detection._src.engine.signals import StopSignals


class StopRequests(NamedTuple):
    """A trainer's reasons to stop. Steps all-reduce them, so all trainers stop at the same step."""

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
        """This process's own reasons to stop."""
        return StopRequests(interrupted=self.signals.received, early_stopping=self.stops_early)

    @property
    def stops_at_once(self) -> bool:
        """Whether to stop early right away, as a lone trainer can.

        With several trainers, one more step is needed to pass the request to the others.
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

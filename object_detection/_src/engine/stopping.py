"""When a run ends: at its last step, on a signal, or by early stopping."""

import signal
from dataclasses import KW_ONLY, dataclass
from typing import NamedTuple

from object_detection._src.engine.signals import StopSignals


class StopRequests(NamedTuple):
    """Reasons to stop. A step all-reduces them, so that all trainers stop after the same one."""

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
        """Whether to stop without the further step that would tell other trainers."""
        return self.is_alone and self.stops_early

    def is_last(self, step: int, all_requests: StopRequests) -> bool:
        """`all_requests` are those of any trainer, as that step returned them."""
        if all_requests.interrupted and not self.signals.received:
            self.signals.receive(signal.SIGTERM)
        return step == self.last_step or any(self.requests if self.is_alone else all_requests)

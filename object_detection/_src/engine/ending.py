"""When a run ends: at its last step, on a signal, or because it has stopped improving."""

import signal
from dataclasses import dataclass
from typing import NamedTuple

from object_detection._src.engine.signals import StopSignals


class Votes(NamedTuple):
    """Reasons to stop. They travel with a step, so that all trainers stop after the same one."""

    interrupted: bool = False
    stale: bool = False


@dataclass
class Ending:
    last_step: int | None  # A time budget moves it.
    signals: StopSignals
    is_alone: bool
    is_stale: bool = False

    @property
    def votes(self) -> Votes:
        return Votes(self.signals.received, self.is_stale)

    @property
    def is_immediate(self) -> bool:
        """One process needs no further step to agree with itself."""
        return self.is_alone and self.is_stale

    def is_last(self, step: int, agreed: Votes) -> bool:
        if agreed.interrupted and not self.signals.received:
            self.signals.receive(signal.SIGTERM)
        return step == self.last_step or any(self.votes if self.is_alone else agreed)

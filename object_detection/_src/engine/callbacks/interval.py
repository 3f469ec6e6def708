"""Defines `Interval`, the timer of the callbacks that log, save and evaluate periodically."""

import time
from dataclasses import dataclass, field


@dataclass
class Interval:
    """A timer that fires every `steps` steps, every `seconds` seconds, or both if both are set."""

    steps: int | None = None
    seconds: float | None = None
    _since: float = field(default_factory=time.monotonic)

    def due(self, step: int) -> bool:
        """Returns whether the timer fires now.

        It fires if `step` is a multiple of `steps`, or if `seconds` have passed since the last call
        of `restart`.
        """
        if self.seconds is not None and time.monotonic() - self._since >= self.seconds:
            return True
        return self.steps is not None and step % self.steps == 0

    def restart(self) -> None:
        self._since = time.monotonic()

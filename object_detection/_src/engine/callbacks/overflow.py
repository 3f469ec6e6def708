"""Reports the training steps that were dropped because float16 gradients overflowed."""

import logging

from object_detection._src.base.wording import counted
from object_detection._src.engine.callbacks.interface import Callback, Run, StepResult
from object_detection._src.optim.loss_scale import DROPPED_STEPS, LEAST_SCALE, LOSS_SCALE

logger = logging.getLogger(__name__)


class OverflowReport(Callback):
    """Logs, at the end of a run, how many steps were skipped because of float16 overflow.

    It also warns once if gradients overflow even at the lowest loss scale.
    """

    def __init__(self) -> None:
        self._dropped = 0
        self._has_warned = False

    def on_step(self, run: Run, result: StepResult) -> None:
        self._dropped = int(result.values.get(DROPPED_STEPS, 0))
        if self._dropped and result.values[LOSS_SCALE] <= LEAST_SCALE and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "Gradients overflow in float16 even without loss scaling (%s skipped so far). "
                "Lower the learning rate, or set use_bfloat16: true or mixed_precision: false.",
                counted(self._dropped, "step"),
            )

    def on_end(self, run: Run, error: BaseException | None) -> None:
        if self._dropped:
            steps = counted(self._dropped, "step")
            logger.info("Training skipped %s because gradients overflowed in float16", steps)

"""Ends a run whose loss is no longer finite, before that step is logged or saved."""

import math

from object_detection._src.base.errors import RunError
from object_detection._src.engine.callbacks.interface import TOTAL_LOSS, Callback, Run, StepResult


class DivergenceCheck(Callback):
    """Raises `RunError` if a loss is NaN or infinite."""

    def __init__(self) -> None:
        self._saved_step = 0

    def on_start(self, run: Run) -> None:
        self._saved_step = run.step

    def on_save(self, run: Run, checkpoint: str) -> None:
        self._saved_step = run.step

    def on_step(self, run: Run, result: StepResult) -> None:
        # The total comes last, so that the error names the term that diverged.
        for tag in sorted(result.values, key=lambda tag: tag == TOTAL_LOSS):
            value = result.values[tag]
            if not math.isfinite(value):
                raise divergence_error(
                    result, f"the metric {tag} is {value}", saved_step=self._saved_step
                )


def divergence_error(result: StepResult, symptom: str, *, saved_step: int) -> RunError:
    """Returns the error for a run that diverged.

    Args:
        result: The step at which the divergence was noticed.
        symptom: A clause that says what is not finite, such as "some weights are NaN or infinite".
        saved_step: The step of the run's newest checkpoint.
    """
    return RunError(
        f"Training diverged at step {result.step}: {symptom}. The likely cause is a learning rate "
        f"({result.learning_rate:.3g}) that is too high for the batch size: try a tenth of that "
        "rate, a longer warm-up, or gradient_clipping_by_norm: 10. On a GPU, also try "
        f"mixed_precision: false. The checkpoint of step {saved_step} is intact, and the same "
        "command resumes from that checkpoint."
    )

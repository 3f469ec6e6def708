"""Stops a run whose main metric, such as mAP, has not improved for several evaluations."""

import logging
from collections.abc import Callable, Mapping

from object_detection._src.base.wording import counted
from object_detection._src.engine.callbacks.interface import Callback, EvaluationResult, Run

logger = logging.getLogger(__name__)


class EarlyStopping(Callback):
    """Stops the run after `patience` evaluations without improvement, even across restarts.

    Args:
        patience: The number of evaluations, or None to never stop.
        history: Returns the score of each logged evaluation up to a given step, by step.
    """

    def __init__(self, patience: int | None, history: Callable[[int], Mapping[int, float]]) -> None:
        self._patience = patience
        self._history = history

    def on_evaluation(self, run: Run, result: EvaluationResult) -> None:
        has_steps_left = run.last_step is None or run.step < run.last_step
        if result.score is not None and has_steps_left and self.is_due(run.step):
            run.stop()

    def is_due(self, step: int) -> bool:
        """Returns whether training should stop early at `step`, and if so logs the reason."""
        if not self._patience or _evaluations_since_best(self._history(step)) < self._patience:
            return False
        logger.info(
            "Stopping early at step %d: the last %s brought no improvement.",
            step,
            counted(self._patience, "evaluation"),
        )
        return True


def _evaluations_since_best(scores: Mapping[int, float]) -> int:
    """Returns how many evaluations came after the one with the highest score.

    `scores` maps each evaluated step to its score. A tie does not count as an improvement.
    """
    values = [scores[step] for step in sorted(scores)]
    if not values:
        return 0
    best_index = values.index(max(values))
    return len(values) - 1 - best_index

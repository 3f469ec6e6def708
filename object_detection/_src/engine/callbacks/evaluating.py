"""Evaluates the model during training: at intervals, and at the end."""

import logging
import time
from collections.abc import Callable

from object_detection._src.base.errors import RunError
from object_detection._src.engine.callbacks.interface import (
    Callback,
    EvaluationResult,
    Run,
    StepResult,
)
from object_detection._src.engine.callbacks.interval import Interval
from object_detection._src.engine.control import RunControl
from object_detection._src.engine.evaluation.runs import Evaluation
from object_detection._src.engine.optimizer import Optimizer

logger = logging.getLogger(__name__)

# A time-based evaluation interval is at least this many times an evaluation's duration.
_TRAINING_PER_EVALUATION = 4


class Evaluating(Callback):
    """Evaluates the model, and calls `listeners.on_evaluation` with each result.

    A failed intermediate evaluation only logs a warning. A failed final one raises `RunError`.

    Attributes:
        seconds: The last evaluation's duration, as an estimate of the next one's. The time spent
            caching the frozen layers' outputs is left out, because they are cached only once.
        has_time: Returns whether the time budget leaves room for an evaluation now. It is consulted
            only if the interval is in seconds, not in steps.
    """

    def __init__(
        self,
        evaluation: Evaluation,
        interval: Interval,
        *,
        averaged: Optimizer | None,
        evaluates_start: bool,
        control: RunControl,
        listeners: Callback,
    ) -> None:
        """Creates the callback.

        Args:
            evaluation: Evaluates the model's current weights, and logs the results.
            interval: When to evaluate. A time-based interval grows if evaluations are slow.
            averaged: The optimizer that holds moving averages of the weights, if these are to be
                evaluated. None evaluates the weights themselves.
            evaluates_start: Whether the weights are also evaluated before the first step.
            control: Tells whether the run is cancelled, in which case no evaluation starts.
            listeners: The callbacks that receive the results.
        """
        self._evaluation = evaluation
        self._interval = interval
        self._averaged = averaged
        self._evaluates_start = evaluates_start
        self._control = control
        self._listeners = listeners
        self._has_unevaluated_steps = False
        self.seconds: float | None = None
        self.has_time: Callable[[], bool] = lambda: True

    def on_start(self, run: Run) -> None:
        if self._evaluates_start:
            self.evaluate(run, is_last=False)

    def on_step(self, run: Run, result: StepResult) -> None:
        self._has_unevaluated_steps = True
        if result.is_last or self._control.stops_at_once:
            return  # `on_end` evaluates this step, after it has been saved.
        if self._interval.due(result.step) and (self._interval.steps or self.has_time()):
            self.evaluate(run, is_last=False)

    def on_end(self, run: Run, error: BaseException | None) -> None:
        if error is None and self._has_unevaluated_steps:
            self.evaluate(run, is_last=True)

    def evaluate(self, run: Run, *, is_last: bool) -> None:
        """Evaluates the model now, and restarts the timer for the next evaluation."""
        if self._control.is_cancelled:
            return
        started = time.monotonic()
        stored_before = self._evaluation.storing_seconds
        try:
            result = self._evaluate_weights(run.step)
            if result is not None:
                self._has_unevaluated_steps = False
                self._listeners.on_evaluation(run, result)
        except Exception as error:
            problem = f"Evaluation at step {run.step} failed: {str(error) or repr(error)}"
            if is_last:
                raise RunError(
                    f"{problem}\nTraining is complete, and its checkpoint is saved. Fix the cause, "
                    "then score the run with `evaluate`."
                ) from error
            logger.warning("%s\nTraining continues.", problem)
        storing_seconds = self._evaluation.storing_seconds - stored_before
        self.seconds = time.monotonic() - started - storing_seconds
        if self._interval.seconds is not None:
            min_interval = _TRAINING_PER_EVALUATION * self.seconds
            self._interval.seconds = max(self._interval.seconds, min_interval)
        self._interval.restart()

    def _evaluate_weights(self, step: int) -> EvaluationResult | None:
        if self._averaged is None:
            return self._evaluation(step)
        with self._averaged.averages_in_place():
            return self._evaluation(step)

"""Adjusts the number of training steps and the learning-rate schedule to meet a time budget."""

import collections
import logging
import math
import statistics
import time
from collections.abc import Callable

from object_detection._src.base.wording import counted, flag
from object_detection._src.data.records.summary import Summary
from object_detection._src.engine.callbacks.interface import Callback, Run, StepResult
from object_detection._src.engine.control import RunControl
from object_detection._src.engine.optimizer import Optimizer
from object_detection._src.engine.options import TimeBudget
from object_detection._src.engine.spec import Adjustments, RunSpec
from object_detection._src.engine.stored_features.training import StoredBatches
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.structures.tiles import tile_windows

logger = logging.getLogger(__name__)

FIRST_FIT_STEP = 4  # The step at which the run's length is first fitted to the budget.
_TIMED_STEPS = 100
_REFIT_SECONDS = 5.0
_SLACK = 0.015  # The share of the remaining steps that is held in reserve, so refits are rare.
# Until an evaluation has been timed, its duration is estimated from these two: a fixed set-up time,
# and the time to evaluate an image as a share of the time to train on one.
_EVALUATION_SECONDS = 6.0
_EVALUATION_SHARE = 0.6
_SAVE_SECONDS = 2.0
# The key under which each line of metrics.jsonl records the budget that the run was fitted to.
BUDGET_KEY = "time_budget"


class BudgetFitting(Callback):
    """Sets the last step and rescales the learning-rate schedule to meet a deadline.

    The machine's speed drifts, so the last step is set again whenever the run would end too late or
    too early.
    """

    def __init__(
        self,
        budget: TimeBudget,
        spec: RunSpec,
        *,
        control: RunControl,
        adjustments: Adjustments,
        optimizer: Optimizer,
        log: MetricsLog,
        evaluation_seconds: Callable[[], float | None],
        stored: StoredBatches | None = None,
    ) -> None:
        """Creates the callback. It sets the run's last step later, after timing a few steps.

        Args:
            budget: The time that the run may take.
            spec: The run's inputs, schedule and any upper limit on its length.
            control: Decides when training ends. The callback sets `control.last_step`.
            adjustments: Overrides for the config that is saved in the run folder. The callback sets
                `adjustments.num_steps`.
            optimizer: The callback sets `optimizer.pace`, the speed at which training moves through
                the learning-rate schedule.
            log: The metrics log. Once the last step is set, the time budget is added to each new
                line.
            evaluation_seconds: Returns the last evaluation's duration, or None before the first.
            stored: The cache of the frozen layers' outputs, if the run trains on one. The time per
                image that filling it took is used to estimate how long the first evaluation will
                take.
        """
        assert spec.training is not None
        self._training = spec.training
        self._budget = budget
        self._deadline = budget.deadline
        self._control = control
        self._adjustments = adjustments
        self._optimizer = optimizer
        self._log = log
        self._evaluation_seconds = evaluation_seconds
        self._frozen_seconds = stored.seconds_per_image if stored else 0.0
        # Each tile counts as an image.
        self._num_evaluation_images = sum(
            len(data_set.source) * _tiles_per_image(data_set.summary, spec.evaluation.tile_size)
            for data_set in spec.evaluation.sets
        )
        if stored and control.step:
            # A resumed run caches the features again, and that time is not charged a second time.
            self._deadline += stored.storing_seconds
            self._deadline += self._frozen_seconds * self._num_evaluation_images
        self._step_seconds: collections.deque[float] = collections.deque(maxlen=_TIMED_STEPS)
        self._next_fit_time: float | None = None
        self._num_results = 0

    def on_step(self, run: Run, result: StepResult) -> None:
        """Records the step's duration, and every few seconds re-plans the run's number of steps.

        The number changes only if training would otherwise end after the deadline, or well before
        it.
        """
        self._num_results += 1
        if result.is_steady:
            self._step_seconds.append(result.seconds)
        is_timed = len(self._step_seconds) >= FIRST_FIT_STEP - 1
        is_late = self._num_results >= FIRST_FIT_STEP and time.time() > self._deadline
        if result.is_last or not (is_timed or is_late):
            return
        if time.time() < (self._next_fit_time or 0):
            return
        is_first = self._next_fit_time is None
        self._next_fit_time = time.time() + _REFIT_SECONDS
        step_seconds = statistics.fmean(self._step_seconds or [result.seconds])
        affordable = self._affordable_steps(step_seconds)
        steps_left = (run.last_step or 0) - result.step
        if not is_first and (1 - 3 * _SLACK) * affordable <= steps_left <= affordable:
            return
        further_steps = max(int((1 - _SLACK) * affordable), 1)
        steps = min(result.step + further_steps, self._training.last_step or 2**32 - 1)
        self._set_length(steps)
        if is_first and affordable < 1:
            logger.warning(f"Start-up used the whole time budget. Raise {flag('time_budget')}.")
        elif is_first:
            logger.info("The time budget allows about %s", counted(steps, "step"))

    def has_time_to_evaluate(self) -> bool:
        """Returns whether the deadline leaves time for an intermediate evaluation now.

        The remaining time must exceed three times an evaluation's duration. One third is for this
        evaluation, one for the final evaluation, and one for further training.
        """
        seconds = self._evaluation_cost(statistics.fmean(self._step_seconds or [0]))
        return self._deadline - time.time() > 3 * seconds

    def _set_length(self, steps: int) -> None:
        self._control.last_step = steps
        self._adjustments.num_steps = steps
        self._optimizer.pace.assign((self._training.schedule_steps or steps) / steps)
        self._log.on_every_line[BUDGET_KEY] = self._budget.seconds

    def _affordable_steps(self, step_seconds: float) -> float:
        """Returns how many more steps of `step_seconds` each can run before the deadline.

        Time is reserved for the final evaluation and the final checkpoint.
        """
        seconds = self._deadline - time.time() - self._evaluation_cost(step_seconds) - _SAVE_SECONDS
        return seconds / step_seconds

    def _evaluation_cost(self, step_seconds: float) -> float:
        """Returns an evaluation's duration in seconds: as last measured, or else estimated."""
        measured = self._evaluation_seconds()
        if measured:
            return measured
        if not self._num_evaluation_images:
            return 0
        inference_seconds = _EVALUATION_SHARE * step_seconds / self._training.input.batch_size
        seconds_per_image = self._frozen_seconds + inference_seconds
        return self._num_evaluation_images * seconds_per_image + _EVALUATION_SECONDS


def _tiles_per_image(summary: Summary, tile: int) -> int:
    """Estimates how many tiles of `tile` x `tile` pixels an evaluation image is cut into.

    The estimate uses the data set's largest image. If `tile` is 0, tiling is off and the result is
    1.
    """
    if not tile:
        return 1
    side = max(math.isqrt(summary.most_pixels), 1)
    return len(tile_windows((side, side), tile))

"""Adjusts the number of training steps and the learning-rate schedule to meet a time budget."""

import collections
import copy
import dataclasses
import logging
import math
import statistics
import time
from collections.abc import Callable

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import duration
from object_detection._src.base.tiles import tile_windows
from object_detection._src.base.wording import counted
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.run_length import peak_rate, set_length, set_peak_rate
from object_detection._src.data.records.summary import Summary
from object_detection._src.engine.loop import StepResult
from object_detection._src.engine.optimizer import Optimizer
from object_detection._src.engine.options import TimeBudget
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.stopping import StopCondition
from object_detection._src.engine.stored_features import StoredBatches
from object_detection._src.reporting.history import read_metrics, training_seconds
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint

logger = logging.getLogger(__name__)

_FIRST_FIT_STEP = 4  # The step at which the run's length is first fitted to the budget.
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


def remaining_budget(
    budget: TimeBudget, run: RunFolder, pipeline: Pipeline, findings: Findings
) -> TimeBudget | None:
    """Returns the time budget for this process, allowing for time that the run already spent.

    For a resumed run, this also copies the number of steps and the learning-rate schedule from the
    run's saved config into `pipeline`. The peak learning rate of `pipeline` is not changed.

    Returns:
        For a new run, or a run with only a few steps done, `budget` unchanged. For a resumed run, a
        copy of `budget` whose `spent` is the time already used. None if `budget` is no larger than
        the run's previous budget, in which case the run keeps its saved schedule.
    """
    try:
        prefixes = prefixes_in(run.checkpoints)
        if not prefixes:
            return budget
        step = Checkpoint(prefixes[-1]).step
        if step < _FIRST_FIT_STEP:
            return budget
        stored = read_pipeline(run.config, Findings()).config.train_config
    except UserError:
        return budget
    current = pipeline.config.train_config
    rate = peak_rate(current)
    current.num_steps = stored.num_steps
    current.optimizer.CopyFrom(stored.optimizer)
    if rate:
        set_peak_rate(current, rate)
    earlier_budget = fitted_budget(run)
    if earlier_budget:
        share_done = min(step / (current.num_steps or step), 1)
        spent = earlier_budget * share_done
    else:  # A run that had no budget is charged the time that its steps took.
        spent = training_seconds(run)
        earlier_budget = spent
    if budget.seconds <= earlier_budget:
        steps = counted(current.num_steps, "step")
        findings.note(
            f"The run keeps its schedule of {steps}. To extend the run, raise --time_budget"
        )
        return None
    findings.note(
        f"The run has used {duration(spent)} of its time budget, and resumes for the remaining time"
    )
    return dataclasses.replace(budget, spent=spent)


def fitted_budget(run: RunFolder) -> float | None:
    """Returns the time budget, in seconds, that the run last trained with, or None without one.

    The value is read from the last training entry in the run's `metrics.jsonl`.
    """
    lines = [line for line in read_metrics(run) if line["split"] == "train"]
    if not lines:
        return None
    return lines[-1].get(BUDGET_KEY)


class TimeBudgetHook:
    """A hook that sets the last step and rescales the learning-rate schedule to meet a deadline.

    The machine's speed drifts, so the last step is set again whenever the run would end too late or
    too early.
    """

    def __init__(
        self,
        deadline: float,
        *,
        plan: Plan,
        stop: StopCondition,
        optimizer: Optimizer,
        record_config: Callable[[], None],
        evaluation_seconds: Callable[[], float | None],
        stored: StoredBatches | None = None,
    ) -> None:
        """Creates the hook.

        Until the hook has timed a few steps and set the last step, only the config's `num_epochs`
        limits the number of steps.

        Args:
            deadline: When the run must end, as a `time.time()` value.
            plan: The run's model, inputs and config. The hook changes the number of steps in that
                config.
            stop: The stop condition, whose `last_step` the hook sets.
            optimizer: The optimizer. The hook sets its `pace`, the speed at which training moves
                through the learning-rate schedule.
            record_config: Saves the config in the run folder. It is called after each change.
            evaluation_seconds: Returns the last evaluation's duration, or None before the first.
            stored: The training batches, if the run trains on cached outputs of the frozen layers.
                The time per image that this caching took is used to estimate the duration of the
                first evaluation.
        """
        self._frozen_seconds = stored.seconds_per_image if stored else 0.0
        self._deadline = deadline
        self._stop = stop
        self._optimizer = optimizer
        self._record_config = record_config
        self._evaluation_seconds = evaluation_seconds
        config = plan.job.pipeline.config
        self._config = config.train_config
        self._original_config = copy.deepcopy(config.train_config)
        self._max_steps: int | None = None
        if config.train_input_reader.num_epochs:
            self._max_steps = plan.last_step
        tile = config.eval_config.tile_size
        # Each tile counts as an image.
        self._num_evaluation_images = sum(
            len(data_set.source) * _tiles_per_image(data_set.summary, tile)
            for data_set in plan.evaluation.sets
        )
        if stored and plan.resume_from and plan.resume_from.step:
            # The budget has already paid for these features once.
            self._deadline += stored.storing_seconds
            self._deadline += self._frozen_seconds * self._num_evaluation_images
        self._step_seconds: collections.deque[float] = collections.deque(maxlen=_TIMED_STEPS)
        self._next_fit_time: float | None = None
        self._num_results = 0
        stop.last_step = self._max_steps

    def __call__(self, result: StepResult) -> None:
        """Records the step's duration, and every few seconds moves the last step if needed.

        The last step moves if training would otherwise end after the deadline, or well before it.
        """
        self._num_results += 1
        if result.is_steady:
            self._step_seconds.append(result.seconds)
        is_timed = len(self._step_seconds) >= _FIRST_FIT_STEP - 1
        is_late = self._num_results >= _FIRST_FIT_STEP and time.time() > self._deadline
        if result.is_last or not (is_timed or is_late):
            return
        if time.time() < (self._next_fit_time or 0):
            return
        is_first = self._next_fit_time is None
        self._next_fit_time = time.time() + _REFIT_SECONDS
        step_seconds = statistics.fmean(self._step_seconds or [result.seconds])
        affordable = self._affordable_steps(step_seconds)
        steps_left = (self._stop.last_step or 0) - result.step
        if not is_first and (1 - 3 * _SLACK) * affordable <= steps_left <= affordable:
            return
        further_steps = max(int((1 - _SLACK) * affordable), 1)
        steps = min(result.step + further_steps, self._max_steps or 2**32 - 1)
        self._config.CopyFrom(self._original_config)
        set_length(self._config, steps)
        self._optimizer.pace.assign((self._original_config.num_steps or steps) / steps)
        self._stop.last_step = steps
        self._record_config()
        if is_first and affordable < 1:
            logger.warning("Start-up used the whole time budget. Raise --time_budget.")
        elif is_first:
            logger.info("The time budget allows about %s", counted(steps, "step"))

    def has_time_to_evaluate(self) -> bool:
        """Returns whether the deadline leaves time for an intermediate evaluation now.

        The remaining time must exceed three times an evaluation's duration. That covers this
        evaluation, the final evaluation, and an equal amount of time for training.
        """
        seconds = self._evaluation_cost(statistics.fmean(self._step_seconds or [0]))
        return self._deadline - time.time() > 3 * seconds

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
        inference_seconds = _EVALUATION_SHARE * step_seconds / self._config.batch_size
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

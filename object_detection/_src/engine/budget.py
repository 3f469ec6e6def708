"""Fits a run's length, and its learning-rate schedule, to a wall-clock deadline."""

import collections
import copy
import dataclasses
import logging
import math
import statistics
import time
from collections.abc import Callable

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import duration
from object_detection._src.base.tiles import tile_windows
from object_detection._src.base.wording import counted
from object_detection._src.checks.records import Summary
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.run_length import peak_rate, set_length, set_peak_rate
from object_detection._src.engine.loop import StepResult
from object_detection._src.engine.optimizer import Optimizer
from object_detection._src.engine.options import TimeBudget
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.stopping import StopCondition
from object_detection._src.reporting.history import read_metrics, training_seconds
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.weights.reader import Checkpoint

logger = logging.getLogger(__name__)

_FIRST_FIT = 4  # Steps.
_TIMED_STEPS = 100
_REFIT_SECONDS = 5.0
_SLACK = 0.015  # The share of the steps left that is kept in hand, so that a fit lasts.
# Until an evaluation has been timed: its set-up, and its cost per image against training's.
_EVALUATION_SECONDS, _EVALUATION_SHARE = 6.0, 0.6
_SAVE_SECONDS = 2.0
BUDGET_KEY = "time_budget"  # In the lines of metrics.jsonl, once a run is fitted to it.


def remaining_budget(
    budget: TimeBudget, run: RunFolder, pipeline: Pipeline, findings: Findings
) -> TimeBudget | None:
    """Gives a resumed run the schedule that it has. Returns None unless the budget has grown."""
    try:
        prefixes = prefixes_in(run.checkpoints)
        if not prefixes or (step := Checkpoint(prefixes[-1]).step) < _FIRST_FIT:
            return budget
        before = read_pipeline(run.config, Findings()).config.train_config
    except UserError:
        return budget
    now, rate = pipeline.config.train_config, peak_rate(pipeline.config.train_config)
    now.num_steps = before.num_steps
    now.optimizer.CopyFrom(before.optimizer)
    if rate:
        set_peak_rate(now, rate)
    if earlier := fitted_budget(run):
        spent = earlier * min(step / (now.num_steps or step), 1)
    else:  # A run by steps has had the time that its steps took.
        earlier = spent = training_seconds(run)
    if budget.seconds <= earlier:
        steps = counted(now.num_steps, "step")
        findings.note(f"The run keeps its schedule of {steps}. Only a larger budget extends it")
        return None
    findings.note(f"The run has had {duration(spent)} of its budget, and goes on for the rest")
    return dataclasses.replace(budget, spent=spent)


def fitted_budget(run: RunFolder) -> float | None:
    """Returns the seconds that a run's latest steps were fitted to, if they were."""
    lines = [line for line in read_metrics(run) if line["split"] == "train"]
    return lines[-1].get(BUDGET_KEY) if lines else None


class TimeBudgetHook:
    """Sets the last step, and stretches the schedule to it, so that the run ends by a deadline.

    The machine's speed drifts, so the fit is corrected whenever it would miss.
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
        frozen_seconds: float = 0.0,
    ) -> None:
        """`deadline` is a `time.time()`. `record_config` stores the config, which this changes.

        `frozen_seconds` is what an image's stored features took. The first evaluation spends that
        too.
        """
        self._frozen_seconds = frozen_seconds
        self._deadline, self._stop, self._optimizer = deadline, stop, optimizer
        self._record_config, self._evaluation_seconds = record_config, evaluation_seconds
        config = plan.job.pipeline.config
        self._config, self._original = config.train_config, copy.deepcopy(config.train_config)
        self._max_steps = plan.last_step if config.train_input_reader.num_epochs else None
        tile = config.eval_config.tile_size
        self._images = sum(len(x.data.source) * _tiles(x.summary, tile) for x in plan.evaluation)
        self._times: collections.deque[float] = collections.deque(maxlen=_TIMED_STEPS)
        self._next_fit: float | None = None
        self._results = 0
        stop.last_step = self._max_steps

    def __call__(self, result: StepResult) -> None:
        self._results += 1
        if result.is_steady:
            self._times.append(result.seconds)
        is_timed = len(self._times) >= _FIRST_FIT - 1
        is_late = self._results >= _FIRST_FIT and time.time() > self._deadline
        if result.is_last or not (is_timed or is_late) or time.time() < (self._next_fit or 0):
            return
        is_first, self._next_fit = self._next_fit is None, time.time() + _REFIT_SECONDS
        affordable = self._affordable(statistics.fmean(self._times or [result.seconds]))
        left = (self._stop.last_step or 0) - result.step
        if not is_first and (1 - 3 * _SLACK) * affordable <= left <= affordable:
            return
        steps = min(
            result.step + max(int((1 - _SLACK) * affordable), 1), self._max_steps or 2**32 - 1
        )
        self._config.CopyFrom(self._original)
        set_length(self._config, steps)
        self._optimizer.pace.assign((self._original.num_steps or steps) / steps)
        self._stop.last_step = steps
        self._record_config()
        if is_first and affordable < 1:
            logger.warning("The time budget went to starting up. Give it a few minutes.")
        elif is_first:
            logger.info("The time budget allows about %s", counted(steps, "step"))

    def has_time_to_evaluate(self) -> bool:
        """Whether an evaluation now leaves time for the last one, and as long again to train."""
        seconds = self._evaluation_cost(statistics.fmean(self._times or [0]))
        return self._deadline - time.time() > 3 * seconds

    def _affordable(self, step_seconds: float) -> float:
        seconds = self._deadline - time.time() - self._evaluation_cost(step_seconds) - _SAVE_SECONDS
        return seconds / step_seconds

    def _evaluation_cost(self, step_seconds: float) -> float:
        each = self._frozen_seconds + _EVALUATION_SHARE * step_seconds / self._config.batch_size
        guess = self._images * each
        return self._evaluation_seconds() or (self._images and guess + _EVALUATION_SECONDS)


def _tiles(summary: Summary, tile: int) -> int:
    """Returns about how many an image has."""
    side = max(math.isqrt(summary.most_pixels), 1)
    return len(tile_windows((side, side), tile)) if tile else 1

"""Fits a run's length, and its learning-rate schedule, to a wall-clock deadline."""

import collections
import copy
import logging
import statistics
import time
from collections.abc import Callable

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.run_length import set_length
from object_detection._src.engine.loop import StepResult
from object_detection._src.engine.optimizer import Optimizer
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.stopping import StopCondition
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


def keep_fitted_length(run: RunFolder, pipeline: Pipeline, findings: Findings) -> bool:
    """Gives a resumed run the schedule that it was fitted to. Returns whether it has one."""
    try:
        prefixes = prefixes_in(run.checkpoints)
        if not prefixes or Checkpoint(prefixes[-1]).step < _FIRST_FIT:
            return False
        before = read_pipeline(run.config, Findings()).config.train_config
    except UserError:
        return False
    now = pipeline.config.train_config
    now.num_steps = before.num_steps
    now.optimizer.CopyFrom(before.optimizer)
    findings.note(f"The run keeps its schedule of {now.num_steps:,} steps, whatever the budget")
    return True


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

        `frozen_seconds` is what an image's stored features took: evaluation still computes those.
        """
        self._frozen_seconds = frozen_seconds
        self._deadline, self._stop, self._optimizer = deadline, stop, optimizer
        self._record_config, self._evaluation_seconds = record_config, evaluation_seconds
        config = plan.job.pipeline.config
        self._config, self._original = config.train_config, copy.deepcopy(config.train_config)
        self._max_steps = plan.last_step if config.train_input_reader.num_epochs else None
        self._images = sum(len(checked.data.source) for checked in plan.evaluation)
        self._times: collections.deque[float] = collections.deque(maxlen=_TIMED_STEPS)
        self._next_fit: float | None = None
        self._steps = 0
        stop.last_step = self._max_steps

    def __call__(self, result: StepResult) -> None:
        self._steps += 1
        if self._steps > 1:  # The first also optimized the graph.
            self._times.append(result.seconds)
        if result.is_last or self._steps < _FIRST_FIT or time.time() < (self._next_fit or 0):
            return
        is_first, self._next_fit = self._next_fit is None, time.time() + _REFIT_SECONDS
        affordable = self._affordable(statistics.fmean(self._times))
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
            logger.info("The time budget allows about %s steps", f"{steps:,}")

    def _affordable(self, step_seconds: float) -> float:
        each = self._frozen_seconds + _EVALUATION_SHARE * step_seconds / self._config.batch_size
        guess = self._images * each
        evaluation = self._evaluation_seconds() or (guess and guess + _EVALUATION_SECONDS)
        return (self._deadline - time.time() - evaluation - _SAVE_SECONDS) / step_seconds

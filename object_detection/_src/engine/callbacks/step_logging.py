"""Shows the progress of training on the console, and writes the training metrics."""

import collections
import logging
import statistics

from object_detection._src.base.progress import Progress, duration
from object_detection._src.engine.callbacks.interface import Callback, Run, StepResult
from object_detection._src.engine.callbacks.interval import Interval
from object_detection._src.reporting.metrics_log import MetricsLog

logger = logging.getLogger(__name__)

_WRITE_SECONDS = 10.0  # Between two training lines of metrics.jsonl.
_RECENT_STEPS = 20
_INPUT_BOUND_SHARE = 0.3


class StepLogging(Callback):
    """Logs the loss and speed of training: at the first and last steps, and every few seconds.

    Progress is shown on the console, and metrics are written to `log` unless it is None. The
    callback also warns once if the input pipeline is the bottleneck.
    """

    def __init__(self, log: MetricsLog | None) -> None:
        self._log = log
        self._progress = Progress()
        self._log_interval = Interval(seconds=_WRITE_SECONDS)
        self._steady: collections.deque[StepResult] = collections.deque(maxlen=_RECENT_STEPS)
        self._num_results = 0
        # The latest result, for as long as it has not been shown, or not been written.
        self._unshown: StepResult | None = None
        self._unwritten: StepResult | None = None

    def on_start(self, run: Run) -> None:
        self._note_epoch(run)

    def on_step(self, run: Run, result: StepResult) -> None:
        self._num_results += 1
        self._unshown = result
        self._unwritten = result
        self._note_epoch(run)
        if result.is_steady:
            self._steady.append(result)
        is_first_or_last = self._num_results == 1 or result.is_last
        if is_first_or_last or self._progress.due():
            self._show(result, run.last_step)
        if is_first_or_last or self._log_interval.due(result.step):
            self._write(result)
        if self._num_results == _RECENT_STEPS + 1:
            self._warn_of_slow_input(result)

    def on_end(self, run: Run, error: BaseException | None) -> None:
        """Shows and logs the last step's result, unless `on_step` already did or the run failed."""
        if error is not None:
            return
        if self._unshown:
            self._show(self._unshown, run.last_step)
        if self._unwritten:
            self._write(self._unwritten)

    def _note_epoch(self, run: Run) -> None:
        if self._log:
            self._log.on_every_line["epoch"] = round(run.epoch, 4)

    def _step_seconds(self, latest: StepResult) -> float:
        """Returns the recent steps' mean duration in seconds.

        Steps that include compilation are left out. If there are no other steps yet, the result is
        the duration of the `latest` step.
        """
        return statistics.fmean(each.seconds for each in self._steady or [latest])

    def _input_share(self, latest: StepResult) -> float:
        """Returns the fraction of the recent steps' time that was spent waiting for input."""
        waiting = statistics.fmean(each.input_seconds for each in self._steady or [latest])
        return waiting / self._step_seconds(latest)

    def _show(self, result: StepResult, last_step: int | None) -> None:
        self._unshown = None
        step = result.step
        seconds = self._step_seconds(result)
        position = f"Step {step}"
        share_done = None
        if last_step:
            position = f"Step {step}/{last_step}"
            share_done = step / last_step
        parts = [
            position,
            f"loss {result.loss:.4g}",
            f"{seconds:.2f} s/step",
            f"input wait {self._input_share(result):.0%}",
        ]
        if last_step and step < last_step:
            parts.append(f"{duration((last_step - step) * seconds)} left")
        self._progress.show("  ".join(parts), share_done)

    def _write(self, result: StepResult) -> None:
        self._unwritten = None
        self._log_interval.restart()
        if self._log:
            values = {**result.values, "steps_per_sec": 1 / self._step_seconds(result)}
            self._log.write(result.step, values, split="train")

    def _warn_of_slow_input(self, latest: StepResult) -> None:
        input_share = self._input_share(latest)
        if input_share > _INPUT_BOUND_SHARE:
            logger.warning(
                "Input is the bottleneck: %.0f%% of the training time is spent waiting for data. "
                "Use smaller images in the records, fewer augmentations or more CPU cores.",
                100 * input_share,
            )

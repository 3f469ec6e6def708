"""What happens between steps: logging, saving and evaluating."""

import collections
import logging
import math
import statistics
import time
from collections.abc import Callable
from dataclasses import dataclass, field

from object_detection._src.base.errors import RunError
from object_detection._src.base.progress import Progress, duration
from object_detection._src.base.wording import counted
from object_detection._src.engine.loop import StepResult
from object_detection._src.engine.loss_scale import DROPPED_STEPS, LEAST_SCALE, LOSS_SCALE
from object_detection._src.engine.signals import StopSignals
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.state import TrainingState
from object_detection._src.engine.step import LEARNING_RATE, TOTAL_LOSS
from object_detection._src.engine.stopping import StopCondition
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.store import CheckpointStore

logger = logging.getLogger(__name__)

LOG_SECONDS = 10.0
_RECENT_STEPS = 20
_INPUT_BOUND_SHARE = 0.3
# By the clock, training gets at least this many times as long as an evaluation took.
_TRAINING_PER_EVALUATION = 4


@dataclass
class Interval:
    """Falls due every so many steps, or seconds, or both."""

    steps: int | None = None
    seconds: float | None = None
    _since: float = field(default_factory=time.monotonic)

    def due(self, step: int) -> bool:
        by_clock = self.seconds is not None and time.monotonic() - self._since >= self.seconds
        return by_clock or (self.steps is not None and step % self.steps == 0)

    def restart(self) -> None:
        self._since = time.monotonic()


class LoggingHook:
    """Shows the progress line, and writes the metrics log unless that is None."""

    def __init__(self, log: MetricsLog | None, stop: StopCondition) -> None:
        self._log, self._stop = log, stop
        self._progress, self._logging = Progress(), Interval(seconds=LOG_SECONDS)
        self._recent: collections.deque[StepResult] = collections.deque(maxlen=_RECENT_STEPS)
        self._steps = 0

    def __call__(self, result: StepResult) -> None:
        self._steps += 1
        if result.is_steady:
            self._recent.append(result)
        recent = self._recent or [result]
        seconds = statistics.fmean(each.seconds for each in recent)
        waiting = statistics.fmean(each.input_seconds for each in recent) / seconds
        always = self._steps == 1 or result.is_last
        if always or self._progress.due():
            self._show(result, seconds, waiting)
        if self._log and (always or self._logging.due(result.step)):
            self._logging.restart()
            self._log.write(
                result.step, result.values | {"steps_per_sec": 1 / seconds}, split="train"
            )
        if self._steps == _RECENT_STEPS + 1 and waiting > _INPUT_BOUND_SHARE:
            logger.warning(
                "Input is the bottleneck: %.0f%% of the time goes to waiting for it. "
                "Smaller images in the records, fewer augmentations or more cores would help.",
                100 * waiting,
            )

    def _show(self, result: StepResult, seconds: float, waiting: float) -> None:
        step, last = result.step, self._stop.last_step
        parts = [
            f"Step {step}/{last}" if last else f"Step {step}",
            f"loss {result.values[TOTAL_LOSS]:.4g}",
            f"{seconds:.2f} s/step",
            f"input wait {waiting:.0%}",
        ]
        if last and step < last:
            parts.append(f"{duration((last - step) * seconds)} left")
        self._progress.show("  ".join(parts), step / last if last else None)


class OverflowHook:
    """Reports the steps that float16 dropped, and warns when scaling can no longer help."""

    def __init__(self) -> None:
        self._has_warned = False

    def __call__(self, result: StepResult) -> None:
        if not (dropped := int(result.values.get(DROPPED_STEPS, 0))):
            return
        steps = counted(dropped, "step")
        if result.values[LOSS_SCALE] <= LEAST_SCALE and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "Gradients overflow in float16 even unscaled, and %s were dropped so far. Lower "
                "the learning rate, or set use_bfloat16: true or mixed_precision: false.",
                steps,
            )
        if result.is_last:
            logger.info("Dropped for overflowing in float16: %s", steps)


class CheckpointHook:
    """Saves at intervals and at the end, and never saves a model that has diverged."""

    def __init__(
        self, store: CheckpointStore, state: TrainingState, interval: Interval, watchdog: Watchdog
    ) -> None:
        self._store, self._state, self._interval, self._watchdog = store, state, interval, watchdog
        self._saved_step = int(state.step.numpy())

    def check_losses(self, result: StepResult) -> None:
        """A hook of its own, which runs first: ends the run if a loss is NaN or infinite."""
        for tag in sorted(result.values, key=lambda tag: tag == TOTAL_LOSS):
            if not math.isfinite(result.values[tag]):
                raise self._diverged(result, f"{tag} is {result.values[tag]}")

    def __call__(self, result: StepResult) -> None:
        if result.step == self._saved_step or not (
            result.is_last or self._interval.due(result.step)
        ):
            return
        if not self._state.is_finite():
            raise self._diverged(result, "some weights are no longer finite")
        with self._watchdog.waiting_for("a checkpoint to be written", "Is the storage slow?"):
            prefix = self._store.save()
        self._saved_step = result.step
        self._interval.restart()
        logger.info("Saved step %d as %s", result.step, prefix)

    def _diverged(self, result: StepResult, symptom: str) -> RunError:
        rate = result.values[LEARNING_RATE]
        return RunError(
            f"At step {result.step}, {symptom}. The likely cause is a learning rate ({rate:.3g}) "
            "that is too high for the batch size: try a tenth of it, a longer warm-up, or "
            f"gradient_clipping_by_norm: 10. On a GPU, also try mixed_precision: false. The "
            f"checkpoint of step {self._saved_step} is intact, and the same command goes on from "
            "there."
        )


class EvaluationHook:
    """Evaluates at intervals and at the end. A failure on the way does not end training."""

    def __init__(
        self,
        evaluate: Callable[[int], None],
        interval: Interval,
        signals: StopSignals,
        storing_seconds: Callable[[], float] = lambda: 0.0,
    ) -> None:
        """`storing_seconds` returns the evaluations' total time on work that is never repeated."""
        self._evaluate = evaluate
        self._interval = interval
        self._signals = signals
        self._storing_seconds = storing_seconds
        self.seconds: float | None = None  # What the next evaluation should take, by the last one.
        # Says whether there is time for an evaluation that is due by the clock.
        self.has_time: Callable[[], bool] = lambda: True

    def __call__(self, result: StepResult) -> None:
        if self._signals.received or not (result.is_last or self._interval.due(result.step)):
            return
        if result.is_last or self._interval.steps or self.has_time():
            self.evaluate(result.step, is_last=result.is_last)

    def evaluate(self, step: int, *, is_last: bool = False) -> None:
        """Evaluates now, and starts the next interval."""
        started = time.monotonic()
        stored_before = self._storing_seconds()
        try:
            self._evaluate(step)
        except Exception as error:
            problem = f"Evaluation at step {step} failed: {str(error) or repr(error)}"
            if is_last:
                raise RunError(
                    f"{problem}\nTraining is complete, and its checkpoint is saved."
                ) from error
            logger.warning("%s\nTraining goes on.", problem)
        self.seconds = time.monotonic() - started - (self._storing_seconds() - stored_before)
        if self._interval.seconds is not None:
            least_interval = _TRAINING_PER_EVALUATION * self.seconds
            self._interval.seconds = max(self._interval.seconds, least_interval)
        self._interval.restart()

"""The hooks that run between training steps, to log, save checkpoints and evaluate."""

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
from object_detection._src.weights import tf1_aliases
from object_detection._src.weights.store import CheckpointStore

logger = logging.getLogger(__name__)

LOG_SECONDS = 10.0
_RECENT_STEPS = 20
_INPUT_BOUND_SHARE = 0.3
# A time-based evaluation interval is at least this many times an evaluation's duration.
_TRAINING_PER_EVALUATION = 4


@dataclass
class Interval:
    """A timer that fires every `steps` steps, every `seconds` seconds, or both if both are set."""

    steps: int | None = None
    seconds: float | None = None
    _since: float = field(default_factory=time.monotonic)

    def due(self, step: int) -> bool:
        """Returns whether the timer fires now.

        It fires if `step` is a multiple of `steps`, or if `seconds` have passed since the last call
        of `restart`.
        """
        if self.seconds is not None and time.monotonic() - self._since >= self.seconds:
            return True
        return self.steps is not None and step % self.steps == 0

    def restart(self) -> None:
        self._since = time.monotonic()


class LoggingHook:
    """A hook that shows training progress on the console, and writes the training metrics.

    Metrics are written only if `log` is not None. The hook also warns once if the input pipeline is
    the bottleneck.
    """

    def __init__(self, log: MetricsLog | None, stop: StopCondition) -> None:
        self._log = log
        self._stop = stop
        self._progress = Progress()
        self._log_interval = Interval(seconds=LOG_SECONDS)
        self._recent: collections.deque[StepResult] = collections.deque(maxlen=_RECENT_STEPS)
        self._num_results = 0

    def __call__(self, result: StepResult) -> None:
        self._num_results += 1
        if result.is_steady:
            self._recent.append(result)
        recent = self._recent or [result]
        seconds = statistics.fmean(each.seconds for each in recent)
        input_share = statistics.fmean(each.input_seconds for each in recent) / seconds
        is_first_or_last = self._num_results == 1 or result.is_last
        if is_first_or_last or self._progress.due():
            self._show(result, seconds, input_share)
        if self._log and (is_first_or_last or self._log_interval.due(result.step)):
            self._log_interval.restart()
            self._log.write(
                result.step, result.values | {"steps_per_sec": 1 / seconds}, split="train"
            )
        if self._num_results == _RECENT_STEPS + 1 and input_share > _INPUT_BOUND_SHARE:
            logger.warning(
                "Input is the bottleneck: %.0f%% of the training time is spent waiting for data. "
                "Use smaller images in the records, fewer augmentations or more CPU cores.",
                100 * input_share,
            )

    def _show(self, result: StepResult, seconds: float, input_share: float) -> None:
        """Shows the progress line. `input_share` is the share of time spent waiting for input."""
        step = result.step
        last_step = self._stop.last_step
        position = f"Step {step}"
        share_done = None
        if last_step:
            position = f"Step {step}/{last_step}"
            share_done = step / last_step
        parts = [
            position,
            f"loss {result.values[TOTAL_LOSS]:.4g}",
            f"{seconds:.2f} s/step",
            f"input wait {input_share:.0%}",
        ]
        if last_step and step < last_step:
            parts.append(f"{duration((last_step - step) * seconds)} left")
        self._progress.show("  ".join(parts), share_done)


class OverflowHook:
    """A hook that reports how many steps were dropped because float16 gradients overflowed.

    It also warns once if gradients still overflow at the lowest loss scale.
    """

    def __init__(self) -> None:
        self._has_warned = False

    def __call__(self, result: StepResult) -> None:
        dropped = int(result.values.get(DROPPED_STEPS, 0))
        if not dropped:
            return
        steps = counted(dropped, "step")
        if result.values[LOSS_SCALE] <= LEAST_SCALE and not self._has_warned:
            self._has_warned = True
            logger.warning(
                "Gradients overflow in float16 even without loss scaling (%s skipped so far). "
                "Lower the learning rate, or set use_bfloat16: true or mixed_precision: false.",
                steps,
            )
        if result.is_last:
            logger.info("Skipped because gradients overflowed in float16: %s", steps)


class CheckpointHook:
    """A hook that saves checkpoints at intervals and at the end, but never a diverged model."""

    def __init__(
        self,
        store: CheckpointStore,
        state: TrainingState,
        interval: Interval,
        watchdog: Watchdog,
        *,
        log: MetricsLog,
        adds_tf1_alias: bool,
    ) -> None:
        self._log = log
        self._adds_tf1_alias = adds_tf1_alias
        self._store = store
        self._state = state
        self._interval = interval
        self._watchdog = watchdog
        self._saved_step = int(state.step.numpy())

    def check_losses(self, result: StepResult) -> None:
        """Raises `RunError` if a loss is NaN or infinite.

        This method is registered as a hook of its own, which runs before logging and saving.
        """
        # The total comes last, so that the error names the term that diverged.
        for tag in sorted(result.values, key=lambda tag: tag == TOTAL_LOSS):
            if not math.isfinite(result.values[tag]):
                raise self._divergence_error(result, f"{tag} is {result.values[tag]}")

    def __call__(self, result: StepResult) -> None:
        if result.step == self._saved_step:
            return
        if not (result.is_last or self._interval.due(result.step)):
            return
        if not self._state.is_finite():
            raise self._divergence_error(result, "some weights are NaN or infinite")
        with self._watchdog.waiting_for("a checkpoint to be written", "Is the storage slow?"):
            prefix = self._save(result.step)
        self._saved_step = result.step
        self._interval.restart()
        logger.info("Saved step %d as %s", result.step, prefix)

    def _save(self, step: int) -> str:
        """Saves a checkpoint with the metrics that lead up to it, and returns its prefix."""
        self._log.flush()  # A resumed run does not log the earlier steps again.
        old_aliases = tf1_aliases.own_aliases(self._log.run.checkpoints)
        prefix = self._store.save()
        # An old alias would pass for the newest checkpoint, whichever script resumed the run.
        tf1_aliases.remove_aliases(old_aliases)
        if self._adds_tf1_alias:
            tf1_aliases.add_alias(prefix, step)
        return prefix

    def _divergence_error(self, result: StepResult, symptom: str) -> RunError:
        rate = result.values[LEARNING_RATE]
        return RunError(
            f"At step {result.step}, {symptom}. The likely cause is a learning rate ({rate:.3g}) "
            "that is too high for the batch size: try a tenth of that rate, a longer warm-up, or "
            "gradient_clipping_by_norm: 10. On a GPU, also try mixed_precision: false. The "
            f"checkpoint of step {self._saved_step} is intact, and the same command resumes from "
            "that checkpoint."
        )


class EvaluationHook:
    """A hook that evaluates at intervals and at the end of training.

    A failed intermediate evaluation only logs a warning. A failed final one raises `RunError`.
    """

    def __init__(
        self,
        evaluate: Callable[[int], None],
        interval: Interval,
        signals: StopSignals,
        storing_seconds: Callable[[], float] = lambda: 0.0,
    ) -> None:
        """Creates the hook.

        Args:
            evaluate: Evaluates the model, given the current step.
            interval: When to evaluate. A time-based interval grows if evaluations are slow.
            signals: No evaluation starts once a stop signal has been received.
            storing_seconds: Returns the total time that evaluations have spent caching the frozen
                layers' outputs. Caching happens only once, so its time is left out of
                `self.seconds`, the estimated duration of the next evaluation.
        """
        self._evaluate = evaluate
        self._interval = interval
        self._signals = signals
        self._storing_seconds = storing_seconds
        # The last evaluation's duration, as an estimate of the next one's.
        self.seconds: float | None = None
        # Returns whether the time budget allows an evaluation that a time-based interval asks for.
        self.has_time: Callable[[], bool] = lambda: True

    def __call__(self, result: StepResult) -> None:
        if self._signals.received or not (result.is_last or self._interval.due(result.step)):
            return
        if result.is_last or self._interval.steps or self.has_time():
            self.evaluate(result.step, is_last=result.is_last)

    def evaluate(self, step: int, *, is_last: bool = False) -> None:
        """Evaluates the model now, and restarts the timer for the next evaluation."""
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
            logger.warning("%s\nTraining continues.", problem)
        self.seconds = time.monotonic() - started - (self._storing_seconds() - stored_before)
        if self._interval.seconds is not None:
            min_interval = _TRAINING_PER_EVALUATION * self.seconds
            self._interval.seconds = max(self._interval.seconds, min_interval)
        self._interval.restart()

"""Saves a run's checkpoints: before the first step, at intervals, and at the end."""

import logging

from object_detection._src.engine.callbacks.divergence import divergence_error
from object_detection._src.engine.callbacks.interface import Callback, Run, StepResult
from object_detection._src.engine.callbacks.interval import Interval
from object_detection._src.engine.control import RunControl
from object_detection._src.engine.options import TrainingOptions
from object_detection._src.engine.spec import TrainingSpec
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.state import TrainingState
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights import tf1_aliases
from object_detection._src.weights.store import CheckpointStore

logger = logging.getLogger(__name__)


class Checkpointing(Callback):
    """Saves checkpoints, and calls `listeners.on_save` after each save.

    If any weight is NaN or infinite, nothing is saved and `RunError` is raised.
    """

    def __init__(
        self,
        store: CheckpointStore,
        state: TrainingState,
        training: TrainingSpec,
        options: TrainingOptions,
        *,
        control: RunControl,
        log: MetricsLog,
        watchdog: Watchdog,
        listeners: Callback,
    ) -> None:
        self._store = store
        self._state = state
        self._training = training
        self._options = options
        self._control = control
        self._log = log
        self._watchdog = watchdog
        self._listeners = listeners
        self._interval = Interval(
            steps=options.checkpoint_every_n, seconds=options.checkpoint_every_seconds
        )
        self._saved_step = control.step
        self._latest: StepResult | None = None

    def on_start(self, run: Run) -> None:
        """Discards damaged checkpoints, and saves a new run's initial weights."""
        for prefix in self._training.damaged:
            self._store.forget(prefix)
        if self._training.resume_from is None:
            self._listeners.on_save(run, self._store.save())

    def on_step(self, run: Run, result: StepResult) -> None:
        self._latest = result
        if self._interval.due(result.step):
            self._save(run, result)

    def on_end(self, run: Run, error: BaseException | None) -> None:
        if error is not None or self._latest is None:
            return
        if self._latest.step != self._saved_step:
            self._save(run, self._latest)
        if self._options.checkpoints_kept_at_end and not self._control.is_cancelled:
            self._store.keep_only(self._options.checkpoints_kept_at_end)

    def _save(self, run: Run, result: StepResult) -> None:
        if not self._state.is_finite():
            symptom = "some weights are NaN or infinite"
            raise divergence_error(result, symptom, saved_step=self._saved_step)
        with self._watchdog.waiting_for("a checkpoint to be written", "Is the storage slow?"):
            prefix = self._write(result.step)
        self._saved_step = result.step
        self._interval.restart()
        logger.info("Saved step %d as %s", result.step, prefix)
        self._listeners.on_save(run, prefix)

    def _write(self, step: int) -> str:
        """Flushes the metrics log, writes a checkpoint, and returns the checkpoint's prefix."""
        self._log.flush()  # A resumed run does not log the earlier steps again.
        old_aliases = tf1_aliases.own_aliases(self._log.run.checkpoints)
        prefix = self._store.save()
        # Old aliases are removed even if no new alias is added. Otherwise a TF1 notebook would
        # mistake an old `model.ckpt-STEP` for the newest checkpoint.
        tf1_aliases.remove_aliases(old_aliases)
        if self._options.adds_tf1_alias:
            tf1_aliases.add_alias(prefix, step)
        return prefix

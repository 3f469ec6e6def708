"""Defines `Trainer`, which loads a run's weights, sets up its callbacks and runs the loop."""

import contextlib
import logging

from object_detection._src.base.wording import flag
from object_detection._src.engine.callbacks.best_checkpoint import BestCheckpoint
from object_detection._src.engine.callbacks.callback_list import CallbackList
from object_detection._src.engine.callbacks.checkpointing import Checkpointing
from object_detection._src.engine.callbacks.divergence import DivergenceCheck
from object_detection._src.engine.callbacks.early_stopping import EarlyStopping
from object_detection._src.engine.callbacks.evaluating import Evaluating
from object_detection._src.engine.callbacks.interface import Callback, Run
from object_detection._src.engine.callbacks.interval import Interval
from object_detection._src.engine.callbacks.overflow import OverflowReport
from object_detection._src.engine.callbacks.profiling import Profiling
from object_detection._src.engine.callbacks.recording import Recording
from object_detection._src.engine.callbacks.step_logging import StepLogging
from object_detection._src.engine.callbacks.time_budget import BudgetFitting
from object_detection._src.engine.callbacks.user_callbacks import UserCallbacks
from object_detection._src.engine.control import RunControl
from object_detection._src.engine.distributed import coordination
from object_detection._src.engine.distributed.replicas import Replicas
from object_detection._src.engine.evaluation.run_report import training_pictures
from object_detection._src.engine.evaluation.runs import Evaluation
from object_detection._src.engine.loop import Step, run_loop
from object_detection._src.engine.options import TrainingOptions
from object_detection._src.engine.spec import Adjustments, RunSpec
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.state import TrainingState
from object_detection._src.engine.step import TrainingStep
from object_detection._src.engine.stored_features.training import StoredBatches
from object_detection._src.loader.batches import TrainingBatches
from object_detection._src.ops.structures import AnyBatch, Batch
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.store import CheckpointStore

logger = logging.getLogger(__name__)


class Trainer:
    """Runs training in one process. In a cluster, only the chief saves, evaluates and writes files.

    The constructor loads the fine-tune checkpoint's weights, or the state of the resumed run.
    """

    def __init__(
        self,
        spec: RunSpec,
        options: TrainingOptions,
        *,
        replicas: Replicas,
        log: MetricsLog,
        watchdog: Watchdog,
        user_callbacks: UserCallbacks,
    ) -> None:
        assert spec.training is not None
        training = spec.training
        self._spec = spec
        self._training = training
        self._options = options
        self._replicas = replicas
        self._log = log
        self._folder = log.run
        self._watchdog = watchdog
        self._user_callbacks = user_callbacks
        if training.fine_tuning:
            training.fine_tuning.apply()
        with replicas.scope():
            optimizer = training.optimizer.build(clip_each=options.clip_each_gradient)
            self._state = TrainingState(spec.model.layout, optimizer, spec.seed)
            roots = self._state.roots()
            self._store = CheckpointStore(
                self._folder.checkpoints,
                roots,
                keep_every_hours=training.keep_checkpoint_every_hours,
                kept=options.checkpoints_kept,
            )
            self._best = BestCheckpoint(self._folder, roots)
        if training.resume_from:
            self._state.restore(training.resume_from)
        self._adjustments = Adjustments()
        self._control = RunControl(
            step=int(self._state.step.numpy()),
            last_step=training.last_step,
            is_alone=replicas.is_alone,
            has_failed=user_callbacks.has_failed,
        )
        self._evaluation = Evaluation(
            spec.evaluation,
            log,
            watchdog,
            settings=lambda: training.record.settings(self._adjustments),
            is_cancelled=lambda: self._control.is_cancelled,
        )
        self._early_stopping = EarlyStopping(
            options.early_stopping_patience, self._evaluation.history
        )
        self._run = Run(
            self._control, self._folder.path, training.parameters, training.input.steps_per_epoch
        )

    def train(self) -> None:
        """Runs the remaining training steps.

        No step is taken in two cases:

        - Early stopping has already ended the run. Nothing is evaluated either.
        - The run has already reached its last step. It is evaluated, unless the user has changed
          its settings since it was trained.
        """
        step = self._control.step
        coordination.check_same_start(self._replicas, step, self._folder)
        if any(self._replicas.gather(self._early_stopping.is_due(step))):
            logger.info(f"To continue training, raise or remove {flag('early_stopping_patience')}.")
            self._end_without_training(evaluates=False)
        elif self._control.is_complete:
            has_changed_settings = self._training.record.announce_complete(self._folder, step)
            self._end_without_training(evaluates=not has_changed_settings)
        else:
            self._take_steps()

    def _take_steps(self) -> None:
        logger.info("Preparing the training step")
        periods = (
            self._spec.acceleration.steps_between_reads,
            self._options.checkpoint_every_n,
            self._options.eval_every_n,
        )
        with contextlib.closing(self._open_batches()) as batches:
            take_step = self.build_step(batches.spec)
            callbacks = self._build_callbacks(batches)
            with self._control.signals.deferred(), callbacks.running(self._run):
                run_loop(
                    take_step,
                    batches,
                    on_step=lambda result: callbacks.on_step(self._run, result),
                    control=self._control,
                    watchdog=self._watchdog,
                    report_periods=[period for period in periods if period],
                )

    def _end_without_training(self, *, evaluates: bool) -> None:
        if not self._replicas.is_chief:
            return
        callbacks = CallbackList()
        callbacks.extend([self._best, self._user_callbacks])
        with callbacks.running(self._run):
            if evaluates:
                self._build_evaluating(callbacks).evaluate(self._run, is_last=True)

    def build_step(self, batch_spec: AnyBatch) -> Step:
        """Traces and returns the training step, for batches with the specs in `batch_spec`.

        This is a separate method so that tests can substitute a fake step.
        """
        return TrainingStep(
            self._spec.model.detector,
            self._state,
            batch_spec,
            micro_batches=self._training.micro_batches,
            regularize=self._training.regularizes,
            replicas=self._replicas,
            acceleration=self._spec.acceleration,
            steps_before_quantization=self._training.quantization_delay - self._control.step,
        )

    def _open_batches(self) -> TrainingBatches | StoredBatches:
        """Returns an iterator over the training batches, starting at the current step.

        The batches hold images or, if `stored_views` is set, the cached outputs of the frozen
        layers.
        """
        source = self._training.input
        step = self._control.step
        shard = self._replicas.shard
        if not source.stored_views:
            return source.open_batches(first_batch=step, shard=shard, on_first=self._log_images)
        deadline = None
        if self._options.time_budget and not step:  # A resumed run needs the views that it had.
            deadline = self._options.time_budget.deadline
        stored = StoredBatches(
            self._spec, first_batch=step, shard=shard, on_first=self._log_images, deadline=deadline
        )
        self._adjustments.stored_views = stored.views
        return stored

    def _build_callbacks(self, batches: TrainingBatches | StoredBatches) -> CallbackList:
        """Returns the run's callbacks, in the order in which they are called."""
        options = self._options
        callbacks = CallbackList()
        if not self._replicas.is_chief:
            callbacks.extend([DivergenceCheck(), StepLogging(None)])
            return callbacks
        evaluating = self._build_evaluating(callbacks)
        checkpointing = Checkpointing(
            self._store,
            self._state,
            self._training,
            options,
            control=self._control,
            log=self._log,
            watchdog=self._watchdog,
            listeners=callbacks,
        )
        ordered: list[Callback] = [DivergenceCheck(), StepLogging(self._log), OverflowReport()]
        if options.profile:
            ordered.append(Profiling(self._folder.profile))
        if options.time_budget:
            fitting = BudgetFitting(
                options.time_budget,
                self._spec,
                control=self._control,
                adjustments=self._adjustments,
                optimizer=self._state.optimizer,
                log=self._log,
                evaluation_seconds=lambda: evaluating.seconds,
                stored=batches if isinstance(batches, StoredBatches) else None,
            )
            evaluating.has_time = fitting.has_time_to_evaluate
            ordered.append(fitting)
        ordered.append(Recording(self._training.record, self._folder, self._adjustments))
        # The user's `on_evaluation` runs after the best checkpoint is saved, and the user's
        # `on_step` runs before the step is saved or evaluated.
        ordered += [self._best, self._early_stopping, self._user_callbacks]
        callbacks.extend([*ordered, checkpointing, evaluating])
        return callbacks

    def _build_evaluating(self, listeners: Callback) -> Evaluating:
        interval = Interval(seconds=self._spec.evaluation.interval_seconds)
        if self._options.eval_every_n:
            interval = Interval(steps=self._options.eval_every_n)
        averaged = None
        if self._spec.evaluation.uses_averages:
            averaged = self._state.optimizer
        fine_tuning = self._training.fine_tuning
        return Evaluating(
            self._evaluation,
            interval,
            averaged=averaged,
            # The best checkpoint is then never worse than the run's starting point.
            evaluates_start=fine_tuning is not None and fine_tuning.knows_classes,
            control=self._control,
            listeners=listeners,
        )

    def _log_images(self, batch: Batch) -> None:
        """Draws the first few images of a training batch, for TensorBoard and the HTML report."""
        if self._replicas.is_chief and self._training.input.keeps_pixel_range:
            pictures = training_pictures(batch, self._spec.class_names)
            self._evaluation.training_pictures = pictures
            by_tag = {f"train_input_images/{i}": jpeg for i, jpeg in enumerate(pictures)}
            self._log.write_pictures(self._control.step, by_tag, split="train")

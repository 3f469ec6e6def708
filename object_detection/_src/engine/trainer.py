"""Runs training from start to end: builds the model and inputs, loads weights and runs the loop."""

import contextlib
import dataclasses
import logging

import tensorflow as tf

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly import leaks
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.assembly.python_augmentations import record_augmentations
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import counted
from object_detection._src.checks.schedule import smaller_batch_advice
from object_detection._src.config.description import differences, main_settings
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.engine.callbacks.best import BestCheckpoint, evaluations_since_best
from object_detection._src.engine.callbacks.hooks import (
    CheckpointHook,
    EvaluationHook,
    Interval,
    LoggingHook,
    OverflowHook,
)
from object_detection._src.engine.callbacks.profiling import ProfilerHook
from object_detection._src.engine.callbacks.time_budget import (
    BUDGET_KEY,
    TimeBudgetHook,
    fitted_budget,
    remaining_budget,
)
from object_detection._src.engine.distributed import coordination
from object_detection._src.engine.distributed.replicas import Replicas
from object_detection._src.engine.evaluation.run_report import training_pictures
from object_detection._src.engine.evaluation.runs import Evaluation
from object_detection._src.engine.feeding import training_batches
from object_detection._src.engine.loop import Hook, run_loop
from object_detection._src.engine.optimizer import optimizer_for
from object_detection._src.engine.options import TrainingOptions
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.signals import StopSignals
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.state import TrainingState
from object_detection._src.engine.step import TrainingStep
from object_detection._src.engine.stopping import StopCondition
from object_detection._src.engine.stored_features import StoredBatches
from object_detection._src.loader.augmentation_builder import keeps_pixel_range
from object_detection._src.ops.structures import Batch
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.store import CheckpointStore

logger = logging.getLogger(__name__)


def train(job: Job, options: TrainingOptions, findings: Findings) -> None:
    """Trains the job's model, resuming from the newest checkpoint in its run folder if any.

    Every command that trains calls this function, in each trainer process of a cluster.
    """
    run = job.run
    cluster = options.cluster
    assert run is not None
    with coordination.join_cluster(cluster) as replicas, contextlib.ExitStack() as stack:
        stack.enter_context(run.explaining_file_errors())
        if replicas.is_chief:
            stack.enter_context(run.locked())
            run.refuse_foreign_files(trains=True)
        if options.time_budget and not replicas.is_alone:
            raise UserError(
                "A time budget works only on one machine. For a cluster, set num_steps instead."
            )
        keeps_schedule = False
        if options.time_budget:
            budget = remaining_budget(options.time_budget, run, job.pipeline, findings)
            options = dataclasses.replace(options, time_budget=budget)
            keeps_schedule = budget is None
        job = dataclasses.replace(
            job,
            evaluates=job.evaluates and replicas.is_chief and not cluster.evaluator,
            replicas=replicas.count,
            has_deadline=bool(options.time_budget),
        )
        plan = assemble(job, findings, replicas)
        if options.early_stopping_patience and replicas.is_chief and not plan.evaluation.sets:
            logger.warning("Early stopping has no effect: this process evaluates nothing.")
        log = MetricsLog(run, events=options.record_summaries, events_dir=options.events_dir)
        if keeps_schedule:
            earlier_budget = fitted_budget(run)
            if earlier_budget:
                log.on_every_line[BUDGET_KEY] = earlier_budget
        try:
            with Watchdog() as watchdog:
                _Trainer(plan, run, options, replicas=replicas, log=log, watchdog=watchdog).train()
        except tf.errors.ResourceExhaustedError:
            batch = job.pipeline.config.train_config.batch_size
            advice = smaller_batch_advice(batch, fitting=batch // job.accumulation_steps // 2)
            raise RunError(f"The device ran out of memory. {advice}") from None
        finally:
            log.flush()
        if replicas.is_chief:
            coordination.wait_for_evaluator(run, job.pipeline, cluster)
            if options.on_finish:
                options.on_finish()


class _Trainer:
    """The training loop of one process, with its state and hooks.

    The constructor loads the fine-tune checkpoint's weights, or the state of the resumed run.
    """

    def __init__(
        self,
        plan: Plan,
        run: RunFolder,
        options: TrainingOptions,
        *,
        replicas: Replicas,
        log: MetricsLog,
        watchdog: Watchdog,
    ) -> None:
        self._plan = plan
        self._run = run
        self._options = options
        self._replicas = replicas
        self._log = log
        self._watchdog = watchdog
        self._config = plan.job.pipeline.config
        self._signals = StopSignals()
        self._stop = StopCondition(plan.last_step, self._signals, is_alone=replicas.is_alone)
        train_config = self._config.train_config
        if plan.fine_tuning:
            plan.fine_tuning.apply()
        with replicas.scope():
            optimizer = optimizer_for(
                plan.model, train_config, clip_each=options.clip_each_gradient
            )
            self._state = TrainingState(plan.model.layout, optimizer, plan.seed)
            roots = self._state.roots()
            self._store = CheckpointStore(
                run.checkpoints,
                roots,
                keep_every_hours=train_config.keep_checkpoint_every_n_hours,
                kept=options.checkpoints_kept,
            )
            self._best = BestCheckpoint(run, roots)
        if plan.resume_from:
            self._state.restore(plan.resume_from)
        self._evaluation = Evaluation(
            plan.evaluation,
            log,
            watchdog,
            settings=lambda: main_settings(self._config),
            is_cancelled=lambda: self._signals.received,
        )

    def train(self) -> None:
        """Runs the remaining training steps. A run that is already complete is only evaluated."""
        last_step = self._plan.last_step
        steps_done = int(self._state.step.numpy())
        coordination.check_same_start(self._replicas, steps_done, self._run)
        if any(self._replicas.gather(self._should_stop_early(steps_done))):
            logger.info("To continue training, raise or remove --early_stopping_patience.")
            return
        if not self._options.time_budget and last_step and steps_done >= last_step:
            self._end_complete_run(steps_done)
            return
        if self._replicas.is_chief:
            self._write_initial_files()
        self._take_steps(steps_done)

    def _end_complete_run(self, step: int) -> None:
        """Logs that the run has no training steps left, and evaluates the model.

        If the user has changed settings since the run was trained, the model is not evaluated, and
        a warning says that the changes have no effect.
        """
        is_runs_own_config = self._plan.job.pipeline.is_runs_own
        if is_runs_own_config:
            length_settings = "--epochs, --time_budget or --num_steps"
        else:
            length_settings = "num_steps and the schedule's length"
        logger.info(
            "This run is complete, at step %d. To extend it, raise %s. To start again, use a new "
            "--model_dir.",
            step,
            length_settings,
        )
        stored = self._config
        if is_runs_own_config:
            stored = read_pipeline(self._run.config, Findings()).config
        changes = differences([main_settings(stored), main_settings(self._config)])
        names = [name for name in changes if name != "steps"]
        if names:
            logger.warning(
                "No training steps remain, so these changed settings have no effect: %s.",
                ", ".join(names),
            )
        else:
            self._evaluate(step)

    def _take_steps(self, steps_done: int) -> None:
        """Builds the input pipeline, the step and the hooks, and runs the training loop."""
        logger.info("Preparing the training step")
        plan = self._plan
        options = self._options
        deadline = None
        if options.time_budget and not steps_done:  # A resumed run needs the views that it had.
            deadline = options.time_budget.deadline
        batches = training_batches(
            plan,
            first_batch=steps_done,
            shard=self._replicas.shard,
            on_first=lambda batch: self._log_training_images(batch, steps_done),
            deadline=deadline,
        )
        stored = batches if isinstance(batches, StoredBatches) else None
        if stored and deadline:
            self._record_config()  # The deadline may have lowered its `stored_views`.
        evaluation_hook = self._evaluation_hook()
        periods = (
            plan.acceleration.steps_between_reads,
            options.checkpoint_every_n,
            options.eval_every_n,
        )
        quantization_delay = self._config.graph_rewriter.quantization.delay
        with contextlib.closing(batches), ProfilerHook(self._run.profile) as profiler:
            take_step = TrainingStep(
                plan.model.detector,
                self._state,
                batches.spec,
                micro_batches=plan.job.accumulation_steps,
                regularize=self._config.train_config.add_regularization_loss,
                replicas=self._replicas,
                acceleration=plan.acceleration,
                steps_before_quantization=quantization_delay - steps_done,
            )
            recording_hooks = self._recording_hooks(profiler)
            if self._replicas.is_chief and plan.fine_tuning and plan.fine_tuning.knows_classes:
                # The best checkpoint is then never worse than the run's starting point.
                evaluation_hook.evaluate(steps_done)
            with self._signals.deferred():
                last = run_loop(
                    take_step,
                    batches,
                    hooks=recording_hooks + self._steering_hooks(evaluation_hook, stored),
                    steps_done=steps_done,
                    stop=self._stop,
                    watchdog=self._watchdog,
                    hook_periods=[period for period in periods if period],
                )
                if not last.is_last:  # Early stopping came after this step's hooks had run.
                    for hook in recording_hooks:
                        hook(dataclasses.replace(last, is_last=True))
        if options.checkpoints_kept_at_end:
            self._store.keep_only(options.checkpoints_kept_at_end)

    def _write_initial_files(self) -> None:
        """Prepares the run folder before the first step.

        This saves the config and the list of training images, discards damaged checkpoints, and
        saves a new run's initial checkpoint.
        """
        assert self._plan.training and self._plan.training_images
        leaks.store_training_images(self._run, self._plan.training, self._plan.training_images)
        self._record_config()
        record_augmentations(self._run, self._plan.job.augmentations)
        coordination.clear_finished(self._run)
        for prefix in self._plan.damaged:
            self._store.forget(prefix)
        if self._plan.resume_from is None:
            self._store.save()

    def _record_config(self) -> None:
        self._run.record(self._plan.job.pipeline, self._plan.label_map)

    def _record_budget_fit(self) -> None:
        """Saves the config after the time budget has changed its number of steps.

        From then on, each entry of the metrics log also records the time budget.
        """
        assert self._options.time_budget is not None
        self._record_config()
        self._log.on_every_line[BUDGET_KEY] = self._options.time_budget.seconds

    def _log_training_images(self, batch: Batch, step: int) -> None:
        """Draws the first few images of a training batch, for TensorBoard and the HTML report.

        Nothing is drawn if the augmentations move pixel values outside 0 to 255.
        """
        options = self._config.train_config.data_augmentation_options
        if self._replicas.is_chief and keeps_pixel_range(options):
            pictures = training_pictures(batch, self._plan.class_names)
            self._evaluation.training_pictures = pictures
            by_tag = {f"train_input_images/{i}": jpeg for i, jpeg in enumerate(pictures)}
            self._log.write_pictures(step, by_tag, split="train")

    def _recording_hooks(self, profiler: ProfilerHook) -> list[Hook]:
        """Returns the hooks that check losses, log and save. Only the chief's hooks write files."""
        options = self._options
        interval = Interval(
            steps=options.checkpoint_every_n, seconds=options.checkpoint_every_seconds
        )
        save = CheckpointHook(
            self._store,
            self._state,
            interval,
            self._watchdog,
            log=self._log,
            adds_tf1_alias=options.adds_tf1_alias,
        )
        if not self._replicas.is_chief:
            return [save.check_losses, LoggingHook(None, self._stop)]
        hooks: list[Hook] = [
            save.check_losses,
            LoggingHook(self._log, self._stop),
            OverflowHook(),
            save,
        ]
        if options.profile:
            return [profiler, *hooks]
        return hooks

    def _evaluation_hook(self) -> EvaluationHook:
        interval = Interval(seconds=self._config.eval_config.eval_interval_secs)
        if self._options.eval_every_n:
            interval = Interval(steps=self._options.eval_every_n)
        return EvaluationHook(
            self._evaluate, interval, self._signals, lambda: self._evaluation.storing_seconds
        )

    def _steering_hooks(self, evaluate: EvaluationHook, stored: StoredBatches | None) -> list[Hook]:
        """Returns the hooks that can change when training ends. Only the chief has any.

        These are the evaluation hook, which can trigger early stopping, and the time-budget hook.
        """
        options = self._options
        if not self._replicas.is_chief:
            return []
        if not options.time_budget:
            return [evaluate]
        budget = TimeBudgetHook(
            options.time_budget.deadline,
            plan=self._plan,
            stop=self._stop,
            optimizer=self._state.optimizer,
            record_config=self._record_budget_fit,
            evaluation_seconds=lambda: evaluate.seconds,
            stored=stored,
        )
        evaluate.has_time = budget.has_time_to_evaluate
        return [evaluate, budget]

    def _evaluate(self, step: int) -> None:
        """Evaluates the model, updates the best checkpoint, and requests early stopping if due."""
        if self._config.eval_config.use_moving_averages:
            with self._state.optimizer.averages_in_place():
                result = self._evaluation(step)
        else:
            result = self._evaluation(step)
        if result and result.score is not None:
            self._best.save_if_best(result.score)
            if step != self._stop.last_step and self._should_stop_early(step):
                self._stop.stops_early = True

    def _should_stop_early(self, step: int) -> bool:
        """Returns whether the early-stopping patience has run out by `step`, and logs it if so."""
        patience = self._options.early_stopping_patience
        if not patience or evaluations_since_best(self._evaluation.history(step)) < patience:
            return False
        logger.info(
            "Stopping early at step %d: the last %s brought no improvement.",
            step,
            counted(patience, "evaluation"),
        )
        return True

"""A training run from start to end: check, set up, loop."""

import contextlib
import dataclasses
import logging
import secrets
from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.base import files
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.checks.checks import SEED_BITS, check
from object_detection._src.checks.job import Job, Plan
from object_detection._src.checks.schedule import smaller_batch_advice
from object_detection._src.config.run_files import record_run
from object_detection._src.engine import hooks, run_folder, teamwork
from object_detection._src.engine.best import Best, evaluations_since_best
from object_detection._src.engine.budget import Budget, keep_fitted_length
from object_detection._src.engine.cluster import Cluster
from object_detection._src.engine.ending import Ending
from object_detection._src.engine.evaluation import Evaluation
from object_detection._src.engine.feeding import training_batches
from object_detection._src.engine.loop import Hook, run_loop
from object_detection._src.engine.optimizer import optimizer_for
from object_detection._src.engine.profiling import Profile
from object_detection._src.engine.replicas import Replicas
from object_detection._src.engine.signals import StopSignals
from object_detection._src.engine.stalls import StallWatch
from object_detection._src.engine.state import TrainingState
from object_detection._src.engine.step import TrainingStep
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.store import CheckpointStore

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingOptions:
    checkpoint_every_n: int = 1000
    checkpoint_every_seconds: float | None = None
    checkpoints_kept: int = 7
    eval_every_n: int | None = None  # None goes by the config's eval_interval_secs.
    early_stopping_patience: int | None = None  # In evaluations.
    deadline: float | None = None  # As `time.time()`.
    record_summaries: bool = True
    profile: bool = False
    events_dir: str | None = None  # In place of the run folder.
    clip_each_gradient: bool = False
    cluster: Cluster = dataclasses.field(default_factory=Cluster)
    on_finish: Callable[[], object] = object  # The chief calls it while the others still wait.


def train(job: Job, options: TrainingOptions, findings: Findings) -> None:
    folder, cluster = job.model_dir, options.cluster
    assert folder is not None
    with teamwork.joined(cluster) as replicas, contextlib.ExitStack() as stack:
        stack.enter_context(run_folder.explaining_file_errors(folder))
        if replicas.is_chief:
            stack.enter_context(run_folder.locked(folder))
            run_folder.refuse_foreign_files(folder, run_folder.TRAINING_FILES)
        if options.deadline and not replicas.is_alone:
            raise UserError("A time budget needs a job of one machine. Set num_steps instead.")
        if options.deadline and keep_fitted_length(folder, job.pipeline, findings):
            options = dataclasses.replace(options, deadline=None)
        job = dataclasses.replace(
            job,
            evaluates=job.evaluates and replicas.is_chief and not cluster.evaluator,
            replicas=replicas.count,
            variable_scope=replicas.scope,
            drawn_seed=replicas.gather(secrets.randbits(SEED_BITS))[0],
            has_deadline=bool(options.deadline),
        )
        plan = check(job, findings)
        if options.early_stopping_patience and replicas.is_chief and not plan.evaluation:
            logger.warning("Early stopping has no effect: this process evaluates nothing.")
        log = MetricsLog(folder, events=options.record_summaries, events_dir=options.events_dir)
        try:
            with contextlib.closing(log), StallWatch() as watch:
                _Run(plan, folder, options, replicas, log, watch).run()
        except tf.errors.ResourceExhaustedError:
            batch = job.pipeline.config.train_config.batch_size
            advice = smaller_batch_advice(batch, batch // job.accumulation_steps // 2)
            raise RunError(f"The device ran out of memory. {advice}") from None
        if replicas.is_chief:
            teamwork.hand_over(folder, job.pipeline, cluster)
            options.on_finish()


class _Run:
    def __init__(
        self,
        plan: Plan,
        folder: str,
        options: TrainingOptions,
        replicas: Replicas,
        log: MetricsLog,
        watch: StallWatch,
    ) -> None:
        self._plan, self._folder, self._options, self._replicas = plan, folder, options, replicas
        self._log, self._watch, self._signals = log, watch, StopSignals()
        self._config = config = plan.job.pipeline.config
        self._ending = Ending(plan.last_step, self._signals, replicas.is_alone)
        if plan.fine_tuning:
            plan.fine_tuning.apply()
        with replicas.scope():
            optimizer = optimizer_for(plan.model, config.train_config, options.clip_each_gradient)
            self._state = TrainingState(plan.model.layout, optimizer, plan.seed)
            roots, hours = self._state.roots(), config.train_config.keep_checkpoint_every_n_hours
            self._store = CheckpointStore(folder, roots, hours, options.checkpoints_kept)
            self._best = Best(folder, roots)
        if plan.resume_from:
            self._state.restore(plan.resume_from)
        self._evaluation = Evaluation(plan, log, watch, lambda: self._signals.received)

    def run(self) -> None:
        plan, steps_done = self._plan, int(self._state.step.numpy())
        teamwork.check_same_start(self._replicas, steps_done, self._folder)
        is_stale = any(self._replicas.gather(self._is_stale(steps_done)))
        if is_stale:
            logger.info("To train on, raise the patience or leave it out.")
            return
        if not self._options.deadline and plan.last_step and steps_done >= plan.last_step:
            logger.info(
                "This run is complete, at step %d. To extend it, raise num_steps and the "
                "schedule's length. To start again, use a new model_dir.",
                steps_done,
            )
            self._evaluate(steps_done)
            return
        if self._replicas.is_chief:
            self._begin()
        logger.info("Preparing the training step")
        options, batches = self._options, training_batches(plan, steps_done, self._replicas.share)
        periods = plan.acceleration.steps_per_call, options.checkpoint_every_n, options.eval_every_n
        with contextlib.closing(batches), Profile(files.join(self._folder, "profile")) as profile:
            take_step = TrainingStep(
                plan.model.detector,
                self._state,
                batches.spec,
                plan.job.accumulation_steps,
                regularize=self._config.train_config.add_regularization_loss,
                replicas=self._replicas,
                acceleration=plan.acceleration,
            )
            keeping, judging = self._hooks()
            if options.profile and self._replicas.is_chief:
                keeping.insert(0, profile)
            with self._signals.deferred():
                last = run_loop(
                    take_step,
                    batches,
                    keeping + judging,
                    steps_done,
                    self._ending,
                    self._watch,
                    [period for period in periods if period],
                )
                for hook in () if last.is_last else keeping:
                    hook(dataclasses.replace(last, is_last=True))

    def _begin(self) -> None:
        self._record()
        teamwork.withdraw_hand_over(self._folder)
        for prefix in self._plan.damaged:
            self._store.forget(prefix)
        if self._plan.resume_from is None:
            self._store.save()

    def _record(self) -> None:
        record_run(self._folder, self._plan.job.pipeline, self._plan.label_map)

    def _hooks(self) -> tuple[list[Hook], list[Hook]]:
        """Returns those that keep a step's results, and those that judge them."""
        options, ending = self._options, self._ending
        saving = hooks.Interval(options.checkpoint_every_n, options.checkpoint_every_seconds)
        save = hooks.Save(self._store, self._state, saving, self._watch)
        if not self._replicas.is_chief:
            return [save.guard, hooks.Report(None, ending)], []
        evaluating = hooks.Interval(seconds=self._config.eval_config.eval_interval_secs)
        if options.eval_every_n:
            evaluating = hooks.Interval(options.eval_every_n)
        evaluate = hooks.Evaluate(self._evaluate, evaluating, self._signals)
        judging: list[Hook] = [evaluate]
        if options.deadline:
            optimizer = self._state.optimizer
            judging.append(
                Budget(
                    options.deadline,
                    self._plan,
                    ending,
                    optimizer,
                    self._record,
                    lambda: evaluate.seconds,
                )
            )
        return [save.guard, hooks.Report(self._log, ending), save], judging

    def _evaluate(self, step: int) -> None:
        averaged = self._config.eval_config.use_moving_averages
        with self._state.optimizer.averages_in_place() if averaged else contextlib.nullcontext():
            score = self._evaluation(step)
        if score is not None:
            self._best.offer(score)
            self._ending.is_stale |= step != self._ending.last_step and self._is_stale(step)

    def _is_stale(self, step: int) -> bool:
        patience = self._options.early_stopping_patience
        if not patience or evaluations_since_best(self._evaluation.history(step)) < patience:
            return False
        logger.info(
            "Stopping early at step %d: the last %d evaluations brought no improvement.",
            step,
            patience,
        )
        return True

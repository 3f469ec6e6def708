"""A training run from start to end: check, set up, loop."""

import contextlib
import logging
from dataclasses import dataclass

import tensorflow as tf

from object_detection.builders.augmentation_builder import build_augmentation, mosaic_probability
from object_detection.builders.optimizer_builder import build_optimizer
from object_detection.checkpoints import selection
from object_detection.checkpoints.layout import Part
from object_detection.checkpoints.store import CheckpointStore
from object_detection.config.run_files import record_run
from object_detection.core.errors import RunError
from object_detection.core.findings import Findings
from object_detection.inputs.batches import TrainingBatches
from object_detection.preflight.checks import check
from object_detection.preflight.job import Job, Plan
from object_detection.preflight.schedule import smaller_batch_advice
from object_detection.reporting.metrics_log import MetricsLog
from object_detection.training import hooks
from object_detection.training.evaluation import Evaluation
from object_detection.training.loop import Hook, run_loop
from object_detection.training.optimizer import GradientOptions, Optimizer
from object_detection.training.run_folder import locked
from object_detection.training.signals import StopSignals
from object_detection.training.stalls import StallWatch
from object_detection.training.state import TrainingState
from object_detection.training.step import TrainingStep

logger = logging.getLogger(__name__)


@dataclass(frozen=True)
class TrainingOptions:
    checkpoint_every_n: int = 1000
    checkpoint_every_seconds: float | None = None
    eval_every_n: int | None = None  # None goes by the config's eval_interval_secs.
    record_summaries: bool = True
    clip_each_gradient: bool = False


def train(job: Job, options: TrainingOptions, findings: Findings) -> None:
    assert job.model_dir is not None
    with locked(job.model_dir):
        plan = check(job, findings)
        log = MetricsLog(job.model_dir, events=options.record_summaries)
        try:
            with contextlib.closing(log), StallWatch() as watch:
                _Run(plan, job.model_dir, options, log, watch).run()
        except tf.errors.ResourceExhaustedError:
            batch = job.pipeline.config.train_config.batch_size
            advice = smaller_batch_advice(batch, batch // job.accumulation_steps // 2)
            raise RunError(f"The device ran out of memory. {advice}") from None


class _Run:
    def __init__(
        self, plan: Plan, folder: str, options: TrainingOptions, log: MetricsLog, watch: StallWatch
    ) -> None:
        self._plan, self._folder, self._options = plan, folder, options
        self._log, self._watch, self._signals = log, watch, StopSignals()
        self._config = plan.job.pipeline.config
        if plan.fine_tuning:
            plan.fine_tuning.apply()
        self._state = TrainingState(plan.model.layout, self._optimizer(), plan.seed)
        if plan.resume_from:
            self._state.restore(plan.resume_from)
        self._evaluation = Evaluation(plan, log, watch, lambda: self._signals.received)

    def run(self) -> None:
        plan, steps_done = self._plan, int(self._state.step)
        if plan.last_step is not None and steps_done >= plan.last_step:
            logger.info(
                "This run is complete, at step %d. To extend it, raise num_steps and the "
                "schedule's length. To start again, use a new model_dir.",
                steps_done,
            )
            self._evaluate(steps_done)
            return
        store = self._open_store()
        logger.info("Preparing the training step")
        with contextlib.closing(self._batches(steps_done)) as batches:
            take_step = TrainingStep(
                plan.model.detector,
                self._state,
                batches.spec,
                plan.job.accumulation_steps,
                regularize=self._config.train_config.add_regularization_loss,
            )
            with self._signals.deferred():
                run_loop(
                    take_step,
                    batches,
                    self._hooks(store),
                    steps_done,
                    plan.last_step,
                    self._signals,
                    self._watch,
                )

    def _optimizer(self) -> Optimizer:
        config, model = self._config.train_config, self._plan.model
        chosen = selection.to_train(
            model.layout, config.update_trainable_variables, config.freeze_variables
        )
        backbone = selection.trainable_variables([s for s in model.layout if s.part is Part.BACKBONE])
        return Optimizer(
            [v for v in chosen if v.name not in model.detector.backbone.frozen_names],
            *build_optimizer(config.optimizer),
            GradientOptions(
                config.gradient_clipping_by_norm,
                self._options.clip_each_gradient,
                config.bias_grad_multiplier or 1.0,
                {v.name: config.optimizer.backbone_rate_factor for v in backbone},
            ),
            config.optimizer.moving_average_decay if config.optimizer.use_moving_average else None,
        )

    def _open_store(self) -> CheckpointStore:
        plan = self._plan
        try:
            record_run(self._folder, plan.job.pipeline, plan.label_map)
        except OSError as error:
            raise RunError(f"{self._folder} cannot be written to: {error.strerror}.") from None
        store = CheckpointStore(
            self._folder,
            self._state.roots(),
            self._config.train_config.keep_checkpoint_every_n_hours,
        )
        for prefix in plan.damaged:
            store.forget(prefix)
        if plan.resume_from is None:
            store.save()
        return store

    def _batches(self, steps_done: int) -> TrainingBatches:
        plan, config = self._plan, self._config.train_config
        assert plan.training is not None
        data = plan.training.data
        return TrainingBatches(
            data.source,
            data.order(plan.seed),
            build_augmentation(config.data_augmentation_options),
            plan.training.batching(plan.model, config.batch_size),
            plan.seed,
            first_batch=steps_done,
            mosaic_probability=mosaic_probability(config.data_augmentation_options),
        )

    def _hooks(self, store: CheckpointStore) -> list[Hook]:
        options = self._options
        saving = hooks.Interval(options.checkpoint_every_n, options.checkpoint_every_seconds)
        save = hooks.Save(store, self._state, saving, self._watch)
        evaluating = hooks.Interval(seconds=self._config.eval_config.eval_interval_secs)
        if options.eval_every_n:
            evaluating = hooks.Interval(options.eval_every_n)
        return [
            save.guard,
            hooks.Report(self._log, self._plan.last_step),
            save,
            hooks.Evaluate(self._evaluate, evaluating, self._signals),
        ]

    def _evaluate(self, step: int) -> None:
        averaged = self._config.eval_config.use_moving_averages
        with self._state.optimizer.averages_in_place() if averaged else contextlib.nullcontext():
            self._evaluation(step)

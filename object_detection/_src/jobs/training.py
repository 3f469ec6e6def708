"""Runs a training job: joins the cluster, locks the run folder, resolves the config and trains."""

import contextlib
import dataclasses
import logging

import tensorflow as tf

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.assembly.resumed_budget import fitted_budget, remaining_budget
from object_detection._src.base.errors import RunError, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.checks.schedule import smaller_batch_advice
from object_detection._src.engine.callbacks.time_budget import BUDGET_KEY
from object_detection._src.engine.callbacks.user_callbacks import UserCallbacks
from object_detection._src.engine.distributed import coordination
from object_detection._src.engine.distributed.replicas import Replicas
from object_detection._src.engine.options import TrainingOptions
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.trainer import Trainer
from object_detection._src.jobs.evaluator_task import finished_mark
from object_detection._src.reporting.metrics_log import MetricsLog

logger = logging.getLogger(__name__)


def train(job: Job, options: TrainingOptions, findings: Findings) -> None:
    """Trains the job's model, resuming from the newest checkpoint in its run folder if any.

    Every command that trains calls this function, in each trainer process of a cluster.
    """
    run = job.run
    assert run is not None
    with contextlib.ExitStack() as stack:
        # Outermost, so that a callback's exception is raised past the blocks that reword errors.
        user_callbacks = stack.enter_context(UserCallbacks(options.callbacks))
        replicas = stack.enter_context(coordination.join_cluster(options.cluster))
        stack.enter_context(run.explaining_file_errors())
        if replicas.is_chief:
            stack.enter_context(run.locked())
            run.refuse_foreign_files(trains=True)
            # Before any slow work: an evaluator exits if it finds an earlier job's marker.
            coordination.clear_finished(run)
        _resolve_and_train(job, run, options, findings, replicas, user_callbacks)
        if replicas.is_chief:
            coordination.wait_for_evaluator(run, finished_mark(job.pipeline), options.cluster)
            if options.on_finish and not user_callbacks.has_failed():
                options.on_finish()


def _resolve_and_train(
    job: Job,
    run: RunFolder,
    options: TrainingOptions,
    findings: Findings,
    replicas: Replicas,
    user_callbacks: UserCallbacks,
) -> None:
    """Builds the model and inputs from the job's config, and trains with a `Trainer`."""
    kept_budget = None
    if options.time_budget:
        if not replicas.is_alone:
            raise UserError(
                "A time budget works only on a single machine. To train on a cluster, remove the "
                "time budget, and set num_steps instead."
            )
        budget = remaining_budget(options.time_budget, run, job.pipeline, findings)
        options = dataclasses.replace(options, time_budget=budget)
        if budget is None:
            kept_budget = fitted_budget(run)
    job = dataclasses.replace(
        job,
        evaluates=job.evaluates and replicas.is_chief and not options.cluster.evaluator,
        replicas=replicas.count,
        has_deadline=bool(options.time_budget),
    )
    spec = assemble(job, findings, replicas)
    if options.early_stopping_patience and replicas.is_chief and not spec.evaluation.sets:
        logger.warning("Early stopping has no effect, because this process runs no evaluations.")
    log = MetricsLog(run, events=options.record_summaries, events_dir=options.events_dir)
    if kept_budget:
        log.on_every_line[BUDGET_KEY] = kept_budget
    try:
        with Watchdog() as watchdog, job.pipeline.locating_errors():
            trainer = Trainer(
                spec,
                options,
                replicas=replicas,
                log=log,
                watchdog=watchdog,
                user_callbacks=user_callbacks,
            )
            trainer.train()
    except tf.errors.ResourceExhaustedError:
        batch = job.pipeline.config.train_config.batch_size
        advice = smaller_batch_advice(batch, fitting=batch // job.accumulation_steps // 2)
        raise RunError(f"The device ran out of memory. {advice}") from None
    finally:
        log.flush()

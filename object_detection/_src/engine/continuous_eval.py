"""Evaluation alone: follows the checkpoints that a trainer writes."""

import logging
import os
import time

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import duration
from object_detection._src.checks.resuming import check_same_label_map
from object_detection._src.checks.weights import check_fits
from object_detection._src.config.job import Job
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.datasets.provenance import images_trained_on
from object_detection._src.engine import leaks
from object_detection._src.engine.assembly import assemble
from object_detection._src.engine.evaluation import Evaluation
from object_detection._src.engine.options import EvaluationOptions
from object_detection._src.engine.plan import Plan
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.locate import locate, prefixes_in
from object_detection._src.weights.reader import Checkpoint, DamagedCheckpointError
from object_detection._src.weights.restore import any_whole, load_for_inference

logger = logging.getLogger(__name__)

POLL_SECONDS = 2.0


def evaluate_continuously(job: Job, options: EvaluationOptions, findings: Findings) -> None:
    """Evaluates each new checkpoint, until the run's last step or a limit in `options`."""
    assert job.run is not None
    with job.run.explaining_file_errors():
        _evaluate(job, job.run, options, findings)


def _evaluate(job: Job, run: RunFolder, options: EvaluationOptions, findings: Findings) -> None:
    source = options.checkpoint_dir
    paths.refuse_unusable(source)
    is_single = not files.is_folder(source) and (
        files.exists(source) or files.exists(f"{source}.index")
    )
    if is_single:
        source = locate(source, findings)
    else:
        _announce(options)
    plan = assemble(
        job, findings, evaluated=any_whole([source] if is_single else _prefixes(source))
    )
    trained = RunFolder.holding(os.path.dirname(source) if is_single else source)
    if plan.label_map:
        check_same_label_map(trained, plan.label_map, findings, trains=False)
    findings.report()
    run.create()
    run.refuse_foreign_files(trains=False)
    # Where lines cannot be appended, two writers would lose each other's.
    shares_bucket = bool(files.scheme(source)) and files.same(source, run.path)
    beside_trainer = options.chief_evaluates_too or shares_bucket
    log = MetricsLog(run, events_dir=options.events_dir, beside_trainer=beside_trainer)
    with Watchdog() as watchdog:
        evaluate = Evaluation(plan, log, watchdog, writes_report=not beside_trainer)
        if is_single:
            _leave_out_training_images(plan, trained, options)
            evaluate(_load(source, plan))
            return
        last_step = job.pipeline.config.train_config.num_steps
        seen: set[str] = set()
        count = 0
        while (step := _load_next(options, plan, seen)) is not None:
            if count == 0:  # A trainer that starts later lists its images before its first save.
                _leave_out_training_images(plan, trained, options)
            evaluate(step)
            count += 1
            if count == options.max_evaluations or 0 < last_step <= step:
                return
            logger.info("Waiting up to %s for a newer checkpoint", duration(options.timeout))
    if count == 0:
        raise UserError(f"There is nothing to evaluate. {_contents(source)}")
    logger.info("No newer checkpoint came, so evaluation ends.")


def _leave_out_training_images(plan: Plan, trained: RunFolder, options: EvaluationOptions) -> None:
    """Leaves each evaluation set with at most `max_images` that the run was not trained on."""
    findings = Findings()
    leaks.leave_out_training_images(plan.evaluation, images_trained_on(trained), findings)
    findings.report()
    for checked in plan.evaluation:
        checked.data.source.numbers = checked.data.source.numbers[: options.max_images]


def _announce(options: EvaluationOptions) -> None:
    waiting = (
        f"waits up to {duration(options.timeout)} for each new one"
        if options.timeout
        else "does not wait"
    )
    logger.info(
        "With --checkpoint_dir, this only evaluates checkpoints, and %s. %s To train or resume, "
        "leave the flag out: a training run evaluates too.",
        waiting,
        _contents(options.checkpoint_dir),
    )


def _contents(folder: str) -> str:
    if not files.exists(folder):
        return str(paths.not_found(folder)).rstrip(".") + "."
    prefixes = _prefixes(folder)
    return f"The newest is {prefixes[-1]}." if prefixes else f"{folder} holds no checkpoint."


def _prefixes(folder: str) -> list[str]:
    return prefixes_in(folder) or prefixes_in(files.join(folder, "checkpoint"))


def _load_next(options: EvaluationOptions, plan: Plan, seen: set[str]) -> int | None:
    """Waits for a checkpoint that is new and whole. Returns its step, or None after the timeout."""
    deadline = time.monotonic() + options.timeout
    while (step := load_newest(options.checkpoint_dir, plan, seen)) is None:
        if time.monotonic() >= deadline:
            return None
        time.sleep(POLL_SECONDS)
    return step


def load_newest(folder: str, plan: Plan, seen: set[str]) -> int | None:
    """Loads the newest whole checkpoint that has not been seen, and returns its step."""
    fresh = [prefix for prefix in _prefixes(folder) if prefix not in seen]
    seen.update(fresh)
    for prefix in reversed(fresh):
        try:
            return _load(prefix, plan)
        except DamagedCheckpointError as error:
            logger.warning("%s It is skipped.", error)
    return None


def _load(prefix: str, plan: Plan) -> int:
    checkpoint = Checkpoint(prefix)
    pipeline = plan.job.pipeline
    check_fits(checkpoint, plan.model.layout, pipeline)
    averaged = pipeline.config.eval_config.use_moving_averages
    load_for_inference(checkpoint, plan.model.layout, averaged=averaged)
    return checkpoint.step

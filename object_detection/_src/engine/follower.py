"""Evaluation alone: follows the checkpoints that a trainer writes."""

import contextlib
import logging
import os
import time
from dataclasses import dataclass

from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import duration
from object_detection._src.checks.checks import check
from object_detection._src.checks.job import Job, Plan
from object_detection._src.checks.resuming import check_same_label_map
from object_detection._src.checks.weights import load_for_inference
from object_detection._src.engine import run_folder
from object_detection._src.engine.evaluation import Evaluation
from object_detection._src.engine.stalls import StallWatch
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.locate import BEST, locate, prefixes_in
from object_detection._src.weights.reader import Checkpoint, DamagedCheckpointError

logger = logging.getLogger(__name__)

POLL_SECONDS = 2.0


@dataclass(frozen=True)
class FollowingOptions:
    checkpoint_dir: str  # Or one checkpoint's prefix.
    timeout: float  # How long to wait for a new checkpoint, in seconds.
    max_evaluations: int | None = None
    max_images: int | None = None
    events_dir: str | None = None
    is_guest: bool = False  # The chief of a cluster does not know of it, and evaluates too.


def follow(job: Job, options: FollowingOptions, findings: Findings) -> None:
    assert job.model_dir is not None
    with run_folder.explaining_file_errors(job.model_dir):
        _follow(job, job.model_dir, options, findings)


def _follow(job: Job, folder: str, options: FollowingOptions, findings: Findings) -> None:
    source = options.checkpoint_dir
    paths.refuse_unusable(source)
    is_single = not files.is_folder(source) and (
        files.exists(source) or files.exists(f"{source}.index")
    )
    if is_single:
        source = locate(source, findings)
    else:
        _announce(options)
    plan = check(job, findings)
    if plan.label_map:
        run = (os.path.dirname(source) if is_single else source).rstrip("/")
        run = os.path.dirname(run) if os.path.basename(run) == BEST else run
        check_same_label_map(run, plan.label_map, findings, trains=False)
        findings.report()
    for checked in plan.evaluation:
        checked.data.source.numbers = checked.data.source.numbers[: options.max_images]
    run_folder.make_run_folder(folder)
    run_folder.refuse_foreign_files(folder, run_folder.EVALUATION_FILES)
    # Where lines cannot be appended, two writers would lose each other's.
    aside = options.is_guest or (bool(files.scheme(source)) and files.same(source, folder))
    log = MetricsLog(folder, events_dir=options.events_dir, aside=aside)
    with contextlib.closing(log), StallWatch() as watch:
        evaluate = Evaluation(plan, log, watch)
        evaluate.writes_report = not aside
        if is_single:
            evaluate(_load(source, plan))
            return
        last_step = job.pipeline.config.train_config.num_steps
        seen: set[str] = set()
        count = 0
        while (step := _load_next(options, plan, seen)) is not None:
            evaluate(step)
            count += 1
            if count == options.max_evaluations or 0 < last_step <= step:
                return
            logger.info("Waiting up to %s for a newer checkpoint", duration(options.timeout))
    if count == 0:
        raise UserError(f"There is nothing to evaluate. {_contents(source)}")
    logger.info("No newer checkpoint came, so evaluation ends.")


def _announce(options: FollowingOptions) -> None:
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


def _load_next(options: FollowingOptions, plan: Plan, seen: set[str]) -> int | None:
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
    load_for_inference(checkpoint, plan.model, plan.job.pipeline)
    return checkpoint.step

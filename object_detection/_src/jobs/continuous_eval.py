"""Runs an evaluation-only job, which evaluates each checkpoint that a trainer writes."""

import logging
import os
import time

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly import leaks
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base import files, paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import duration
from object_detection._src.base.wording import flag
from object_detection._src.config.description import main_settings
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.data.records.provenance import images_trained_on
from object_detection._src.engine.evaluation.runs import Evaluation
from object_detection._src.engine.options import EvaluationOptions
from object_detection._src.engine.spec import RunSpec
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.loading.checkpoint_fit import check_fits
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.reporting.metrics_log import MetricsLog
from object_detection._src.weights.locate import locate, prefixes_in
from object_detection._src.weights.reader import Checkpoint, DamagedCheckpointError
from object_detection._src.weights.restore import load_for_inference, newest_readable

logger = logging.getLogger(__name__)

POLL_SECONDS = 2.0


def evaluate_continuously(job: Job, options: EvaluationOptions, findings: Findings) -> None:
    """Evaluates each new checkpoint, until training ends or a limit in `options` is reached.

    If `options.checkpoint_dir` names a single checkpoint, only that checkpoint is evaluated.
    """
    assert job.run is not None
    with job.run.explaining_file_errors():
        _evaluate(job, job.run, options, findings)


def _evaluate(job: Job, run: RunFolder, options: EvaluationOptions, findings: Findings) -> None:
    """Evaluates the checkpoints at `options.checkpoint_dir`, and writes the results to `run`."""
    source = options.checkpoint_dir
    paths.refuse_unusable(source)
    is_single = not files.is_folder(source) and (
        files.exists(source) or files.exists(f"{source}.index")
    )
    if is_single:
        source = locate(source, findings)
        prefixes = [source]
        checkpoint_folder = os.path.dirname(source)
    else:
        _announce(options)
        prefixes = _prefixes(source)
        checkpoint_folder = source
    trained = RunFolder.holding(checkpoint_folder)
    spec = assemble(job, findings, evaluated=newest_readable(prefixes), trained=trained)
    run.create()
    run.refuse_foreign_files(trains=False)
    # A file in a bucket cannot be appended to, so two writers would overwrite each other's lines.
    shares_bucket = bool(files.scheme(source)) and files.same(source, run.path)
    beside_trainer = options.chief_evaluates_too or shares_bucket
    log = MetricsLog(run, events_dir=options.events_dir, beside_trainer=beside_trainer)
    with Watchdog() as watchdog:
        evaluate = Evaluation(
            spec.evaluation,
            log,
            watchdog,
            settings=lambda: main_settings(job.pipeline.config),
            writes_report=not beside_trainer,
        )
        if is_single:
            _leave_out_training_images(spec, trained, options)
            evaluate(_load(source, spec.model, job.pipeline))
            return
        last_step = job.pipeline.config.train_config.num_steps
        seen: set[str] = set()
        count = 0
        while True:
            step = _load_next(options, spec.model, job.pipeline, seen)
            if step is None:
                break
            # A trainer lists its images before its first save, so the list exists only now.
            if count == 0:
                _leave_out_training_images(spec, trained, options)
            evaluate(step)
            count += 1
            if count == options.max_evaluations or 0 < last_step <= step:
                return
            logger.info("Waiting up to %s for a newer checkpoint", duration(options.timeout))
    if count == 0:
        raise UserError(
            f"There is nothing to evaluate. {_describe_folder(source)} Set "
            f"{flag('checkpoint_dir')} to a folder with an intact checkpoint."
        )
    logger.info("No newer checkpoint appeared, so evaluation ends.")


def _leave_out_training_images(
    spec: RunSpec, trained: RunFolder, options: EvaluationOptions
) -> None:
    """Removes a model's training images from each evaluation set of `spec`.

    `trained` is the folder of the run that trained the model. Each evaluation set is then truncated
    to `options.max_images` images.
    """
    findings = Findings()
    trained_on = images_trained_on(trained)
    for data_set in spec.evaluation.sets:
        leaks.leave_out_training_images(data_set.name, data_set.source, trained_on, findings)
        data_set.source.numbers = data_set.source.numbers[: options.max_images]
    findings.report()


def _announce(options: EvaluationOptions) -> None:
    """Logs that the job only evaluates, how long it waits, and which checkpoint is the newest."""
    if options.timeout:
        waiting = f"waits up to {duration(options.timeout)} for each new checkpoint"
    else:
        waiting = "does not wait for new checkpoints"
    logger.info(
        f"With {flag('checkpoint_dir')}, this job only evaluates checkpoints, and %s. %s To train "
        f"or resume, remove {flag('checkpoint_dir')}: a training run also evaluates.",
        waiting,
        _describe_folder(options.checkpoint_dir),
    )


def _describe_folder(folder: str) -> str:
    """Returns a sentence that names the folder's newest checkpoint, or says why it has none."""
    if not files.exists(folder):
        return str(paths.not_found(folder)).rstrip(".") + "."
    prefixes = _prefixes(folder)
    if not prefixes:
        return f"The folder {folder} holds no checkpoint."
    return f"The newest checkpoint is {prefixes[-1]}."


def _prefixes(folder: str) -> list[str]:
    """Returns the checkpoint prefixes in a folder, or else in its `checkpoint/` subfolder."""
    return prefixes_in(folder) or prefixes_in(files.join(folder, "checkpoint"))


def _load_next(
    options: EvaluationOptions, model: Model, pipeline: Pipeline, seen: set[str]
) -> int | None:
    """Waits for a new intact checkpoint, loads it and returns its step, or None on timeout.

    `seen` holds the checkpoint prefixes to skip, and the prefixes that are found are added to it.
    """
    deadline = time.monotonic() + options.timeout
    while True:
        step = load_newest(options.checkpoint_dir, model, pipeline, seen)
        if step is not None:
            return step
        if time.monotonic() >= deadline:
            return None
        time.sleep(POLL_SECONDS)


def load_newest(folder: str, model: Model, pipeline: Pipeline, seen: set[str]) -> int | None:
    """Loads the folder's newest undamaged checkpoint that is not in `seen` into the model.

    Returns that checkpoint's step, or None if there is no such checkpoint. All of the folder's
    checkpoint prefixes are added to `seen`, so later calls skip the older checkpoints too.
    """
    fresh = [prefix for prefix in _prefixes(folder) if prefix not in seen]
    seen.update(fresh)
    for prefix in reversed(fresh):
        try:
            return _load(prefix, model, pipeline)
        except DamagedCheckpointError as error:
            logger.warning("%s This checkpoint is not evaluated.", error)
    return None


def _load(prefix: str, model: Model, pipeline: Pipeline) -> int:
    """Loads a checkpoint's weights into the model, and returns the checkpoint's step."""
    checkpoint = Checkpoint(prefix)
    check_fits(checkpoint, model.layout, pipeline)
    averaged = pipeline.config.eval_config.use_moving_averages
    load_for_inference(checkpoint, model.layout, averaged=averaged)
    return checkpoint.step

"""Implements the command lines of the original Object Detection API's train and eval scripts."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import object_detection
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.job import Job
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.flags import Flags
from object_detection._src.cli.platforms import OutputPaths, output_paths
from object_detection._src.cli.process import script
from object_detection._src.config.pipeline import Pipeline, read_parts
from object_detection._src.engine.distributed.cluster import Cluster
from object_detection._src.engine.options import EvaluationOptions, TimeBudget, TrainingOptions

logger = logging.getLogger(__name__)

_FROM_ENVIRONMENT = "GPUs and workers are detected from the environment"
_TRAINING_ONLY_FLAGS = (
    "profile",
    "time_budget",
    "early_stopping_patience",
    "gradient_accumulation_steps",
    "seed",
)
_DEFAULT_TIMEOUT = 3600
_TF1_SAVE_SECONDS = 600
LEGACY_TRAINING = TrainingOptions(
    checkpoint_every_seconds=_TF1_SAVE_SECONDS, clip_each_gradient=True, adds_tf1_alias=True
)


def _cluster_script(command: Callable[[Sequence[str], Findings], None]) -> Callable[..., int]:
    """Decorator that turns `command` into a `main(argv)` for a script that may run in a cluster.

    A cloud job starts the same script on every machine of its cluster. On a parameter server,
    `main` exits at once, because this package does not use parameter servers. On any other machine,
    `main` runs `command`, just as with the decorator `script`.
    """

    @functools.wraps(command)
    def run(argv: Sequence[str], findings: Findings) -> None:
        if Cluster.from_environment().role == "ps":
            logger.info(
                "This parameter server exits. It is not needed, because each worker holds the "
                "whole model."
            )
        else:
            command(argv, findings)

    return script(run)


def _add_job_dir(flags: Flags) -> None:
    for name in ("job-dir", "job_dir"):
        flags.text(
            name,
            "An output folder. Cloud platforms add this flag to a job's command line. Checkpoints "
            "are written there, unless --model_dir or --train_dir names another folder.",
        )


def _trainer_flags(description: str) -> Flags:
    """Returns the flags that `model_main` and `model_main_tf2` share."""
    flags = Flags(description)
    flags.text("pipeline_config_path", "The pipeline config.")
    flags.text("model_dir", "The run folder. An existing run is resumed.")
    flags.number(
        "num_train_steps", "The training step to stop at, in place of the config's num_steps."
    )
    flags.text("checkpoint_dir", "Evaluate the checkpoints in this folder, instead of training.")
    flags.number(
        "eval_timeout",
        "With --checkpoint_dir, how many seconds to wait for a new checkpoint.",
        _DEFAULT_TIMEOUT,
        least=0,
    )
    flags.number("sample_1_of_n_eval_examples", "Evaluate on every nth record.")
    flags.number(
        "sample_1_of_n_eval_on_train_examples",
        "When evaluating on the training data, use every nth record.",
        5,
    )
    flags.text(
        "time_budget",
        "Train for this long, such as 90s, 10m or 2h. The learning rate schedule is scaled to fit.",
    )
    flags.number("early_stopping_patience", "Stop after this many evaluations without improvement.")
    flags.switch("profile", "Write a TensorFlow trace of a few steps to the run folder's profile/.")
    _add_job_dir(flags)
    flags.text("config_override", "Pipeline config text that overrides the config's fields.")
    flags.number(
        "seed", "The random seed for initialization, data order and augmentation.", least=0
    )
    flags.number("checkpoint_every_n", "The number of steps between checkpoints.", 1000)
    flags.number(
        "eval_every_n",
        "The number of steps between evaluations, in place of the config's eval_interval_secs.",
    )
    flags.number(
        "gradient_accumulation_steps",
        "Split each batch into this many parts and accumulate their gradients, to save memory.",
        1,
    )
    return flags


@_cluster_script
def model_main(argv: Sequence[str], findings: Findings) -> None:
    """Trains and evaluates a detector, with the flags of upstream's TF1 `model_main.py`."""
    flags = _trainer_flags("Trains and evaluates a detector.")
    flags.switch("eval_training_data", "Evaluate on the training data.")
    flags.switch("run_once", "With --checkpoint_dir, evaluate the latest checkpoint and exit.")
    flags.number("max_eval_retries", "Accepted for compatibility, and ignored.", 0, least=0)
    flags.ineffective("max_eval_retries", "a checkpoint that cannot be read is skipped")
    given = flags.parse(argv, ["pipeline_config_path"], findings)
    if given.run_once and not given.checkpoint_dir:
        findings.warn("--run_once has no effect without --checkpoint_dir.")
    save_seconds = None
    if not given["checkpoint_every_n"].present:
        save_seconds = _TF1_SAVE_SECONDS
    _train_or_evaluate(
        given,
        findings,
        on_training_data=given.eval_training_data,
        run_once=given.run_once,
        checkpoint_every_seconds=save_seconds,
        adds_tf1_alias=True,
    )


@_cluster_script
def model_main_tf2(argv: Sequence[str], findings: Findings) -> None:
    """Trains and evaluates a detector, with the flags of upstream's `model_main_tf2.py`."""
    flags = _trainer_flags("Trains and evaluates a detector.")
    flags.switch("eval_on_train_data", "Evaluate on the training data.")
    flags.switch("record_summaries", "Write TensorBoard events.", default=True)
    flags.switch("use_tpu", "Not supported.")
    flags.text("tpu_name", "Accepted for compatibility, and ignored.")
    flags.number("num_workers", "Accepted for compatibility, and ignored.", 1)
    flags.ineffective("tpu_name", "TPUs are not supported")
    flags.ineffective("num_workers", _FROM_ENVIRONMENT)
    given = flags.parse(argv, ["pipeline_config_path"], findings)
    if given.use_tpu:
        raise UserError("TPUs are not supported. Remove --use_tpu to train on a GPU or the CPU.")
    _train_or_evaluate(
        given,
        findings,
        on_training_data=given.eval_on_train_data,
        record_summaries=given.record_summaries,
    )


def _train_or_evaluate(
    given: Any,
    findings: Findings,
    *,
    on_training_data: bool,
    run_once: bool = False,
    checkpoint_every_seconds: float | None = None,
    adds_tf1_alias: bool = False,
    record_summaries: bool = True,
) -> None:
    """Runs training with the parsed flags, or only evaluation if `--checkpoint_dir` is set.

    Args:
        given: The values of the flags from `_trainer_flags`.
        findings: Receives notes, warnings and errors.
        on_training_data: Whether to evaluate on a sample of the training data.
        run_once: With `--checkpoint_dir`, whether to stop after evaluating the newest checkpoint.
        checkpoint_every_seconds: The maximum time between checkpoints, or None to save only at step
            intervals.
        adds_tf1_alias: Whether the newest checkpoint is also named `model.ckpt-STEP`.
        record_summaries: Whether training writes TensorBoard events.
    """
    outputs = _output_paths(given, "model_dir")
    budget = TimeBudget.of(given.time_budget)
    pipeline = read_pipeline(given.pipeline_config_path, findings, given.config_override)
    if given.num_train_steps:
        pipeline.config.train_config.num_steps = given.num_train_steps
    for reader in pipeline.config.eval_input_reader:
        if given.sample_1_of_n_eval_examples:
            reader.sample_1_of_n_examples = given.sample_1_of_n_eval_examples
    _note_legacy_limits(pipeline, findings)
    every = None
    if on_training_data:
        every = given.sample_1_of_n_eval_on_train_examples
    if given.checkpoint_dir:
        for name in _TRAINING_ONLY_FLAGS:
            if given[name].present:
                findings.warn(f"--{name} has no effect: with --checkpoint_dir nothing is trained.")
        job = Job(pipeline, outputs.run, trains=False, eval_training_data_every=every)
        timeout = given.eval_timeout
        max_evaluations = None
        if run_once:
            timeout = 0
            max_evaluations = 1
        evaluation = EvaluationOptions(
            checkpoint_dir=given.checkpoint_dir,
            events_dir=outputs.events,
            timeout=timeout,
            max_evaluations=max_evaluations,
        )
        _evaluate(job, evaluation, findings)
        return
    job = Job(
        pipeline,
        outputs.run,
        seed=given.seed,
        accumulation_steps=given.gradient_accumulation_steps,
        eval_training_data_every=every,
    )
    options = TrainingOptions(
        time_budget=budget,
        profile=given.profile,
        early_stopping_patience=given.early_stopping_patience,
        checkpoint_every_n=given.checkpoint_every_n,
        checkpoint_every_seconds=checkpoint_every_seconds,
        adds_tf1_alias=adds_tf1_alias,
        eval_every_n=given.eval_every_n,
        record_summaries=record_summaries,
    )
    _train(job, options, outputs, findings)


@_cluster_script
def legacy_train(argv: Sequence[str], findings: Findings) -> None:
    """Trains without evaluating, with the flags of upstream's `legacy/train.py`."""
    flags = _legacy_flags("Trains a detector, without evaluating it.", "train")
    flags.text("train_dir", "The run folder. An existing run is resumed.")
    flags.text("master", "Accepted for compatibility, and ignored.")
    flags.switch("clone_on_cpu", "Accepted for compatibility, and ignored.")
    counts = {"task": 0, "num_clones": 1, "worker_replicas": 1, "ps_tasks": 0}
    for name, default in counts.items():
        flags.number(name, "Accepted for compatibility, and ignored.", default, least=0)
    for name in ("master", "clone_on_cpu", *counts):
        flags.ineffective(name, _FROM_ENVIRONMENT)
    _add_job_dir(flags)
    given = flags.parse(argv, [], findings)
    outputs = _output_paths(given, "train_dir")
    job = Job(_legacy_pipeline(given, "train", findings), outputs.run, evaluates=False)
    _train(job, LEGACY_TRAINING, outputs, findings)


@script
def legacy_eval(argv: Sequence[str], findings: Findings) -> None:
    """Evaluates checkpoints as they appear, with the flags of upstream's `legacy/eval.py`."""
    flags = _legacy_flags("Evaluates a run's checkpoints as they appear.", "eval")
    flags.text("checkpoint_dir", "The folder with the checkpoints.")
    flags.text("eval_dir", "The folder to write the results to.")
    flags.switch("eval_training_data", "Evaluate on the training data.")
    flags.switch("run_once", "Evaluate the latest checkpoint and exit.")
    given = flags.parse(argv, ["checkpoint_dir", "eval_dir"], findings)
    evaluate_as_legacy(
        _legacy_pipeline(given, "eval", findings),
        given.checkpoint_dir,
        given.eval_dir,
        findings,
        on_training_data=bool(given.eval_training_data and given.pipeline_config_path),
        run_once=given.run_once,
    )


def evaluate_as_legacy(
    pipeline: Pipeline,
    checkpoint_dir: str,
    eval_dir: str,
    findings: Findings,
    *,
    on_training_data: bool = False,
    run_once: bool = False,
) -> None:
    """Evaluates checkpoints as they appear, with the defaults of upstream's `legacy/eval.py`.

    The default metrics are Pascal VOC's, and the config's `num_examples` and `max_evals` apply.

    Args:
        pipeline: The config. An empty `metrics_set` is filled in place.
        checkpoint_dir: The folder to watch for checkpoints.
        eval_dir: The folder for the results.
        findings: Receives notes, warnings and errors.
        on_training_data: Whether to evaluate on the training data instead of the evaluation data.
        run_once: Whether to stop after evaluating the newest checkpoint.
    """
    config = pipeline.config.eval_config
    if not config.metrics_set:
        config.metrics_set.append("pascal_voc_detection_metrics")
    every = 1 if on_training_data else None
    job = Job(pipeline, RunFolder(eval_dir), trains=False, eval_training_data_every=every)
    timeout = _DEFAULT_TIMEOUT
    max_evaluations = config.max_evals or None
    if run_once:
        timeout = 0
        max_evaluations = 1
    options = EvaluationOptions(
        checkpoint_dir=checkpoint_dir,
        timeout=timeout,
        max_evaluations=max_evaluations,
        max_images=config.num_examples or None,
    )
    _evaluate(job, options, findings)


def _legacy_flags(description: str, stage: str) -> Flags:
    """Returns the flags that name the config files for `legacy/train.py` or `legacy/eval.py`.

    `stage` is "train" or "eval", and selects the script.
    """
    flags = Flags(description)
    flags.text("pipeline_config_path", "The pipeline config.")
    for part in ("model", stage, "input"):
        flags.text(
            f"{part}_config_path",
            f"A file with only the {part} settings, instead of --pipeline_config_path.",
        )
    return flags


def _legacy_pipeline(given: Any, stage: str, findings: Findings) -> Pipeline:
    """Reads a legacy script's config, from one pipeline config or from three separate files."""
    if given.pipeline_config_path:
        return read_pipeline(given.pipeline_config_path, findings)
    parts = {
        "model": given.model_config_path,
        f"{stage}_config": given[f"{stage}_config_path"].value,
        f"{stage}_input_reader": given.input_config_path,
    }
    if not all(parts.values()):
        raise UserError(
            "Give --pipeline_config_path, or all of --model_config_path, "
            f"--{stage}_config_path and --input_config_path."
        )
    return read_parts(parts, findings)


def _note_legacy_limits(pipeline: Pipeline, findings: Findings) -> None:
    """Tells the user that `num_examples` and `max_evals` are ignored, if `eval_config` sets them.

    Only the `legacy/eval.py` script reads these two fields.
    """
    config = pipeline.config.eval_config
    names = [name for name in ("num_examples", "max_evals") if config.HasField(name)]
    if names:
        findings.note(
            f"This script ignores {' and '.join(names)} in eval_config, which only the script "
            "legacy.eval reads"
        )


def _output_paths(given: Any, folder_flag: str) -> OutputPaths:
    """Returns the training job's output folders, or raises `UserError` if none is specified.

    `folder_flag` is the name of the script's flag for the checkpoint folder, such as "model_dir".
    """
    outputs = output_paths(
        model_dir=given[folder_flag].value,
        job_dir=given["job-dir"].value or given.job_dir,
        is_cluster=bool(Cluster.from_environment().trainers),
    )
    if outputs is None:
        raise UserError(f"--{folder_flag} is required. See --help.")
    return outputs


# TensorFlow takes seconds to load, so the engine is imported only after flags and config are read.


def _train(job: Job, options: TrainingOptions, outputs: OutputPaths, findings: Findings) -> None:
    """Trains, and then exports a SavedModel if `outputs` has a folder for one.

    If TF_CONFIG makes this process the cluster's evaluator, it evaluates checkpoints instead.
    """
    cluster = Cluster.from_environment()
    if cluster.role == "evaluator":
        _run_cluster_evaluator(job.pipeline, outputs, cluster, findings)
        return
    start_tensorflow()
    from object_detection._src.jobs.training import train

    if cluster.role == "chief":
        outputs.refuse_unwritable()

    def export() -> None:
        if outputs.model:
            object_detection.load(outputs.run.path).export("saved_model", outputs.model)

    options = dataclasses.replace(
        options, cluster=cluster, events_dir=outputs.events, on_finish=export
    )
    train(job, options, findings)


def _run_cluster_evaluator(
    pipeline: Pipeline, outputs: OutputPaths, cluster: Cluster, findings: Findings
) -> None:
    """Evaluates checkpoints as they appear, on the machine that has a cluster's evaluator role.

    A cloud job starts this machine with the same command line as the machines that train.
    """
    job = Job(pipeline, outputs.run, trains=False)
    if cluster.evaluator is None:
        findings.warn(
            "The cluster in TF_CONFIG has no evaluator task, so the chief worker runs the "
            "evaluations."
        )
        options = EvaluationOptions(
            checkpoint_dir=outputs.run.checkpoints,
            timeout=_DEFAULT_TIMEOUT,
            events_dir=outputs.events,
            chief_evaluates_too=True,
        )
        _evaluate(job, options, findings)
        return
    start_tensorflow()
    from object_detection._src.jobs.evaluator_task import evaluate_for_cluster

    evaluate_for_cluster(job, cluster, outputs.events, findings)


def _evaluate(job: Job, options: EvaluationOptions, findings: Findings) -> None:
    """Starts TensorFlow, and evaluates checkpoints as they appear."""
    start_tensorflow()
    from object_detection._src.jobs.continuous_eval import evaluate_continuously

    evaluate_continuously(job, options, findings)

"""Upstream's training and evaluation scripts: their flags, turned into one job."""

import dataclasses
import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import object_detection
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.flags import Flags
from object_detection._src.cli.platforms import OutputPaths, output_paths
from object_detection._src.cli.process import script
from object_detection._src.config.job import Job
from object_detection._src.config.pipeline import Pipeline, read_parts, read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.engine.cluster import Cluster
from object_detection._src.engine.options import EvaluationOptions, TimeBudget, TrainingOptions

logger = logging.getLogger(__name__)

_FROM_ENVIRONMENT = "GPUs and workers are found from the environment"
_FOR_TRAINING = (
    "profile",
    "time_budget",
    "early_stopping_patience",
    "gradient_accumulation_steps",
    "seed",
)
_DEFAULT_TIMEOUT = 3600
_TF1_SAVE_SECONDS = 600
LEGACY_TRAINING = TrainingOptions(
    checkpoint_every_seconds=_TF1_SAVE_SECONDS, clip_each_gradient=True
)


def _cluster_script(command: Callable[[Sequence[str], Findings], None]) -> Callable[..., int]:
    """A script that a cloud job may start in any role."""

    @functools.wraps(command)
    def run(argv: Sequence[str], findings: Findings) -> None:
        if Cluster.from_environment().role == "ps":
            logger.info("A parameter server is not needed: each trainer holds the whole model.")
        else:
            command(argv, findings)

    return script(run)


def _add_job_dir(flags: Flags) -> None:
    for name in ("job-dir", "job_dir"):
        flags.text(name, "What cloud platforms add. It is the run folder, unless that is given.")


def _trainer_flags(description: str) -> Flags:
    flags = Flags(description)
    flags.text("pipeline_config_path", "The pipeline config.")
    flags.text("model_dir", "The run folder. A run that is already there is resumed.")
    flags.number("num_train_steps", "The step to stop at, instead of the config's num_steps.")
    flags.text("checkpoint_dir", "Do not train: evaluate the checkpoints in this folder.")
    flags.number(
        "eval_timeout",
        "With --checkpoint_dir, seconds to wait for a new one.",
        _DEFAULT_TIMEOUT,
        least=0,
    )
    flags.number("sample_1_of_n_eval_examples", "Evaluate on every nth record.")
    flags.number("sample_1_of_n_eval_on_train_examples", "The same, for the training data.", 5)
    flags.text("time_budget", "Fit the run and its schedule to a time, such as 90s, 10m or 2h.")
    flags.number("early_stopping_patience", "Stop after this many evaluations without improvement.")
    flags.switch("profile", "Write a TensorFlow trace of a few steps to the run folder's profile/.")
    _add_job_dir(flags)
    flags.text("config_override", "Config text to lay over the file's.")
    flags.number("seed", "Fixes the first weights, the data order and the augmentation.", least=0)
    flags.number("checkpoint_every_n", "Steps between checkpoints.", 1000)
    flags.number(
        "eval_every_n", "Steps between evaluations, instead of the config's eval_interval_secs."
    )
    flags.number(
        "gradient_accumulation_steps",
        "Work through each batch in this many parts, to save memory.",
        1,
    )
    return flags


@_cluster_script
def model_main(argv: Sequence[str], findings: Findings) -> None:
    flags = _trainer_flags("Trains and evaluates a detector.")
    flags.switch("eval_training_data", "Evaluate on the training data.")
    flags.switch("run_once", "With --checkpoint_dir, evaluate the newest checkpoint and end.")
    flags.number("max_eval_retries", "Has no effect.", 0, least=0)
    flags.ineffective("max_eval_retries", "a checkpoint that cannot be read is skipped")
    given = flags.parse(argv, ["pipeline_config_path"], findings)
    if given.run_once and not given.checkpoint_dir:
        findings.warn("--run_once has no effect without --checkpoint_dir.")
    by_clock = None if given["checkpoint_every_n"].present else _TF1_SAVE_SECONDS
    _train_or_evaluate(
        given,
        findings,
        on_training_data=given.eval_training_data,
        run_once=given.run_once,
        checkpoint_every_seconds=by_clock,
    )


@_cluster_script
def model_main_tf2(argv: Sequence[str], findings: Findings) -> None:
    flags = _trainer_flags("Trains and evaluates a detector.")
    flags.switch("eval_on_train_data", "Evaluate on the training data.")
    flags.switch("record_summaries", "Write TensorBoard events.", default=True)
    flags.switch("use_tpu", "Not supported.")
    flags.text("tpu_name", "Has no effect.")
    flags.number("num_workers", "Has no effect.", 1)
    flags.ineffective("tpu_name", "TPUs are not supported")
    flags.ineffective("num_workers", _FROM_ENVIRONMENT)
    given = flags.parse(argv, ["pipeline_config_path"], findings)
    if given.use_tpu:
        raise UserError(
            "--use_tpu: TPUs are not supported. Leave the flag out to use a GPU or the CPU."
        )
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
    record_summaries: bool = True,
) -> None:
    """Acts on the flags that both of upstream's trainers have. --checkpoint_dir only evaluates."""
    outputs, budget = _output_paths(given, "model_dir"), TimeBudget.of(given.time_budget)
    pipeline = read_pipeline(given.pipeline_config_path, findings, given.config_override)
    if given.num_train_steps:
        pipeline.config.train_config.num_steps = given.num_train_steps
    for reader in pipeline.config.eval_input_reader:
        if given.sample_1_of_n_eval_examples:
            reader.sample_1_of_n_examples = given.sample_1_of_n_eval_examples
    _note_legacy_limits(pipeline, findings)
    every = given.sample_1_of_n_eval_on_train_examples if on_training_data else None
    if given.checkpoint_dir:
        for name in (name for name in _FOR_TRAINING if given[name].present):
            findings.warn(f"--{name} has no effect: with --checkpoint_dir nothing is trained.")
        job = Job(pipeline, outputs.run, trains=False, eval_training_data_every=every)
        evaluation = EvaluationOptions(
            checkpoint_dir=given.checkpoint_dir,
            events_dir=outputs.events,
            timeout=0 if run_once else given.eval_timeout,
            max_evaluations=1 if run_once else None,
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
        eval_every_n=given.eval_every_n,
        record_summaries=record_summaries,
    )
    _train(job, options, outputs, findings)


@_cluster_script
def legacy_train(argv: Sequence[str], findings: Findings) -> None:
    flags = _legacy_flags("Trains a detector, without evaluating it.", "train")
    flags.text("train_dir", "The run folder. A run that is already there is resumed.")
    flags.text("master", "Has no effect.")
    flags.switch("clone_on_cpu", "Has no effect.")
    counts = {"task": 0, "num_clones": 1, "worker_replicas": 1, "ps_tasks": 0}
    for name, default in counts.items():
        flags.number(name, "Has no effect.", default, least=0)
    for name in ("master", "clone_on_cpu", *counts):
        flags.ineffective(name, _FROM_ENVIRONMENT)
    _add_job_dir(flags)
    given = flags.parse(argv, [], findings)
    outputs = _output_paths(given, "train_dir")
    job = Job(_legacy_pipeline(given, "train", findings), outputs.run, evaluates=False)
    _train(job, LEGACY_TRAINING, outputs, findings)


@script
def legacy_eval(argv: Sequence[str], findings: Findings) -> None:
    flags = _legacy_flags("Evaluates a run's checkpoints as they appear.", "eval")
    flags.text("checkpoint_dir", "The folder with the checkpoints.")
    flags.text("eval_dir", "Where the results go.")
    flags.switch("eval_training_data", "Evaluate on the training data.")
    flags.switch("run_once", "Evaluate the newest checkpoint and end.")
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
    config = pipeline.config.eval_config
    if not config.metrics_set:
        config.metrics_set.append("pascal_voc_detection_metrics")
    every = 1 if on_training_data else None
    job = Job(pipeline, RunFolder(eval_dir), trains=False, eval_training_data_every=every)
    options = EvaluationOptions(
        checkpoint_dir=checkpoint_dir,
        timeout=0 if run_once else _DEFAULT_TIMEOUT,
        max_evaluations=1 if run_once else config.max_evals or None,
        max_images=config.num_examples or None,
    )
    _evaluate(job, options, findings)


def _legacy_flags(description: str, stage: str) -> Flags:
    flags = Flags(description)
    flags.text("pipeline_config_path", "The pipeline config.")
    for part in ("model", stage, "input"):
        flags.text(
            f"{part}_config_path", "One block of the config, if there is no pipeline config."
        )
    return flags


def _legacy_pipeline(given: Any, stage: str, findings: Findings) -> Pipeline:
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
    config = pipeline.config.eval_config
    if names := [name for name in ("num_examples", "max_evals") if config.HasField(name)]:
        findings.note(f"Settings that only legacy.eval reads: {', '.join(names)}")


def _output_paths(given: Any, folder_flag: str) -> OutputPaths:
    outputs = output_paths(
        model_dir=given[folder_flag].value,
        job_dir=given["job-dir"].value or given.job_dir,
        is_cluster=bool(Cluster.from_environment().trainers),
    )
    if outputs is None:
        raise UserError(f"--{folder_flag} is required. See --help.")
    return outputs


# TensorFlow takes seconds to load, so what needs it is imported once flags and config are sound.


def _train(job: Job, options: TrainingOptions, outputs: OutputPaths, findings: Findings) -> None:
    cluster = Cluster.from_environment()
    if cluster.role == "evaluator":
        _be_evaluator(job.pipeline, outputs, cluster, findings)
        return
    start_tensorflow()
    from object_detection._src.engine.trainer import train

    if cluster.role == "chief":
        outputs.refuse_unwritable()

    def export() -> None:
        if outputs.model:
            object_detection.load(outputs.run.path).export("saved_model", outputs.model)

    options = dataclasses.replace(
        options, cluster=cluster, events_dir=outputs.events, on_finish=export
    )
    train(job, options, findings)


def _be_evaluator(
    pipeline: Pipeline, outputs: OutputPaths, cluster: Cluster, findings: Findings
) -> None:
    """A cloud job starts its evaluator with the trainers' command."""
    job = Job(pipeline, outputs.run, trains=False)
    if cluster.evaluator is None:
        findings.warn("TF_CONFIG's cluster lists no evaluator, so the chief evaluates too.")
        options = EvaluationOptions(
            checkpoint_dir=outputs.run.checkpoints,
            timeout=_DEFAULT_TIMEOUT,
            events_dir=outputs.events,
            chief_evaluates_too=True,
        )
        _evaluate(job, options, findings)
        return
    start_tensorflow()
    from object_detection._src.engine.evaluator_task import evaluate_for_cluster

    evaluate_for_cluster(job, cluster, outputs.events, findings)


def _evaluate(job: Job, options: EvaluationOptions, findings: Findings) -> None:
    start_tensorflow()
    from object_detection._src.engine.continuous_eval import evaluate_continuously

    evaluate_continuously(job, options, findings)

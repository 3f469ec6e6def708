"""Upstream's training and evaluation scripts: their flags, turned into one job."""

import functools
import logging
from collections.abc import Callable, Sequence
from typing import Any

import object_detection
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.flags import Flags
from object_detection._src.cli.platforms import Places, places_for
from object_detection._src.cli.process import deadline_after, script
from object_detection._src.config.pipeline import Pipeline, read_parts, read_pipeline
from object_detection._src.engine.cluster import Cluster

logger = logging.getLogger(__name__)

_FOUND = "GPUs and workers are found from the environment"
_FOR_TRAINING = (
    "profile",
    "time_budget",
    "early_stopping_patience",
    "gradient_accumulation_steps",
    "seed",
)
_DEFAULT_TIMEOUT = 3600
_TF1_SAVE_SECONDS = 600


def _task(command: Callable[[Sequence[str], Findings], None]) -> Callable[..., int]:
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


@_task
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
    _main(
        given, given.eval_training_data, given.run_once, findings, checkpoint_every_seconds=by_clock
    )


@_task
def model_main_tf2(argv: Sequence[str], findings: Findings) -> None:
    flags = _trainer_flags("Trains and evaluates a detector.")
    flags.switch("eval_on_train_data", "Evaluate on the training data.")
    flags.switch("record_summaries", "Write TensorBoard events.", default=True)
    flags.switch("use_tpu", "Not supported.")
    flags.text("tpu_name", "Has no effect.")
    flags.number("num_workers", "Has no effect.", 1)
    flags.ineffective("tpu_name", "TPUs are not supported")
    flags.ineffective("num_workers", _FOUND)
    given = flags.parse(argv, ["pipeline_config_path"], findings)
    if given.use_tpu:
        raise UserError(
            "--use_tpu: TPUs are not supported. Leave the flag out to use a GPU or the CPU."
        )
    _main(given, given.eval_on_train_data, False, findings, record_summaries=given.record_summaries)


def _main(
    given: Any, on_training_data: bool, once: bool, findings: Findings, **options: Any
) -> None:
    places, deadline = _places(given, "model_dir"), deadline_after(given.time_budget)
    pipeline = read_pipeline(given.pipeline_config_path, findings, given.config_override)
    if given.num_train_steps:
        pipeline.config.train_config.num_steps = given.num_train_steps
    for reader in pipeline.config.eval_input_reader:
        if given.sample_1_of_n_eval_examples:
            reader.sample_1_of_n_examples = given.sample_1_of_n_eval_examples
    _note_legacy_limits(pipeline, findings)
    job = {
        "eval_training_data_every": given.sample_1_of_n_eval_on_train_examples
        if on_training_data
        else None,
    }
    if given.checkpoint_dir:
        for name in (name for name in _FOR_TRAINING if given[name].present):
            findings.warn(f"--{name} has no effect: with --checkpoint_dir nothing is trained.")
        timeout, limit = (0, 1) if once else (given.eval_timeout, None)
        _follow(
            pipeline,
            job | {"model_dir": places.run},
            findings,
            checkpoint_dir=given.checkpoint_dir,
            events_dir=places.events,
            timeout=timeout,
            max_evaluations=limit,
        )
        return
    job |= {"seed": given.seed, "accumulation_steps": given.gradient_accumulation_steps}
    _train(
        pipeline,
        places,
        job,
        findings,
        deadline=deadline,
        profile=given.profile,
        early_stopping_patience=given.early_stopping_patience,
        checkpoint_every_n=given.checkpoint_every_n,
        eval_every_n=given.eval_every_n,
        **options,
    )


@_task
def legacy_train(argv: Sequence[str], findings: Findings) -> None:
    flags = _legacy_flags("Trains a detector, without evaluating it.", "train")
    flags.text("train_dir", "The run folder. A run that is already there is resumed.")
    flags.text("master", "Has no effect.")
    flags.switch("clone_on_cpu", "Has no effect.")
    counts = {"task": 0, "num_clones": 1, "worker_replicas": 1, "ps_tasks": 0}
    for name, default in counts.items():
        flags.number(name, "Has no effect.", default, least=0)
    for name in ("master", "clone_on_cpu", *counts):
        flags.ineffective(name, _FOUND)
    _add_job_dir(flags)
    given = flags.parse(argv, [], findings)
    places = _places(given, "train_dir")
    _train(
        _legacy_pipeline(given, "train", findings),
        places,
        {"evaluates": False},
        findings,
        checkpoint_every_seconds=_TF1_SAVE_SECONDS,
        clip_each_gradient=True,
    )


@script
def legacy_eval(argv: Sequence[str], findings: Findings) -> None:
    flags = _legacy_flags("Evaluates a run's checkpoints as they appear.", "eval")
    flags.text("checkpoint_dir", "The folder with the checkpoints.")
    flags.text("eval_dir", "Where the results go.")
    flags.switch("eval_training_data", "Evaluate on the training data.")
    flags.switch("run_once", "Evaluate the newest checkpoint and end.")
    given = flags.parse(argv, ["checkpoint_dir", "eval_dir"], findings)
    pipeline = _legacy_pipeline(given, "eval", findings)
    config = pipeline.config.eval_config
    if not config.metrics_set:
        config.metrics_set.append("pascal_voc_detection_metrics")
    on_training_data = given.eval_training_data and given.pipeline_config_path
    _follow(
        pipeline,
        {"model_dir": given.eval_dir, "eval_training_data_every": 1 if on_training_data else None},
        findings,
        checkpoint_dir=given.checkpoint_dir,
        timeout=0 if given.run_once else _DEFAULT_TIMEOUT,
        max_evaluations=1 if given.run_once else config.max_evals or None,
        max_images=config.num_examples or None,
    )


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


def _places(given: Any, name: str) -> Places:
    is_cluster = bool(Cluster.from_environment().trainers)
    places = places_for(
        given[name].value, given["job-dir"].value or given.job_dir, is_cluster=is_cluster
    )
    if not places.run:
        raise UserError(f"--{name} is required. See --help.")
    return places


# TensorFlow takes seconds to load, so what needs it is imported once flags and config are sound.


def _train(
    pipeline: Pipeline, places: Places, job: dict[str, Any], findings: Findings, **options: Any
) -> None:
    cluster, folder = Cluster.from_environment(), str(places.run)
    if cluster.role == "evaluator":
        _evaluator(pipeline, places, cluster, findings)
        return
    start_tensorflow()
    from object_detection._src.checks.job import Job
    from object_detection._src.engine.trainer import TrainingOptions, train

    def export() -> None:
        if places.model:
            object_detection.load(folder).export("saved_model", places.model)

    options |= {"cluster": cluster, "events_dir": places.events, "on_finish": export}
    train(Job(pipeline, folder, **job), TrainingOptions(**options), findings)


def _evaluator(pipeline: Pipeline, places: Places, cluster: Cluster, findings: Findings) -> None:
    if cluster.evaluator is None:
        findings.warn("TF_CONFIG's cluster lists no evaluator, so the chief evaluates too.")
        options = {"timeout": _DEFAULT_TIMEOUT, "events_dir": places.events, "is_guest": True}
        _follow(pipeline, {"model_dir": places.run}, findings, checkpoint_dir=places.run, **options)
        return
    start_tensorflow()
    from object_detection._src.checks.job import Job
    from object_detection._src.engine.evaluator_task import evaluate_for_cluster

    evaluate_for_cluster(Job(pipeline, places.run, trains=False), cluster, places.events, findings)


def _follow(pipeline: Pipeline, job: dict[str, Any], findings: Findings, **options: Any) -> None:
    start_tensorflow()
    from object_detection._src.checks.job import Job
    from object_detection._src.engine.follower import FollowingOptions, follow

    follow(Job(pipeline, trains=False, **job), FollowingOptions(**options), findings)

"""Trains from a folder of labelled images, or from a config."""

import dataclasses
import os
import time

from object_detection._src.api.detector import Detector, Path, load
from object_detection._src.api.preparation import Preparation, prepare
from object_detection._src.base import files
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.job import Job
from object_detection._src.config.pipeline import Pipeline, read_pipeline
from object_detection._src.config.prepared import CONFIG, MANIFEST, read_manifest
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.run_length import parse_duration, set_length
from object_detection._src.datasets.freshness import check_prepared
from object_detection._src.engine.options import TrainingOptions
from object_detection._src.engine.trainer import train
from object_detection._src.weights.locate import prefixes_in

_SAVE_SECONDS = 120


def fit(
    data: Path,
    model_dir: Path,
    *,
    time_budget: str | float | None = None,
    num_steps: int | None = None,
    model: str | None = None,
    weights: str | None = None,
    train_split: str | None = None,
    eval_split: str | None = None,
    config_override: str | None = None,
    seed: int | None = None,
    eval_every_n: int | None = None,
    early_stopping_patience: int | None = None,
) -> Detector:
    """Trains a detector, or resumes the run that is in `model_dir`.

    Args:
        data: A folder of labelled images, a zip file of one, a `data.yaml`, one annotation file,
            a prepared folder, or a pipeline config.
        model_dir: The run's folder, for checkpoints, metrics and `report.html`.
        time_budget: Fits the run to a time: seconds, or text such as "90s", "10m" or "2h".
        num_steps: Or else to a number of steps. With neither, the config decides.
        model: "auto", or a name that `object-detection models` lists. By default "small". Not for
            a config.
        weights: A `fine_tune_checkpoint` in place of the model's, or "none". Not for a config.
        train_split: The split to train on. By default "train".
        eval_split: The split to evaluate on. By default the validation or else the test split.
        config_override: Config text to lay over the run's.
        seed: Fixes the first weights, the order of the images and their augmentation.
        eval_every_n: The steps between evaluations.
        early_stopping_patience: Stops after this many evaluations without improvement.

    Returns:
        The detector with the run's best weights.

    Raises:
        UserError: For a mistake in an argument or a file, before the first step.

    Example:
        detector = object_detection.fit("photos", "runs/first", time_budget="10m")
    """
    options = TrainingOptions(
        eval_every_n=eval_every_n,
        early_stopping_patience=early_stopping_patience,
        deadline=None if time_budget is None else time.time() + parse_duration(time_budget),
    )
    preparation = Preparation(model, weights, train_split, eval_split)
    with console():
        prepare_and_train(
            os.fspath(data),
            os.fspath(model_dir),
            preparation,
            options,
            config_override,
            num_steps,
            seed,
        )
    return load(model_dir)


def prepare_and_train(
    data: str,
    folder: str,
    preparation: Preparation,
    options: TrainingOptions,
    override: str | None,
    num_steps: int | None,
    seed: int | None,
) -> None:
    """Does the work of `fit` and the `train` verb. `folder` is the run's."""
    counts = {"num_steps": num_steps, "eval_every_n": options.eval_every_n}
    for name, count in (
        counts | {"early_stopping_patience": options.early_stopping_patience}
    ).items():
        if count is not None and not 0 < count < 2**32:
            raise UserError(f"{name} is {count}. It must be at least 1.")
    if seed is not None and not 0 <= seed < 2**32:
        raise UserError(f"seed is {seed}. It must be from 0 to {2**32 - 1}.")
    if num_steps and options.deadline:
        raise UserError("Give a time budget or a number of steps, not both.")
    findings = Findings()
    run = RunFolder(folder)
    seconds = options.deadline and max(options.deadline - time.time(), 1)
    pipeline = _prepare_and_read_config(data, run, preparation, override, seconds, findings)
    if num_steps:
        set_length(pipeline.config.train_config, num_steps)
    options = dataclasses.replace(options, checkpoint_every_seconds=_SAVE_SECONDS)
    train(Job(pipeline, run, seed=seed), options, findings)


def _prepare_and_read_config(
    data: str,
    run: RunFolder,
    preparation: Preparation,
    override: str | None,
    seconds: float | None,
    findings: Findings,
) -> Pipeline:
    """Returns the config that `data` is or holds, or else prepares one in the run's folder."""
    own = run.data
    is_prepared = files.is_folder(data) and read_manifest(data) is not None
    # With `--model_dir .`, the run's own records lie in the user's data/.
    if is_prepared and preparation == Preparation() and not files.same(data, own):
        data = files.join(data, CONFIG)
    if data.endswith(".config"):
        if preparation != Preparation():
            raise UserError(
                f"{data} is a config, which chooses the model, weights and data itself."
            )
        if not files.same(os.path.dirname(data) or os.curdir, own):
            check_prepared(os.path.dirname(files.absolute(data)))
        return read_pipeline(data, findings, override)
    with run.locked():
        has_begun = bool(prefixes_in(run.checkpoints))
        if has_begun and not files.exists(files.join(own, MANIFEST)):
            raise UserError(f"{run} holds a run on other data. Use a new --model_dir.")
        path = prepare(data, own, preparation, resuming=has_begun, seconds=seconds)
    pipeline = read_pipeline(run.config_to_resume if has_begun else path, findings, override)
    run.relink_data(pipeline.config)
    return pipeline

"""Trains from a folder of labelled images, or from a config."""

import dataclasses
import os
import time

from object_detection._src.api.detector import Detector, Path, load
from object_detection._src.api.plain_settings import PlainSettings, check_count
from object_detection._src.api.preparation import Preparation, prepare
from object_detection._src.base import files
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.job import Job
from object_detection._src.config.pipeline import Pipeline, override_config, read_pipeline
from object_detection._src.config.prepared import CONFIG, MANIFEST, read_manifest
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.run_length import set_length
from object_detection._src.datasets.freshness import check_prepared
from object_detection._src.engine.options import TimeBudget, TrainingOptions
from object_detection._src.engine.trainer import train
from object_detection._src.weights.locate import prefixes_in
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_SAVE_SECONDS = 120


def fit(
    data: Path,
    model_dir: Path,
    *,
    time_budget: str | float | None = None,
    epochs: int | None = None,
    num_steps: int | None = None,
    task: str | None = None,
    tile: int | None = None,
    image_size: int | str | None = None,
    batch_size: int | None = None,
    learning_rate: float | None = None,
    horizontal_flip: bool | None = None,
    vertical_flip: bool | None = None,
    rotation: bool | None = None,
    color: bool | None = None,
    mosaic: bool | None = None,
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
        epochs: Or else to a number of passes over the training images.
        num_steps: Or else to a number of steps. With none of the three, the config decides. Each
            is of the whole run, so a finished run trains further if it is raised.
        task: "boxes", "masks" or "keypoints", for a preset. Not for a config.
        tile: Trains on tiles of this many pixels, and predicts by them. Not for a config.
        image_size: The model's input: a square's side, or a width and a height as "640x480".
        batch_size: The images in each step. Unless it is given, the learning rate follows it.
        learning_rate: The peak of the schedule.
        horizontal_flip: Whether training images are mirrored at random. None leaves this, and the
            next four, to the config.
        vertical_flip: Whether they are turned upside down.
        rotation: Whether they are turned by a quarter.
        color: Whether their brightness, contrast and saturation are varied.
        mosaic: Whether four are put together into one.
        model: "auto", or a name that `object-detection models` lists. By default "small". Not for
            a config.
        weights: An earlier run, whose model, settings and class ids are then kept. Or a
            `fine_tune_checkpoint` in place of the model's, or "none". Not for a config.
        train_split: The split to train on. By default "train".
        eval_split: The split to evaluate on. By default the validation or else the test split.
        config_override: Config text to lay over the run's. The named settings win over it.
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
    settings = PlainSettings(
        image_size=image_size,
        batch_size=batch_size,
        learning_rate=learning_rate,
        horizontal_flip=horizontal_flip,
        vertical_flip=vertical_flip,
        rotation=rotation,
        color=color,
        mosaic=mosaic,
    )
    request = Request(
        preparation=Preparation(model, weights, train_split, eval_split, task, tile),
        settings=settings,
        override=config_override,
        epochs=epochs,
        num_steps=num_steps,
        seed=seed,
    )
    options = TrainingOptions(
        eval_every_n=eval_every_n,
        early_stopping_patience=early_stopping_patience,
        time_budget=TimeBudget.of(time_budget),
    )
    with console():
        prepare_and_train(os.fspath(data), os.fspath(model_dir), request, options)
    return load(model_dir)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """What `fit` or the `train` verb was asked to train."""

    preparation: Preparation
    settings: PlainSettings
    override: str | None
    epochs: int | None
    num_steps: int | None
    seed: int | None


def prepare_and_train(data: str, folder: str, request: Request, options: TrainingOptions) -> None:
    """Does the work of `fit` and the `train` verb. `folder` is the run's."""
    _check_numbers(request, options)
    findings, run = Findings(), RunFolder(folder)
    options = dataclasses.replace(options, checkpoint_every_seconds=_SAVE_SECONDS)
    if config := _given_config(data, run, request.preparation):
        pipeline = read_pipeline(config, findings, request.override)
    else:
        pipeline = _prepared_config(data, run, request, options.time_budget, findings)
        options = dataclasses.replace(options, checkpoints_kept=2, checkpoints_kept_at_end=1)
    request.settings.apply(pipeline.config, findings)
    if request.num_steps:
        set_length(pipeline.config.train_config, request.num_steps)
    train(Job(pipeline, run, seed=request.seed, epochs=request.epochs), options, findings)


def _check_numbers(request: Request, options: TrainingOptions) -> None:
    check_count("epochs", request.epochs)
    check_count("num_steps", request.num_steps)
    check_count("eval_every_n", options.eval_every_n)
    check_count("early_stopping_patience", options.early_stopping_patience)
    if request.seed is not None and not 0 <= request.seed < 2**32:
        raise UserError(f"seed is {request.seed}. It must be from 0 to {2**32 - 1}.")
    lengths = {
        "a time budget": options.time_budget,
        "a number of epochs": request.epochs,
        "a number of steps": request.num_steps,
    }
    if len(given := [name for name, value in lengths.items() if value]) > 1:
        raise UserError(f"Give {given[0]} or {given[1]}, not both.")


def _given_config(data: str, run: RunFolder, preparation: Preparation) -> str | None:
    """Returns the config that `data` is or holds, unless it is still to be prepared."""
    is_prepared = files.is_folder(data) and read_manifest(data) is not None
    # With `--model_dir .`, the run's own records lie in the user's data/.
    if is_prepared and preparation == Preparation() and not files.same(data, run.data):
        data = files.join(data, CONFIG)
    if not data.endswith(".config"):
        return None
    if preparation != Preparation():
        raise UserError(
            f"{data} is a config, which chooses the model, weights and data itself, with the task "
            "and any tiles."
        )
    if not files.same(os.path.dirname(data) or os.curdir, run.data):
        check_prepared(os.path.dirname(files.absolute(data)))
    return data


def _prepared_config(
    data: str, run: RunFolder, request: Request, budget: TimeBudget | None, findings: Findings
) -> Pipeline:
    """Prepares the data in the run's folder, or returns the config of the run that is there."""

    def as_run(config: TrainEvalPipelineConfig) -> None:
        override_config(config, request.override, Findings())  # Its mistakes are named later.
        request.settings.apply(config, Findings())

    with run.locked():
        has_begun = bool(prefixes_in(run.checkpoints))
        if has_begun and not files.exists(files.join(run.data, MANIFEST)):
            raise UserError(f"{run} holds a run on other data. Use a new --model_dir.")
        seconds = max(budget.deadline - time.time(), 1) if budget else None
        path = prepare(
            data, run.data, request.preparation, resuming=has_begun, seconds=seconds, as_run=as_run
        )
    pipeline = read_pipeline(
        run.config_to_resume if has_begun else path, findings, request.override
    )
    pipeline.is_runs_own = has_begun
    run.relink_data(pipeline.config)
    return pipeline

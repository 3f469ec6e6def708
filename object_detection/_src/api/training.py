"""Implements `fit` and the `train` command, for a folder of labelled images or for a config."""

import dataclasses
import os
import time
from collections.abc import Sequence

from typing_extensions import Unpack

from object_detection._src.api.detector import Detector, StrPath, load
from object_detection._src.api.preparation import prepare
from object_detection._src.api.preparation_options import Preparation
from object_detection._src.api.resumed_data import check_resumed_data
from object_detection._src.artifacts.prepared import CONFIG, read_manifest
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.job import Job
from object_detection._src.base import files
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import with_options
from object_detection._src.config.pipeline import Pipeline, override_config, read_pipeline
from object_detection._src.config.run_length import set_length
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.records.freshness import check_prepared
from object_detection._src.engine.discarding import discard_run
from object_detection._src.engine.options import TimeBudget, TrainingOptions
from object_detection._src.engine.speed import measure_gflops
from object_detection._src.engine.trainer import train
from object_detection._src.models.budget import Budget
from object_detection._src.recipes.plain_settings import PlainSettings, check_count
from object_detection._src.weights.locate import prefixes_in
from object_detection._src.zoo.configs import DEFAULT_PRESET
from object_detection._src.zoo.published import PUBLISHED
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

_SAVE_SECONDS = 120


@with_options(ReadingOptions)
def fit(
    data: StrPath,
    model_dir: StrPath,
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
    weights: StrPath | None = None,
    train_split: str | None = None,
    eval_split: str | None = None,
    config_override: str | None = None,
    seed: int | None = None,
    eval_every_n: int | None = None,
    early_stopping_patience: int | None = None,
    labelled_classes: str | Sequence[str] | None = None,
    drop_old_classes: bool = False,
    overwrite: bool = False,
    verbose: bool = True,
    **reading: Unpack[ReadingOptions],
) -> Detector:
    """Trains a detector, or resumes the run that is in `model_dir`.

    Args:
        data: A folder of labelled images, a zip file of one, a `data.yaml`, one annotation file, a
            folder that `object-detection prepare` wrote, or a pipeline config.
        model_dir: The run's folder, for checkpoints, metrics and `report.html`.
        time_budget: The run's length as a time: seconds, or text such as "90s", "10m" or "2h".
        epochs: The run's length in epochs.
        num_steps: The run's length in steps. Give at most one of the three lengths. With none, the
            config decides. A length includes any training before a resume, so a larger value
            extends a finished run.
        task: What the model predicts: "boxes", "masks" or "keypoints". Only the models "nano",
            "small" and "large" offer this choice. Not allowed if `data` is a config.
        tile: Cuts images into tiles of this side, in pixels, for training and prediction. Not
            allowed if `data` is a config.
        image_size: The model's input size: a square's side, or width and height as "640x480".
        batch_size: The number of images per step. The learning rate is scaled with it, unless
            `learning_rate` is given.
        learning_rate: The peak of the learning-rate schedule.
        horizontal_flip: Whether training images are randomly mirrored. For this and the next four
            augmentations, None keeps the config's setting.
        vertical_flip: Whether training images are randomly flipped upside down.
        rotation: Whether training images are randomly rotated by 90 degrees.
        color: Whether brightness, contrast and saturation are randomly varied.
        mosaic: Whether four training images are combined into one (mosaic augmentation).
        model: "auto", or a name that `object-detection models` lists. By default "auto",
            unless `weights`, `learning_rate` or `config_override` implies a model. Not allowed if
            `data` is a config.
        weights: An earlier run to start from, whose model, settings and classes are then kept. Or a
            `fine_tune_checkpoint` to use instead of the model's, or "none" for random
            initialization. Not allowed if `data` is a config.
        train_split: The split to train on. By default "train".
        eval_split: The split to evaluate on. By default the validation or else the test split.
        config_override: Config text that overrides fields of the run's config. Arguments such as
            `batch_size` take precedence over it.
        seed: The random seed for the initialization, the order of the images and the augmentation.
        eval_every_n: The number of steps between evaluations.
        early_stopping_patience: Stops after this many evaluations without improvement.
        labelled_classes: The classes that `data` is labelled for. In its images, any other class
            counts as neither object nor background. By default all classes, except the earlier
            run's classes that have no object in `data`.
        drop_old_classes: Whether to forget the earlier run's classes that `data` lacks, and to mix
            in none of that run's records.
        overwrite: Whether to discard the run that is in `model_dir`, and start a new one.
        verbose: Whether to print progress and results. If False, only warnings are printed.
        **reading: The options for reading labelled images.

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
    if weights is not None:
        weights = os.fspath(weights)
    preparation = Preparation(
        model=model,
        weights=weights,
        train_split=train_split,
        eval_split=eval_split,
        task=task,
        tile=tile,
        labelled_classes=labelled_classes,
        drop_old_classes=drop_old_classes,
        reading=reading,
    )
    request = Request(
        preparation=preparation,
        settings=settings,
        override=config_override,
        epochs=epochs,
        num_steps=num_steps,
        seed=seed,
        overwrite=overwrite,
    )
    options = TrainingOptions(
        eval_every_n=eval_every_n,
        early_stopping_patience=early_stopping_patience,
        time_budget=TimeBudget.of(time_budget),
    )
    with console(verbose=verbose):
        prepare_and_train(os.fspath(data), os.fspath(model_dir), request, options)
        return load(model_dir)


@dataclasses.dataclass(frozen=True, kw_only=True)
class Request:
    """The arguments of `fit` or the `train` command that determine the run's data and config."""

    preparation: Preparation
    settings: PlainSettings
    override: str | None  # The text of `--config_override`.
    epochs: int | None
    num_steps: int | None
    seed: int | None
    overwrite: bool = False


def prepare_and_train(data: str, folder: str, request: Request, options: TrainingOptions) -> None:
    """Prepares the data if necessary, applies the request's settings, and trains in `folder`.

    Both `fit` and the `train` command call this function.
    """
    _check_numbers(request, options)
    findings = Findings()
    run = RunFolder(folder)
    options = dataclasses.replace(options, checkpoint_every_seconds=_SAVE_SECONDS)
    config_path = _given_config(data, run, request.preparation)
    if config_path:
        pipeline = read_pipeline(config_path, findings, request.override)
        if request.overwrite:
            _refuse_own_weights(pipeline.config.train_config.fine_tune_checkpoint, run)
            with run.locked():
                discard_run(run)
    else:
        pipeline = _prepared_config(data, run, request, options.time_budget, findings)
        options = dataclasses.replace(options, checkpoints_kept=2, checkpoints_kept_at_end=1)
    request.settings.apply(pipeline.config, findings)
    if request.num_steps:
        set_length(pipeline.config.train_config, request.num_steps)
    train(Job(pipeline, run, seed=request.seed, epochs=request.epochs), options, findings)


def _check_numbers(request: Request, options: TrainingOptions) -> None:
    """Raises `UserError` if a numeric argument, such as `epochs` or `seed`, is out of range.

    It is also an error to give more than one of a time budget, `epochs` and `num_steps`.
    """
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
    given = [name for name, value in lengths.items() if value]
    if len(given) > 1:
        raise UserError(f"Give {given[0]} or {given[1]}, not both.")


def _given_config(data: str, run: RunFolder, preparation: Preparation) -> str | None:
    """Returns the path of the existing config that `data` refers to, or None if there is none.

    `data` may be a config file, or a folder that `prepare` wrote. None means that the caller must
    first convert `data` to TFRecords and a config. A folder that `prepare` wrote also gives None if
    any option in `preparation` is set, so that it is converted again.

    Raises:
        UserError: If `data` is a config and preparation options are given.
    """
    is_prepared = files.is_folder(data) and read_manifest(data) is not None
    # With `--model_dir .`, the run's own records lie in the user's data/.
    if is_prepared and preparation == Preparation() and not files.same(data, run.data):
        data = files.join(data, CONFIG)
    if not data.endswith(".config"):
        return None
    if preparation != Preparation():
        raise UserError(
            f"{data} is a config, which already sets the model, weights, data, task and tile "
            "size. Remove the options that apply only to labelled images, such as --model, "
            "--weights, --task and --tile."
        )
    if not files.same(os.path.dirname(data) or os.curdir, run.data):
        check_prepared(os.path.dirname(files.absolute(data)))
    return data


def _prepared_config(
    data: str, run: RunFolder, request: Request, budget: TimeBudget | None, findings: Findings
) -> Pipeline:
    """Returns the config for training on the labelled images in `data`.

    For a new run, the images are converted to TFRecords inside the run's folder, and a config is
    generated. For a resumed run, the saved config is returned, after a check that `data` is still
    the data that the run began with.
    """

    def as_run(config: TrainEvalPipelineConfig) -> None:
        # The override's findings are reported later, when the config is read for training.
        override_config(config, request.override, Findings())
        request.settings.apply(config, Findings())

    with run.locked():
        has_begun = bool(prefixes_in(run.checkpoints)) and not request.overwrite
        if has_begun:
            manifest = read_manifest(run.data)
            if manifest is None:
                raise UserError(
                    f"{run} holds a run that was trained on other data. Use a new --model_dir, or "
                    "add --overwrite."
                )
            check_resumed_data(data, run.data, request.preparation, manifest)
            path = run.config_to_resume
        else:
            if request.overwrite:
                _refuse_own_weights(request.preparation.weights or "", run)
                run.refuse_foreign_files(trains=True)
            overridden = TrainEvalPipelineConfig()
            override_config(overridden, request.override, Findings())
            path = prepare(
                data,
                run.data,
                _with_implied_model(request, overridden),
                overwrite=request.overwrite,
                budget=_budget(request, overridden, budget),
                as_run=as_run,
                fetches_weights=True,
            )
            if request.overwrite:  # Done last, so that an error in the data keeps the old run.
                discard_run(run)
    pipeline = read_pipeline(path, findings, request.override)
    pipeline.is_runs_own = has_begun
    return pipeline


def _with_implied_model(request: Request, overridden: TrainEvalPipelineConfig) -> Preparation:
    """Returns the preparation options, with a model filled in if other settings imply one.

    This applies only if the user gave neither a model nor weights. Overriding a block such as
    `model.detr` selects a model of that architecture. Setting a learning rate, an optimizer or a
    checkpoint selects the model `small`. `overridden` holds only the fields that --config_override
    sets.
    """
    preparation = request.preparation
    if preparation.model or preparation.weights:
        return preparation
    family = overridden.model.WhichOneof("model")
    if family:
        names = (name for name, published in PUBLISHED.items() if published.family == family)
        return dataclasses.replace(preparation, model=next(names, DEFAULT_PRESET))
    training = overridden.train_config
    has_own_rate = request.settings.learning_rate or training.HasField("optimizer")
    if has_own_rate or training.HasField("fine_tune_checkpoint"):
        return dataclasses.replace(preparation, model=DEFAULT_PRESET)
    return preparation


def _budget(
    request: Request, overridden: TrainEvalPipelineConfig, time_budget: TimeBudget | None
) -> Budget:
    """Returns the time left and the measured CPU speed, which guide the choice of model and size.

    Without a time budget, nothing is measured, and only the user's input size is filled in.
    """
    input_size = request.settings.input_size
    if time_budget is None:
        return Budget(input_size=input_size)
    gflops = measure_gflops(mixed_precision=overridden.train_config.mixed_precision)
    seconds = max(time_budget.deadline - time.time(), 1)
    return Budget(seconds, measured_gflops=gflops, input_size=input_size)


def _refuse_own_weights(weights: str, run: RunFolder) -> None:
    """Raises `UserError` if `weights` lies in the run that --overwrite is about to discard."""
    source = RunFolder.of_weights(weights)
    if source and files.same(source.path, run.path):
        raise UserError(
            f"--overwrite would delete {weights}, which holds the new run's initial weights. Use "
            "a new --model_dir."
        )

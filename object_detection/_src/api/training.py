"""Trains from a folder of labelled images, or from a config."""

import dataclasses
import os
import time
from collections.abc import Sequence

from object_detection._src.api.detector import Detector, Path, load
from object_detection._src.api.plain_settings import PlainSettings, check_count
from object_detection._src.api.preparation import prepare
from object_detection._src.api.preparation_options import Preparation
from object_detection._src.api.resumed_data import check_resumed_data
from object_detection._src.base import files
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config.job import Job
from object_detection._src.config.pipeline import Pipeline, override_config, read_pipeline
from object_detection._src.config.prepared import CONFIG, read_manifest
from object_detection._src.config.published import PUBLISHED
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.run_length import set_length
from object_detection._src.config.zoo import DEFAULT_PRESET
from object_detection._src.datasets.freshness import check_prepared
from object_detection._src.datasets.reading_options import ReadingOptions
from object_detection._src.engine.discarding import discard_run
from object_detection._src.engine.options import TimeBudget, TrainingOptions
from object_detection._src.engine.speed import measure_gflops
from object_detection._src.engine.trainer import train
from object_detection._src.models.budget import Budget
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
    weights: Path | None = None,
    train_split: str | None = None,
    eval_split: str | None = None,
    config_override: str | None = None,
    seed: int | None = None,
    eval_every_n: int | None = None,
    early_stopping_patience: int | None = None,
    labelled_classes: str | Sequence[str] | None = None,
    drop_old_classes: bool = False,
    format: str | None = None,
    box_format: str | None = None,
    unlabelled_images: str | None = None,
    resized_images: str | None = None,
    crowds: str | None = None,
    similar_classes: str | None = None,
    overwrite: bool = False,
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
        model: "auto", or a name that `object-detection models` lists. By default "auto",
            unless `weights`, `learning_rate` or `config_override` implies a model. Not for a
            config.
        weights: An earlier run, whose model, settings and classes are then kept. Or a
            `fine_tune_checkpoint` in place of the model's, or "none". Not for a config.
        train_split: The split to train on. By default "train".
        eval_split: The split to evaluate on. By default the validation or else the test split.
        config_override: Config text to lay over the run's. The named settings win over it.
        seed: Fixes the first weights, the order of the images and their augmentation.
        eval_every_n: The steps between evaluations.
        early_stopping_patience: Stops after this many evaluations without improvement.
        labelled_classes: The classes that `data` is labelled for. Any other class counts there as
            neither object nor background. By default all classes, except those of the earlier run
            that `data` has no object of.
        drop_old_classes: Forgets the earlier run's classes that `data` lacks, and mixes in none of
            that run's records.
        format: Reads only the annotation files of this format, such as "coco" or "yolo". This and
            the next five are needed only where the data allows two readings, and a refusal says so.
        box_format: "xyxy", "xywh" or "cxcywh", for a CSV or COCO file.
        unlabelled_images: "skip" the images without an annotation, or learn them as "background".
        resized_images: "scale" or "keep" the coordinates where an image has not its declared size.
        crowds: Learns the annotations marked `iscrowd` as "objects", or else will "ignore" them.
        similar_classes: "merge" or "keep" the classes that differ only in case or spacing.
        overwrite: Discards the run that is in `model_dir`, and starts a new one.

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
    reading = ReadingOptions(
        format=format,
        box_format=box_format,
        unlabelled_images=unlabelled_images,
        resized_images=resized_images,
        crowds=crowds,
        similar_classes=similar_classes,
    )
    preparation = Preparation(
        model=model,
        weights=None if weights is None else os.fspath(weights),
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
    overwrite: bool = False


def prepare_and_train(data: str, folder: str, request: Request, options: TrainingOptions) -> None:
    """Does the work of `fit` and the `train` verb. `folder` is the run's."""
    _check_numbers(request, options)
    findings, run = Findings(), RunFolder(folder)
    options = dataclasses.replace(options, checkpoint_every_seconds=_SAVE_SECONDS)
    if config := _given_config(data, run, request.preparation):
        pipeline = read_pipeline(config, findings, request.override)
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
            "and any tiles. Leave out the options for labelled images."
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
        has_begun = bool(prefixes_in(run.checkpoints)) and not request.overwrite
        if has_begun:
            manifest = read_manifest(run.data)
            if manifest is None:
                raise UserError(
                    f"{run} holds a run on other data. Use a new --model_dir, or add --overwrite."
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
            )
            if request.overwrite:  # Only now, so that a mistake in the data costs no run.
                discard_run(run)
    pipeline = read_pipeline(path, findings, request.override)
    pipeline.is_runs_own = has_begun
    return pipeline


def _with_implied_model(request: Request, overridden: TrainEvalPipelineConfig) -> Preparation:
    """Names the model if the user has not, and has given settings that suit only some models.

    `overridden` holds just what --config_override sets.
    """
    preparation = request.preparation
    if preparation.model or preparation.weights:
        return preparation
    family = overridden.model.WhichOneof("model")
    if family:
        names = (name for name, published in PUBLISHED.items() if published.family == family)
        return dataclasses.replace(preparation, model=next(names, DEFAULT_PRESET))
    if request.settings.learning_rate or overridden.train_config.HasField("optimizer"):
        return dataclasses.replace(preparation, model=DEFAULT_PRESET)
    return preparation


def _budget(
    request: Request, overridden: TrainEvalPipelineConfig, time_budget: TimeBudget | None
) -> Budget:
    """Returns what is left of the time budget, with this machine's measured speed."""
    input_size = request.settings.input_size
    if time_budget is None:
        return Budget(input_size=input_size)
    gflops = measure_gflops(mixed_precision=overridden.train_config.mixed_precision)
    seconds = max(time_budget.deadline - time.time(), 1)
    return Budget(seconds, measured_gflops=gflops, input_size=input_size)


def _refuse_own_weights(weights: str, run: RunFolder) -> None:
    source = RunFolder.of_weights(weights)
    if source and files.same(source.path, run.path):
        raise UserError(
            f"--overwrite would discard {weights}, which the new run starts from. Use a new "
            "--model_dir."
        )

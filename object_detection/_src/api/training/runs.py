"""Trains on labelled images or from a config, for `fit` and the `train` command."""

import dataclasses
import os
import time

from object_detection._src.api.training.options import FitOptions
from object_detection._src.api.training.preparation import prepare
from object_detection._src.api.training.resumed_data import check_resumed_data
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.prepared import CONFIG, read_manifest
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.assembly.job import Job
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import picked
from object_detection._src.base.wording import flag
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.data.records.freshness import check_prepared
from object_detection._src.data.sources.description import DataSource
from object_detection._src.engine.options import TimeBudget, TrainingOptions
from object_detection._src.jobs.discarding import discard_run
from object_detection._src.jobs.training import train
from object_detection._src.loader.custom.functions import as_augmentations
from object_detection._src.models.fitting.budget import Budget
from object_detection._src.recipes.options import Preparation, Settings, weights_of
from object_detection._src.recipes.plain_settings import input_size_of, overridden_fields
from object_detection._src.recipes.recipe import with_settings
from object_detection._src.recipes.speed import measure_gflops
from object_detection._src.weights.locate import prefixes_in

_SAVE_SECONDS = 120


def prepare_and_train(
    data: DataSource, folder: str, options: FitOptions, time_budget: TimeBudget | None
) -> None:
    """Prepares the data if necessary, and trains in `folder`.

    Args:
        data: Labelled images, a folder that `prepare` wrote, or a config.
        folder: The run's folder.
        options: The user's options, which have passed `check_options`.
        time_budget: The option `time_budget`, with the moment at which its clock started.
    """
    findings = Findings()
    run = RunFolder(folder)
    augmentations = as_augmentations(options.get("augmentations"))
    training = TrainingOptions(
        checkpoint_every_seconds=_SAVE_SECONDS,
        eval_every_n=options.get("eval_every_n"),
        early_stopping_patience=options.get("early_stopping_patience"),
        time_budget=time_budget,
        profile=options.get("profile", False),
        callbacks=options.get("callbacks") or (),
    )
    config_path = _given_config(data, run, picked(Preparation, options))
    if config_path:
        pipeline = with_settings(read_pipeline(config_path, findings), options, findings)
        if options.get("overwrite"):
            _refuse_own_weights(pipeline.config.train_config.fine_tune_checkpoint, run)
            with run.locked():
                discard_run(run)
    else:
        with run.locked():
            if prefixes_in(run.checkpoints) and not options.get("overwrite"):
                pipeline = _resumed_config(data, run, options, findings)
            else:
                pipeline = _new_config(data, run, options, time_budget)
        training = dataclasses.replace(training, checkpoints_kept=2, checkpoints_kept_at_end=1)
    job = Job(
        pipeline,
        run,
        seed=options.get("seed"),
        epochs=options.get("epochs"),
        augmentations=augmentations,
    )
    train(job, training, findings)


def _given_config(data: DataSource, run: RunFolder, preparation: Preparation) -> str | None:
    """Returns the path of an existing config to train with, or None if one must be generated.

    If `data` is a config file, its path is returned. If `data` is a folder that `prepare` wrote,
    and `preparation` sets no option, the result is the config in that folder, unless the folder is
    this run's own `data` folder. In all other cases the result is None, and the caller converts
    `data` to TFRecords and a new config.

    Raises:
        UserError: If `data` is a config file, and `preparation` sets an option such as `model`.
    """
    if not isinstance(data, str):
        return None
    is_prepared = files.is_folder(data) and read_manifest(data) is not None
    # With `--model_dir .`, the user's data/ folder is also where the run writes its own records.
    if is_prepared and not preparation and not files.same(data, run.data):
        data = files.join(data, CONFIG)
    if not data.endswith(".config"):
        return None
    if preparation:
        raise UserError(
            f"{data} is a pipeline config, which already sets the model, weights, data, task and "
            "tile size. Remove these options, which apply only when the data is labelled images: "
            f"{', '.join(map(flag, preparation))}."
        )
    if not files.same(os.path.dirname(data) or os.curdir, run.data):
        check_prepared(os.path.dirname(files.absolute(data)))
    return data


def _new_config(
    data: DataSource, run: RunFolder, options: FitOptions, time_budget: TimeBudget | None
) -> Pipeline:
    """Converts labelled images to TFRecords inside the run's folder, and returns their config."""
    overwrite = options.get("overwrite", False)
    if overwrite:
        _refuse_own_weights(weights_of(options) or "", run)
        run.refuse_foreign_files(trains=True)
    budget = _budget(options, time_budget)
    pipeline = prepare(
        data, run.data, options, overwrite=overwrite, settings=options, budget=budget
    )
    if overwrite:  # Done last, so that an error in the data keeps the old run.
        discard_run(run)
    return pipeline


def _resumed_config(
    data: DataSource, run: RunFolder, options: FitOptions, findings: Findings
) -> Pipeline:
    """Returns the run's saved config, after a check that `data` is what the run began with."""
    manifest = read_manifest(run.data)
    if manifest is None:
        raise UserError(
            f"The run in {run} was trained on other data, so it cannot be resumed with this data. "
            f"Use a new {flag('model_dir')}, or add {flag('overwrite', True)}."
        )
    check_resumed_data(data, run.data, options, manifest)
    saved = dataclasses.replace(read_pipeline(run.config_to_resume, findings), is_runs_own=True)
    return with_settings(saved, options, findings)


def _budget(settings: Settings, time_budget: TimeBudget | None) -> Budget:
    """Returns the `Budget` that guides the automatic choice of a model and its input size.

    It holds the input size from `settings`, if the user set one. With a `time_budget`, it also
    holds the seconds that remain and the CPU's speed, which this function measures.
    """
    input_size = input_size_of(settings)
    if time_budget is None:
        return Budget(input_size=input_size)
    mixed_precision = overridden_fields(settings).train_config.mixed_precision
    gflops = measure_gflops(mixed_precision=mixed_precision)
    seconds = max(time_budget.deadline - time.time(), 1)
    return Budget(seconds, measured_gflops=gflops, input_size=input_size)


def _refuse_own_weights(weights: str, run: RunFolder) -> None:
    """Raises `UserError` if the initial `weights` are in the folder `run`.

    This is checked before the `overwrite` option deletes the run, and the weights with it.
    """
    source = RunFolder.of_weights(weights)
    if source and files.same(source.path, run.path):
        raise UserError(
            f"{flag('overwrite', True)} would delete {weights}, which holds the new run's initial "
            f"weights. Use a new {flag('model_dir')}."
        )

"""The subcommands that prepare data and train: `train`, `prepare`, `check` and `compare`."""

import argparse
import logging
from dataclasses import fields

import object_detection
from object_detection._src.api.preparation_options import Preparation
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import picked
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.base.wording import shell_argument
from object_detection._src.cli.verb_parsers import (
    AddArgument,
    Arguments,
    Verbs,
    add_options,
    add_verb,
)
from object_detection._src.config.model_block import TASKS
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.zoo.configs import PRESETS

logger = logging.getLogger(__name__)

_OVERRIDE_HELP = "pipeline config text, in protobuf text format, that overrides the config's fields"
_LABELLED_DATA_ENDINGS = ".yaml", ".yml", ".json", ".xml", ".csv", ".zip"
_SWITCH_HELP = {
    "horizontal_flip": "randomly flip training images left to right",
    "vertical_flip": "randomly flip training images upside down",
    "rotation": "randomly rotate training images by 90 degrees",
    "color": "randomly vary the brightness, contrast and saturation of training images",
    "mosaic": "combine four training images into one",
}


def add_training_verbs(verbs: Verbs) -> None:
    """Adds the `train`, `prepare`, `check` and `compare` subcommands, with their flags."""
    add = add_verb(verbs, _train)
    _add_data_arguments(add)
    add(
        "--model_dir",
        required=True,
        metavar="DIR",
        help="the run folder, for checkpoints, metrics and the report. An existing run is resumed",
    )
    add("--time_budget", metavar="TIME", help="train for this long, such as 90s, 10m or 2h")
    add("--epochs", type=int, metavar="N", help="train for N epochs")
    add("--num_steps", "--num_train_steps", type=int, metavar="N", help="train for N steps")
    add(
        "--image_size",
        metavar="SIZE",
        help="the model's input size in pixels, such as 320 or 640x480 (width x height)",
    )
    add(
        "--batch_size",
        type=int,
        metavar="N",
        help=(
            "images per training step. The learning rate is scaled with it, unless "
            "--learning_rate is given"
        ),
    )
    add(
        "--learning_rate", type=float, metavar="RATE", help="the peak of the learning rate schedule"
    )
    for name, effect in _SWITCH_HELP.items():
        add(
            f"--{name}",
            action="store_const",
            const=True,
            help=f"{effect} (--no_{name} turns this off)",
        )
        add(f"--no_{name}", action="store_const", const=False, dest=name, help=argparse.SUPPRESS)
    add("--config_override", metavar="TEXT", help=_OVERRIDE_HELP)
    add(
        "--seed",
        type=int,
        metavar="N",
        help="the random seed for initialization, data order and augmentation",
    )
    add("--eval_every_n", type=int, metavar="N", help="evaluate every N steps")
    add(
        "--early_stopping_patience",
        type=int,
        metavar="N",
        help="stop after N evaluations without improvement",
    )
    add(
        "--overwrite",
        action="store_true",
        help="delete the run in --model_dir, and start a new run",
    )
    add(
        "--profile",
        action="store_true",
        help="write a TensorFlow profiler trace of a few steps to the run folder's profile/",
    )

    add = add_verb(verbs, _prepare)
    _add_data_arguments(add)
    add("--out", required=True, metavar="DIR", help="the output folder")
    add("--overwrite", action="store_true", help="replace existing files in --out")

    add = add_verb(verbs, _check)
    add("config", metavar="CONFIG", help="a pipeline config file")
    add("--config_override", metavar="TEXT", help=_OVERRIDE_HELP)

    add = add_verb(verbs, _compare)
    add("runs", metavar="RUN", nargs="+", help="a run folder")


def _add_data_arguments(add: AddArgument) -> None:
    """Adds the arguments that `train` and `prepare` share, such as DATA, `--model` and `--tile`."""
    add(
        "data",
        metavar="DATA",
        help="a folder or zip file of labelled images, a data.yaml, or an annotation file",
    )
    add(
        "--model",
        metavar="NAME",
        help=(
            f"the model to train: auto (the default), {', '.join(PRESETS)}, or another name that "
            "`object-detection models` lists"
        ),
    )
    add(
        "--weights",
        help=(
            "the initial weights: an earlier run's folder, a checkpoint to fine-tune from, or "
            "`none` for random initialization (default: the model's pretrained weights)"
        ),
    )
    add(
        "--task",
        choices=TASKS,
        help=(
            "what the model learns to predict. A new model with masks or keypoints must be a "
            "preset (default: boxes)"
        ),
    )
    add(
        "--tile",
        type=int,
        metavar="SIZE",
        help=(
            "for small objects, train on tiles of SIZE x SIZE pixels, or 0 for whole images "
            "(default: tiles if most objects would be too small to detect)"
        ),
    )
    add("--train_split", metavar="NAME", help="the split to train on (default: train)")
    add(
        "--eval_split",
        metavar="NAME",
        help="the split to evaluate on (default: the validation split, else the test split)",
    )
    add(
        "--labelled_classes",
        metavar="NAMES",
        help=(
            "the classes that DATA is labelled for, such as cat,dog. In DATA's images, other "
            "classes count as neither object nor background"
        ),
    )
    add(
        "--drop_old_classes",
        action="store_true",
        help=(
            "with --weights RUN: drop RUN's classes that DATA lacks, and do not mix in RUN's "
            "records"
        ),
    )
    add_options(add, ReadingOptions)


def _preparation(given: Arguments) -> Preparation:
    """Collects the flags for converting DATA to TFRecords and a config, such as `--model`."""
    names = [field.name for field in fields(Preparation) if field.name != "reading"]
    return Preparation(
        **{name: getattr(given, name) for name in names},
        reading=picked(ReadingOptions, vars(given)),
    )


def _train(given: Arguments) -> None:
    """train a detector on a folder of labelled images"""
    from object_detection._src.engine.options import TimeBudget, TrainingOptions
    from object_detection._src.recipes.plain_settings import PlainSettings

    options = TrainingOptions(
        eval_every_n=given.eval_every_n,
        early_stopping_patience=given.early_stopping_patience,
        time_budget=TimeBudget.of(given.time_budget),
        profile=given.profile,
    )
    setting_names = [field.name for field in fields(PlainSettings)]
    settings = PlainSettings(**{name: getattr(given, name) for name in setting_names})
    start_tensorflow()
    from object_detection._src.api.training import Request, prepare_and_train

    request = Request(
        preparation=_preparation(given),
        settings=settings,
        override=given.config_override,
        epochs=given.epochs,
        num_steps=given.num_steps,
        seed=given.seed,
        overwrite=given.overwrite,
    )
    folder = given.model_dir
    prepare_and_train(given.data, folder, request, options)
    report = RunFolder(folder).report
    if files.exists(report):
        logger.info(
            "Done. The report is %s. To predict, run: object-detection predict %s IMAGE --out DIR",
            report,
            shell_argument(folder),
        )


def _prepare(given: Arguments) -> None:
    """convert labelled images to TFRecords, a label map and a pipeline config"""
    from object_detection._src.api.preparation import prepare

    path = prepare(given.data, given.out, _preparation(given), overwrite=given.overwrite)
    logger.info(
        "Wrote %s. You can edit this config, and pass it to `object-detection train` or "
        "model_main.",
        path,
    )


def _check(given: Arguments) -> None:
    """check a pipeline config, its data and its weights, without training"""
    if files.is_folder(given.config) or given.config.lower().endswith(_LABELLED_DATA_ENDINGS):
        raise UserError(
            f"{given.config} is not a pipeline config. To check labelled images, run: "
            f"object-detection prepare {shell_argument(given.config)} --out DIR"
        )
    findings = Findings()
    pipeline = read_pipeline(given.config, findings, given.config_override)
    start_tensorflow()
    from object_detection._src.assembly.assemble import assemble
    from object_detection._src.assembly.job import Job

    assemble(Job(pipeline), findings)
    logger.info("%s is ready to train.", given.config)


def _compare(given: Arguments) -> None:
    """compare the metrics and settings of training runs"""
    object_detection.compare(*given.runs)

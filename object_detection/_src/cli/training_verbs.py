"""The verbs that prepare data and train: `train`, `prepare`, `check` and `compare`."""

import argparse
import logging
from dataclasses import fields

import object_detection
from object_detection._src.api.preparation_options import Preparation
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.verb_parsers import (
    AddArgument,
    Arguments,
    Verbs,
    add_reading_options,
    add_verb,
    reading_options,
)
from object_detection._src.config.model_block import TASKS
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.zoo import PRESETS

logger = logging.getLogger(__name__)

_OVERRIDE_HELP = "config text to lay over the file's"
_LABELLED_DATA_ENDINGS = ".yaml", ".yml", ".json", ".xml", ".csv", ".zip"
_SWITCH_HELP = {
    "horizontal_flip": "mirror training images at random",
    "vertical_flip": "turn them upside down",
    "rotation": "turn them by a quarter",
    "color": "vary their brightness, contrast and saturation",
    "mosaic": "put four together into one",
}


def add_training_verbs(verbs: Verbs) -> None:
    """Adds the `train`, `prepare`, `check` and `compare` subcommands, with their flags."""
    add = add_verb(verbs, _train)
    _add_data_arguments(add)
    add("--model_dir", required=True, metavar="DIR", help="a run that is there is resumed")
    add("--time_budget", metavar="TIME", help="fit the run to a time, such as 90s, 10m or 2h")
    add("--epochs", type=int, metavar="N", help="train for N epochs")
    add("--num_steps", "--num_train_steps", type=int, metavar="N", help="train for N steps")
    add("--image_size", metavar="SIZE", help="the model's input, such as 320 or 640x480")
    add("--batch_size", type=int, metavar="N", help="the learning rate follows it, unless given")
    add("--learning_rate", type=float, metavar="RATE", help="the schedule's peak")
    for name, effect in _SWITCH_HELP.items():
        add(f"--{name}", action="store_const", const=True, help=f"{effect}; --no_{name} for none")
        add(f"--no_{name}", action="store_const", const=False, dest=name, help=argparse.SUPPRESS)
    add("--config_override", metavar="TEXT", help=_OVERRIDE_HELP)
    add("--seed", type=int, metavar="N", help="fixes the first weights, the order and augmentation")
    add("--eval_every_n", type=int, metavar="N", help="steps between evaluations")
    add("--early_stopping_patience", type=int, metavar="N", help="evaluations without improvement")
    add("--overwrite", action="store_true", help="discard the run in DIR, and start a new one")
    add("--profile", action="store_true", help="write a TensorFlow trace of a few steps")

    add = add_verb(verbs, _prepare)
    _add_data_arguments(add)
    add("--out", required=True, metavar="DIR")
    add("--overwrite", action="store_true", help="replace any file that is in the way")

    add = add_verb(verbs, _check)
    add("config", metavar="CONFIG", help="a pipeline config")
    add("--config_override", metavar="TEXT", help=_OVERRIDE_HELP)

    add = add_verb(verbs, _compare)
    add("runs", metavar="RUN", nargs="+", help="a run folder")


def _add_data_arguments(add: AddArgument) -> None:
    """Adds the DATA argument and the preparation flags, which `train` and `prepare` share."""
    add(
        "data",
        metavar="DATA",
        help="a folder of labelled images, a zip file of one, a data.yaml or one annotation file",
    )
    add(
        "--model",
        metavar="PRESET",
        help=f"auto (the default), {', '.join(PRESETS)}, or see `models`",
    )
    add("--weights", help="an earlier run, a fine_tune_checkpoint, or none")
    add("--task", choices=TASKS, help="what a preset learns; default: boxes")
    add(
        "--tile", type=int, metavar="SIZE", help="for small objects: train on tiles of these pixels"
    )
    add("--train_split", metavar="NAME", help="default: train")
    add("--eval_split", metavar="NAME", help="default: the validation split, else the test split")
    add(
        "--labelled_classes",
        metavar="NAMES",
        help="the classes that DATA is labelled for, such as cat,dog; other classes count there as "
        "neither object nor background",
    )
    add(
        "--drop_old_classes",
        action="store_true",
        help="with --weights RUN: forget the classes that DATA lacks, and use no record of RUN",
    )
    add_reading_options(add)


def _preparation(given: Arguments) -> Preparation:
    """Collects the preparation flags from the parsed arguments."""
    names = [field.name for field in fields(Preparation) if field.name != "reading"]
    return Preparation(
        **{name: getattr(given, name) for name in names}, reading=reading_options(given)
    )


def _train(given: Arguments) -> None:
    """train a detector on a folder of labelled images"""
    from object_detection._src.api.plain_settings import PlainSettings
    from object_detection._src.engine.options import TimeBudget, TrainingOptions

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
            "Done. Open %s, or run: object-detection predict %s IMAGE --out DIR", report, folder
        )


def _prepare(given: Arguments) -> None:
    """turn annotations into records, a label map and a config that fits them"""
    from object_detection._src.api.preparation import prepare

    path = prepare(given.data, given.out, _preparation(given), overwrite=given.overwrite)
    logger.info("Wrote %s. Edit it if you like, and give it to model_main or to `train`.", path)


def _check(given: Arguments) -> None:
    """make the checks that come before training, alone"""
    if files.is_folder(given.config) or given.config.lower().endswith(_LABELLED_DATA_ENDINGS):
        raise UserError(
            f"{given.config} is not a pipeline config. To check labelled images, run: "
            f"object-detection prepare {given.config} --out DIR"
        )
    findings = Findings()
    pipeline = read_pipeline(given.config, findings, given.config_override)
    start_tensorflow()
    from object_detection._src.config.job import Job
    from object_detection._src.engine.assembly import assemble

    assemble(Job(pipeline), findings)
    logger.info("%s is ready to train.", given.config)


def _compare(given: Arguments) -> None:
    """put runs side by side, with what differs in their settings"""
    object_detection.compare(*given.runs)

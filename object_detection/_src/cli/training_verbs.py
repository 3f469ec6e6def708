"""The subcommands that prepare data and train: `train`, `prepare`, `check` and `compare`."""

import logging

import object_detection
from object_detection._src.api.training.options import FitOptions, check_options
from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import picked
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.base.wording import shell_argument
from object_detection._src.cli.verb_parsers import (
    Arguments,
    Verbs,
    add_options,
    add_verb,
)
from object_detection._src.data.sources.description import of_paths
from object_detection._src.recipes.options import Preparation

logger = logging.getLogger(__name__)

_OVERRIDE_HELP = "pipeline config text, in protobuf text format, that overrides the config's fields"
_LABELLED_DATA_ENDINGS = ".yaml", ".yml", ".json", ".xml", ".csv", ".zip"
_DATA_HELP = (
    "a folder or zip file of labelled images, a data.yaml, or an annotation file. You may give "
    "several data sets, and each may be labelled for different classes"
)


def add_training_verbs(verbs: Verbs) -> None:
    """Adds the `train`, `prepare`, `check` and `compare` subcommands, with their flags."""
    add = add_verb(verbs, _train)
    add(
        "data",
        metavar="DATA",
        nargs="+",
        help=f"{_DATA_HELP}. DATA may also be one pipeline config",
    )
    add(
        "--model_dir",
        required=True,
        metavar="DIR",
        help="the run folder, for checkpoints, metrics and the report. An existing run is resumed",
    )
    add_options(add, FitOptions)

    add = add_verb(verbs, _prepare)
    add("data", metavar="DATA", nargs="+", help=_DATA_HELP)
    add("--out", required=True, metavar="DIR", help="the output folder")
    add("--overwrite", action="store_true", help="replace existing files in --out")
    add_options(add, Preparation)

    add = add_verb(verbs, _check)
    add("config", metavar="CONFIG", help="a pipeline config file")
    add("--config_override", metavar="TEXT", help=_OVERRIDE_HELP)

    add = add_verb(verbs, _compare)
    add("runs", metavar="RUN", nargs="+", help="a run folder")


def _train(given: Arguments) -> None:
    """train a detector on a folder of labelled images"""
    from object_detection._src.engine.options import TimeBudget

    options = picked(FitOptions, vars(given))
    check_options(options)
    time_budget = TimeBudget.of(options.get("time_budget"))  # It includes TensorFlow's start.
    start_tensorflow()
    from object_detection._src.api.training.runs import prepare_and_train

    folder = given.model_dir
    prepare_and_train(of_paths(given.data), folder, options, time_budget)
    report = RunFolder(folder).report
    if files.exists(report):
        logger.info(
            "Done. The report is %s. To predict, run: object-detection predict %s IMAGE --out DIR",
            report,
            shell_argument(folder),
        )


def _prepare(given: Arguments) -> None:
    """convert labelled images to TFRecords, a label map and a pipeline config"""
    from object_detection._src.api.training.preparation import prepare

    options = picked(Preparation, vars(given))
    pipeline = prepare(of_paths(given.data), given.out, options, overwrite=given.overwrite)
    logger.info(
        "Wrote %s. You can edit this config, and pass it to `object-detection train` or "
        "model_main.",
        pipeline.path,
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

"""The entry point of the `object-detection` command, which dispatches to its subcommands.

TensorFlow is slow to load, so modules that need it are imported only after argument parsing.
"""

import argparse
import logging
from collections.abc import Sequence

import object_detection
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.convert_verb import add_convert_verb
from object_detection._src.cli.inspect_verb import add_inspect_verb
from object_detection._src.cli.model_verbs import add_model_verbs
from object_detection._src.cli.process import run_command
from object_detection._src.cli.training_verbs import add_training_verbs
from object_detection._src.cli.verb_parsers import Arguments, add_verb
from object_detection._src.config.text_file import read_text
from object_detection._src.zoo.catalogue import catalogue
from object_detection._src.zoo.configs import config_path

logger = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    """Runs the subcommand that `argv` names, and returns the exit status."""
    arguments = build_parser().parse_args(argv)
    return run_command(lambda: arguments.run(arguments))


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        "object-detection",
        description=(
            "Train, evaluate, run and export object detection models. For a verb's options, run "
            "`object-detection VERB --help`. For the TensorFlow Object Detection API's training "
            "script, run `python -m object_detection.model_main --help`."
        ),
    )
    parser.add_argument("--version", action="version", version=object_detection.__version__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    add = add_verb(verbs, _demo)
    add(
        "--model_dir",
        default="runs/demo",
        metavar="DIR",
        help="the run folder (default: %(default)s)",
    )
    add(
        "--overwrite",
        action="store_true",
        help="delete the run in --model_dir, and start a new run",
    )
    add_inspect_verb(verbs)
    add_training_verbs(verbs)
    add_model_verbs(verbs)
    add_convert_verb(verbs)
    add = add_verb(verbs, _package)
    add("--out", default="dist", metavar="DIR", help="the output folder (default: %(default)s)")
    add("--overwrite", action="store_true", help="replace an existing file with the tarball's name")
    add = add_verb(verbs, _models)
    add(
        "name",
        metavar="NAME",
        nargs="?",
        help="print this model's pipeline config, instead of the list",
    )
    return parser


def _demo(given: Arguments) -> None:
    """train a small detector on generated images, without any download"""
    start_tensorflow()
    from object_detection._src.cli.demo import run_demo

    run_demo(given.model_dir, overwrite=given.overwrite)


def _package(given: Arguments) -> None:
    """write this package as a source tarball, for a cloud training job"""
    from object_detection._src.cli.tarball import write_tarball

    logger.info("Wrote %s", write_tarball(given.out, overwrite=given.overwrite))


def _models(given: Arguments) -> None:
    """list the available models and pretrained weights, or print a model's config"""
    if given.name is not None:
        print(read_text(config_path(given.name), "pipeline config"), end="")
        return
    print(catalogue())

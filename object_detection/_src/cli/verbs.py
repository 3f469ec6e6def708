"""`object-detection VERB`. What needs TensorFlow is imported once the arguments are sound."""

import argparse
import logging
from collections.abc import Sequence

import object_detection
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.model_verbs import add_model_verbs
from object_detection._src.cli.process import run_command
from object_detection._src.cli.training_verbs import add_training_verbs
from object_detection._src.cli.verb_parsers import Arguments, add_verb
from object_detection._src.config.catalogue import catalogue
from object_detection._src.config.text_file import read_text
from object_detection._src.config.zoo import config_path

logger = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "object-detection",
        description="To train from a config, run: python -m object_detection.model_main --help",
    )
    parser.add_argument("--version", action="version", version=object_detection.__version__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")
    add_verb(verbs, _demo)("--model_dir", default="runs/demo", help="default: %(default)s")
    add_training_verbs(verbs)
    add_model_verbs(verbs)
    add_verb(verbs, _package)("--out", default="dist", metavar="DIR", help="default: %(default)s")
    add_verb(verbs, _models)("name", metavar="NAME", nargs="?", help="print this model's config")

    arguments = parser.parse_args(argv)
    return run_command(lambda: arguments.run(arguments))


def _demo(given: Arguments) -> None:
    """train a small detector on generated pictures, offline"""
    start_tensorflow()
    from object_detection._src.cli.demo import run_demo

    run_demo(given.model_dir)


def _package(given: Arguments) -> None:
    """write this package as one tarball, for a cloud job"""
    from object_detection._src.cli.tarball import write_tarball

    logger.info("Wrote %s", write_tarball(given.out))


def _models(given: Arguments) -> None:
    """list the presets and pretrained weights, or print a config"""
    if given.name is not None:
        print(read_text(config_path(given.name), "pipeline config"), end="")
        return
    print(catalogue())

"""`object-detection VERB`."""

import argparse
import logging
from collections.abc import Sequence

import object_detection
from object_detection.cli.process import run_command, start_tensorflow
from object_detection.config.pipeline import read_pipeline
from object_detection.config.text_file import read_text
from object_detection.config.zoo import ZOO
from object_detection.core.errors import UserError, did_you_mean
from object_detection.core.findings import Findings

logger = logging.getLogger(__name__)


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "object-detection",
        description="To train from a config, run: python -m object_detection.model_main --help",
    )
    parser.add_argument("--version", action="version", version=object_detection.__version__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    demo = verbs.add_parser("demo", help="train a small detector on generated pictures, offline")
    demo.add_argument("--model_dir", default="runs/demo", help="default: %(default)s")
    demo.set_defaults(run=_demo)

    check = verbs.add_parser("check", help="make the checks that come before training, alone")
    check.add_argument("config", metavar="CONFIG", help="a pipeline config")
    check.add_argument(
        "--config_override", metavar="TEXT", help="config text to lay over the file's"
    )
    check.set_defaults(run=_check)

    models = verbs.add_parser("models", help="list the pretrained weights, or print a config")
    models.add_argument("name", metavar="NAME", nargs="?", help="print this model's config")
    models.set_defaults(run=_models)

    arguments = parser.parse_args(argv)
    return run_command(lambda: arguments.run(arguments))


def _demo(arguments: argparse.Namespace) -> None:
    start_tensorflow()
    from object_detection.cli.demo import run_demo

    run_demo(arguments.model_dir)


def _models(arguments: argparse.Namespace) -> None:
    if arguments.name is None:
        print("Any of these can be a fine_tune_checkpoint. Add a name to print its config.")
        print("\n".join(f"  {name}" for name in ZOO))
        print("For a ResNet, so can timm's ImageNet weights, such as hf://timm/resnet50.a1_in1k")
    elif arguments.name in ZOO:
        print(read_text(ZOO[arguments.name].config_path, "pipeline config"), end="")
    else:
        raise UserError(f"{arguments.name!r} is not known.{did_you_mean(arguments.name, ZOO)}")


def _check(arguments: argparse.Namespace) -> None:
    findings = Findings()
    pipeline = read_pipeline(arguments.config, findings, arguments.config_override)
    start_tensorflow()
    from object_detection.preflight.checks import check
    from object_detection.preflight.job import Job

    check(Job(pipeline), findings)
    logger.info("%s is ready to train.", arguments.config)

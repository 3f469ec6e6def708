"""`object-detection VERB`. What needs TensorFlow is imported once the arguments are sound."""

import argparse
import logging
from collections.abc import Callable, Sequence
from dataclasses import fields
from typing import TYPE_CHECKING

import object_detection
from object_detection._src.base import files
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.process import run_command
from object_detection._src.config.catalogue import catalogue
from object_detection._src.config.model_block import TASKS
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.config.text_file import read_text
from object_detection._src.config.zoo import PRESETS, config_path, takes_words
from object_detection._src.datasets.label_writers import WRITERS
from object_detection._src.export.formats import FORMATS, QUANTIZATIONS
from object_detection._src.export.opening import needs_tensorflow

if TYPE_CHECKING:
    from object_detection._src.api.preparation import Preparation

logger = logging.getLogger(__name__)

Arguments = argparse.Namespace
_MODEL = "a run folder, a checkpoint's prefix, an unpacked download, an export, or see `models`"
_CLASSES = "what owlvit-base is to find, such as raccoon,bin"
_OVERRIDE = "config text to lay over the file's"
_TILE = "go by overlapping tiles of this many pixels, or 0 for none; default: as it was trained"
_SWITCHES = {
    "horizontal_flip": "mirror training images at random",
    "vertical_flip": "turn them upside down",
    "rotation": "turn them by a quarter",
    "color": "vary their brightness, contrast and saturation",
    "mosaic": "put four together into one",
}


class _DefaultScore(float):
    """Tells `--min_score`'s default from the same number when it is typed."""


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser(
        "object-detection",
        description="To train from a config, run: python -m object_detection.model_main --help",
    )
    parser.add_argument("--version", action="version", version=object_detection.__version__)
    verbs = parser.add_subparsers(required=True, metavar="VERB")

    def verb(run: Callable[[Arguments], None]) -> Callable[..., object]:
        own = verbs.add_parser(run.__name__.lstrip("_"), help=run.__doc__, description=run.__doc__)
        own.set_defaults(run=run)
        return own.add_argument

    verb(_demo)("--model_dir", default="runs/demo", help="default: %(default)s")

    add = verb(_train)
    _add_data(add)
    add("--model_dir", required=True, metavar="DIR", help="a run that is there is resumed")
    add("--time_budget", metavar="TIME", help="fit the run to a time, such as 90s, 10m or 2h")
    add("--epochs", type=int, metavar="N", help="or to a number of passes over the images")
    add("--num_steps", "--num_train_steps", type=int, metavar="N", help="or to a number of steps")
    add("--image_size", metavar="SIZE", help="the model's input, such as 320 or 640x480")
    add("--batch_size", type=int, metavar="N", help="the learning rate follows it, unless given")
    add("--learning_rate", type=float, metavar="RATE", help="the schedule's peak")
    for name, effect in _SWITCHES.items():
        add(f"--{name}", action="store_const", const=True, help=f"{effect}; --no_{name} for none")
        add(f"--no_{name}", action="store_const", const=False, dest=name, help=argparse.SUPPRESS)
    add("--config_override", metavar="TEXT", help=_OVERRIDE)
    add("--seed", type=int, metavar="N", help="fixes the first weights, the order and augmentation")
    add("--eval_every_n", type=int, metavar="N", help="steps between evaluations")
    add("--early_stopping_patience", type=int, metavar="N", help="evaluations without improvement")
    add("--profile", action="store_true", help="write a TensorFlow trace of a few steps")

    add = verb(_prepare)
    _add_data(add)
    add("--out", required=True, metavar="DIR")

    add = verb(_check)
    add("config", metavar="CONFIG", help="a pipeline config")
    add("--config_override", metavar="TEXT", help=_OVERRIDE)

    add = verb(_predict)
    add("model", metavar="MODEL", help=_MODEL)
    add("inputs", metavar="INPUT", nargs="+", help="an image, a video or a folder")
    add("--out", required=True, metavar="DIR")
    default = "a number, or best; default: %(default)s, and for --labels one that suits the model"
    add("--min_score", type=_score, default=_DefaultScore(0.3), help=default)
    add("--tile", type=int, metavar="SIZE", help=_TILE)
    add("--classes", metavar="NAMES", help=f"{_CLASSES}; or which of another model's to keep")
    add("--labels", choices=tuple(WRITERS), help="write a data set in place of drawings")

    add = verb(_evaluate)
    add("model", metavar="MODEL", help=_MODEL)
    add("--data", help="records or annotations, instead of the config's")
    add("--classes", metavar="NAMES", help=f"{_CLASSES}; default: the data's")
    add("--eval_split", metavar="NAME", help="default: the validation split, else test, else all")
    add("--tile", type=int, metavar="SIZE", help=_TILE)
    add("--out", metavar="DIR", help="write report.html and metrics.json there")

    verb(_compare)("runs", metavar="RUN", nargs="+", help="a run folder")

    add = verb(_export)
    add("model", metavar="MODEL", help=_MODEL.replace(" an export,", ""))
    add("--format", required=True, choices=tuple(FORMATS))
    add("--out", required=True, metavar="PATH")
    add("--quantize", choices=QUANTIZATIONS, help="for tflite")
    add("--data", help="records or images to calibrate 8 bits on, instead of the training ones")
    add("--no_nms", action="store_true", help="for a runtime without non-maximum suppression")
    add("--classes", metavar="NAMES", help=_CLASSES)

    verb(_package)("--out", default="dist", metavar="DIR", help="default: %(default)s")
    verb(_models)("name", metavar="NAME", nargs="?", help="print this model's config")

    arguments = parser.parse_args(argv)
    return run_command(lambda: arguments.run(arguments))


def _add_data(add: Callable[..., object]) -> None:
    add(
        "data",
        metavar="DATA",
        help="a folder of labelled images, a zip file of one, a data.yaml or one annotation file",
    )
    add("--model", metavar="PRESET", help=f"auto, {', '.join(PRESETS)}, or see `models`")
    add("--weights", help="an earlier run, a fine_tune_checkpoint, or none")
    add("--task", choices=TASKS, help="what a preset learns; default: boxes")
    add(
        "--tile", type=int, metavar="SIZE", help="for small objects: train on tiles of these pixels"
    )
    add("--train_split", metavar="NAME", help="default: train")
    add("--eval_split", metavar="NAME", help="default: the validation split, else the test split")


def _score(text: str) -> float | str:
    try:
        return text if text == "best" else float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor best") from None


def _preparation(given: Arguments) -> "Preparation":
    from object_detection._src.api.preparation import Preparation

    return Preparation(**{field.name: getattr(given, field.name) for field in fields(Preparation)})


def _start_runtime_of(model: str) -> None:
    """`load` would import TensorFlow too, but not as quickly and quietly as a command may."""
    if needs_tensorflow(model):
        start_tensorflow()


def _demo(given: Arguments) -> None:
    """train a small detector on generated pictures, offline"""
    start_tensorflow()
    from object_detection._src.cli.demo import run_demo

    run_demo(given.model_dir)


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
    settings = PlainSettings(**{x.name: getattr(given, x.name) for x in fields(PlainSettings)})
    start_tensorflow()
    from object_detection._src.api.training import Request, prepare_and_train

    request = Request(
        preparation=_preparation(given),
        settings=settings,
        override=given.config_override,
        epochs=given.epochs,
        num_steps=given.num_steps,
        seed=given.seed,
    )
    prepare_and_train(given.data, folder := given.model_dir, request, options)
    if files.exists(report := RunFolder(folder).report):
        logger.info(
            "Done. Open %s, or run: object-detection predict %s IMAGE --out DIR", report, folder
        )


def _prepare(given: Arguments) -> None:
    """turn annotations into records, a label map and a config that fits them"""
    from object_detection._src.api.preparation import prepare

    path = prepare(given.data, given.out, _preparation(given))
    logger.info("Wrote %s. Edit it if you like, and give it to model_main or to `train`.", path)


def _check(given: Arguments) -> None:
    """make the checks that come before training, alone"""
    findings = Findings()
    pipeline = read_pipeline(given.config, findings, given.config_override)
    start_tensorflow()
    from object_detection._src.config.job import Job
    from object_detection._src.engine.assembly import assemble

    assemble(Job(pipeline), findings)
    logger.info("%s is ready to train.", given.config)


def _predict(given: Arguments) -> None:
    """draw a model's detections, and write them as COCO results"""
    _start_runtime_of(given.model)
    from object_detection._src.cli.labelling import label
    from object_detection._src.cli.predict import predict

    model, inputs, out = given.model, given.inputs, given.out
    options = {"classes": given.classes, "tile": given.tile}
    if given.labels:
        min_score = None if isinstance(given.min_score, _DefaultScore) else given.min_score
        label(model, inputs, out, given.labels, min_score=min_score, **options)
    else:
        predict(model, inputs, out, min_score=given.min_score, **options)


def _evaluate(given: Arguments) -> None:
    """give the metrics of a checkpoint or an export"""
    _start_runtime_of(given.model)
    from object_detection._src.datasets.dataset import read_data

    classes = given.classes
    if classes is None and given.data and takes_words(given.model):
        classes = list(read_data(given.data, Findings(), for_training=False).names.values())
    detector = object_detection.load(given.model, classes=classes, tile=given.tile)
    detector.evaluate(given.data, eval_split=given.eval_split, out=given.out)


def _compare(given: Arguments) -> None:
    """put runs side by side, with what differs in their settings"""
    object_detection.compare(*given.runs)


def _export(given: Arguments) -> None:
    """write a deployable model, and compare it with the checkpoint"""
    _start_runtime_of(given.model)
    detector = object_detection.load(given.model, classes=given.classes)
    detector.export(given.format, given.out, given.quantize, given.data, nms=not given.no_nms)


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

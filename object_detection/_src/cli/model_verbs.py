"""The verbs that use a trained model: `predict`, `evaluate` and `export`."""

import argparse
import dataclasses

import object_detection
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import start_tensorflow
from object_detection._src.cli.verb_parsers import (
    Arguments,
    Verbs,
    add_reading_options,
    add_verb,
    reading_options,
)
from object_detection._src.config.zoo import takes_words
from object_detection._src.datasets.label_writers import WRITERS
from object_detection._src.export.formats import FORMATS, QUANTIZATIONS
from object_detection._src.export.opening import needs_tensorflow

_MODEL = "a run folder, a checkpoint's prefix, an unpacked download, an export, or see `models`"
_CLASSES = "what owlvit-base is to find, such as raccoon,bin"
_TILE = "go by overlapping tiles of this many pixels, or 0 for none; default: as it was trained"
_EVAL_SPLIT = (
    "default: the validation split, else test, else every image that the model was not trained on; "
    "train or all scores the training images too"
)
_OVERWRITE = "replace any file that is in the way, but never an input"


def add_model_verbs(verbs: Verbs) -> None:
    add = add_verb(verbs, _predict)
    add("model", metavar="MODEL", help=_MODEL)
    add("inputs", metavar="INPUT", nargs="+", help="an image, a video or a folder")
    add("--out", required=True, metavar="DIR")
    add("--min_score", type=_score, help="a number, or best; default: the model's own")
    add("--tile", type=int, metavar="SIZE", help=_TILE)
    add("--classes", metavar="NAMES", help=f"{_CLASSES}; or which of another model's to keep")
    add("--labels", choices=tuple(WRITERS), help="write a data set in place of drawings")
    add("--overwrite", action="store_true", help=_OVERWRITE)

    add = add_verb(verbs, _evaluate)
    add("model", metavar="MODEL", help=_MODEL)
    add("--data", help="labelled images, records or a run folder; an export needs this")
    add("--classes", metavar="NAMES", help=f"{_CLASSES}; default: the data's")
    add("--eval_split", metavar="NAME", help=_EVAL_SPLIT)
    add("--tile", type=int, metavar="SIZE", help=_TILE)
    add("--out", metavar="DIR", help="write report.html and metrics.json there")
    add("--overwrite", action="store_true", help=_OVERWRITE)
    add_reading_options(add)

    add = add_verb(verbs, _export)
    add("model", metavar="MODEL", help=_MODEL.replace(" an export,", ""))
    add("--format", required=True, choices=tuple(FORMATS))
    add("--out", required=True, metavar="PATH")
    add("--quantize", choices=QUANTIZATIONS, help="for tflite")
    add("--data", help="records or images to calibrate 8 bits on, instead of the training ones")
    add("--no_nms", action="store_true", help="for a runtime without non-maximum suppression")
    add("--classes", metavar="NAMES", help=_CLASSES)
    add("--overwrite", action="store_true", help=_OVERWRITE)


def _score(text: str) -> float | str:
    """Parses `--min_score`: a number, or the word "best"."""
    if text == "best":
        return text
    try:
        return float(text)
    except ValueError:
        raise argparse.ArgumentTypeError(f"{text!r} is neither a number nor best") from None


def _start_runtime_of(model: str) -> None:
    """Starts TensorFlow if the model needs it.

    `load` would import TensorFlow too, but a command owns its process, and so can use start-up
    settings that are faster and quieter.
    """
    if needs_tensorflow(model):
        start_tensorflow()


def _predict(given: Arguments) -> None:
    """draw a model's detections, and write them as COCO results"""
    _start_runtime_of(given.model)
    from object_detection._src.cli.labelling import label
    from object_detection._src.cli.predict import predict

    options = {name: getattr(given, name) for name in ("min_score", "classes", "tile", "overwrite")}
    if given.labels:
        label(given.model, given.inputs, given.out, given.labels, **options)
    else:
        predict(given.model, given.inputs, given.out, **options)


def _evaluate(given: Arguments) -> None:
    """give the metrics of a checkpoint or an export"""
    _start_runtime_of(given.model)
    from object_detection._src.datasets.dataset import read_data

    reading = reading_options(given)
    classes = given.classes
    if classes is None and given.data and takes_words(given.model):
        data = read_data(given.data, Findings(), for_training=False, reading=reading)
        classes = list(data.names.values())
    detector = object_detection.load(given.model, classes=classes, tile=given.tile)
    detector.evaluate(
        given.data,
        eval_split=given.eval_split,
        out=given.out,
        overwrite=given.overwrite,
        **dataclasses.asdict(reading),
    )


def _export(given: Arguments) -> None:
    """write a deployable model, and compare it with the checkpoint"""
    _start_runtime_of(given.model)
    detector = object_detection.load(given.model, classes=given.classes)
    detector.export(
        given.format,
        given.out,
        given.quantize,
        given.data,
        nms=not given.no_nms,
        overwrite=given.overwrite,
    )

"""The subcommands that use a trained model: `predict`, `evaluate` and `export`."""

import argparse
import contextlib

import object_detection
from object_detection._src.api.predicting.file_options import FileOptions
from object_detection._src.api.predicting.predictor import PredictOptions
from object_detection._src.base import paths
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import picked
from object_detection._src.base.wording import flag
from object_detection._src.cli.model_runtime import start_runtime_of
from object_detection._src.cli.verb_parsers import (
    Arguments,
    Verbs,
    add_options,
    add_verb,
)
from object_detection._src.data.formats.choices import WRITABLE
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.sources.description import of_paths
from object_detection._src.export.formats import FORMATS, QUANTIZATIONS, FormatOptions
from object_detection._src.inference.execution import ExecutionOptions
from object_detection._src.zoo.configs import takes_words

_MODEL = (
    "a run folder, a checkpoint prefix, an unpacked model zoo download, an exported model, or a "
    "name that `object-detection models` lists"
)
_CLASSES = (
    "comma-separated names of the objects that owlvit-base should detect, such as raccoon,bin"
)
_TILE = (
    "cut each image into overlapping tiles of SIZE x SIZE pixels, or 0 for whole images (default: "
    "as the model was trained)"
)
_EVAL_SPLIT = (
    "the split to evaluate on (default: the validation split, else the test split, else all "
    "images). Images that the model was trained on are left out, unless NAME is train or all"
)
_OVERWRITE = "replace existing files at --out, except for input files"


def add_model_verbs(verbs: Verbs) -> None:
    add = add_verb(verbs, _predict)
    add("model", metavar="MODEL", help=_MODEL)
    add("inputs", metavar="INPUT", nargs="+", help="an image, a video, a folder or a glob pattern")
    add("--out", required=True, metavar="DIR", help="the output folder")
    add(
        "--min_score",
        type=_min_score,
        metavar="SCORE",
        help=(
            "the score threshold, from 0 to 1, or thresholds by class such as 0.4,cat=0.6, or "
            "`best` for those with the highest F1 (default: depends on the model)"
        ),
    )
    add("--tile", type=int, metavar="SIZE", help=_TILE)
    add(
        "--classes",
        metavar="NAMES",
        help=f"{_CLASSES}. For other models, the classes to keep (default: all)",
    )
    add(
        "--labels",
        choices=WRITABLE,
        help="write a labelled data set in this format, instead of drawing the detections",
    )
    add("--overwrite", action="store_true", help=_OVERWRITE)
    add_options(add, FileOptions)
    add_options(add, ExecutionOptions)

    add = add_verb(verbs, _evaluate)
    add("model", metavar="MODEL", nargs="?", help=_MODEL)  # It may be the last value of --data.
    add(
        "--data",
        nargs="+",
        action="extend",
        help=(
            "one or more sets of labelled images, or else TFRecords, a pipeline config or a run "
            "folder (default: the model's own evaluation records; required for an exported model)"
        ),
    )
    add(
        "--classes",
        action="append",
        metavar="NAMES",
        help=(
            "the classes to score, such as cat,dog. Use the names that --rename_classes gives "
            "them. For owlvit-base, these names are also the text prompts (default: the classes "
            "of --data)"
        ),
    )
    add("--eval_split", metavar="NAME", help=_EVAL_SPLIT)
    add("--tile", type=int, metavar="SIZE", help=_TILE)
    add("--out", metavar="DIR", help="the folder to write report.html and metrics.json to")
    add("--overwrite", action="store_true", help=_OVERWRITE)
    add_options(add, ReadingOptions, without=["classes"])
    add_options(add, ExecutionOptions)

    add = add_verb(verbs, _export)
    add("model", metavar="MODEL", help=_MODEL.replace(" an exported model,", ""))
    add("--format", required=True, choices=tuple(FORMATS), help="the format to export to")
    add("--out", required=True, metavar="PATH", help="the output folder or file")
    add("--quantize", choices=QUANTIZATIONS, help="quantize an ONNX or TFLite file")
    add(
        "--data",
        help=(
            "TFRecords or a folder of images for calibrating int8 or uint8 quantization (default: "
            "the training records)"
        ),
    )
    add(
        "--no_nms",
        action="store_true",
        help="leave out non-maximum suppression, for a runtime that does not support it",
    )
    add("--classes", metavar="NAMES", help=_CLASSES)
    add("--overwrite", action="store_true", help=_OVERWRITE)
    add_options(add, FormatOptions)


def _min_score(text: str) -> float | str | dict[str | None, float]:
    """Parses the value of `--min_score`: a number, "best", or a list of per-class thresholds.

    A list such as "0.4,cat=0.6" gives {None: 0.4, "cat": 0.6}. The key None holds the threshold for
    all classes that the list does not name.
    """
    if text == "best":
        return text
    if "=" not in text:
        return _score(text)
    by_class: dict[str | None, float] = {}
    for entry in text.split(","):
        name, _, score = entry.rpartition("=")
        key = name.strip() or None
        if key in by_class:
            raise argparse.ArgumentTypeError(
                f"{text!r} has two thresholds for {key or 'the other classes'}. Give one."
            )
        by_class[key] = _score(score)
    return by_class


def _score(text: str) -> float:
    with contextlib.suppress(ValueError):
        if 0 <= float(text) <= 1:
            return float(text)
    raise argparse.ArgumentTypeError(
        f"{text!r} is not a score. Give a number from 0 to 1, or best."
    )


def _predict(given: Arguments) -> None:
    """detect objects in images or videos, and save annotated copies and COCO results"""
    for path in given.inputs:  # A mistyped path then fails before a model is downloaded or loaded.
        paths.expand(path)
    flags = vars(given) | {"classes": None, "tile": None}  # `load` takes those two.
    file_options = picked(FileOptions, flags)
    label_options = picked(PredictOptions, flags)
    not_for_labels = [name for name in file_options if name not in label_options]
    if given.labels and not_for_labels:
        raise UserError(
            f"{flag(not_for_labels[0])} cannot be used with --labels. Leave one of the two out."
        )
    start_runtime_of(given.model)
    detector = object_detection.load(
        given.model, classes=given.classes, tile=given.tile, **picked(ExecutionOptions, flags)
    )
    if given.labels:
        detector.label(
            given.inputs,
            given.out,
            given.min_score,
            format=given.labels,
            overwrite=given.overwrite,
            **label_options,
        )
    else:
        detector.predict_files(
            given.inputs, given.out, given.min_score, overwrite=given.overwrite, **file_options
        )


def _evaluate(given: Arguments) -> None:
    """compute the mAP and other metrics of a trained or exported model"""
    if given.model is None:
        if len(given.data or ()) < 2:
            raise UserError("Give the MODEL to evaluate, such as a run folder.")
        given.model = given.data.pop()
    start_runtime_of(given.model)
    reading = picked(ReadingOptions, vars(given))
    words = None
    if takes_words(given.model):
        words = _words_to_seek(given, reading)
    detector = object_detection.load(
        given.model, classes=words, tile=given.tile, **picked(ExecutionOptions, vars(given))
    )
    detector.evaluate(
        given.data,
        eval_split=given.eval_split,
        out=given.out,
        overwrite=given.overwrite,
        **reading,
    )


def _words_to_seek(given: Arguments, reading: ReadingOptions) -> str | list[str] | None:
    """Returns an open-vocabulary model's text prompts: --classes, or else the data's classes."""
    if given.classes:
        return ",".join(given.classes)
    if not given.data:
        return None
    from object_detection._src.data.ingest.labelled_data import read_labelled_data

    data = read_labelled_data(
        of_paths(given.data), Findings(), reading, with_keypoints=False, earlier_classes=None
    )
    return list(data.names.values())


def _export(given: Arguments) -> None:
    """export a model for deployment, and verify the export against the checkpoint"""
    start_runtime_of(given.model)
    detector = object_detection.load(given.model, classes=given.classes)
    detector.export(
        given.format,
        given.out,
        given.quantize,
        given.data,
        nms=not given.no_nms,
        overwrite=given.overwrite,
        **picked(FormatOptions, vars(given)),
    )

"""The `convert` subcommand."""

import object_detection
from object_detection._src.base.options import picked
from object_detection._src.cli.verb_parsers import Arguments, Verbs, add_options, add_verb
from object_detection._src.config.model_block import TASKS
from object_detection._src.data.formats.choices import READABLE, WRITABLE
from object_detection._src.data.ingest.reading_options import LabelOptions


def add_convert_verb(verbs: Verbs) -> None:
    """Adds the `convert` subcommand, with its flags."""
    add = add_verb(verbs, _convert)
    add(
        "data",
        metavar="DATA",
        nargs="+",
        help="a folder or zip file of labelled images, a data.yaml, or an annotation file",
    )
    add("--format", required=True, choices=WRITABLE, help="the format to write")
    add("--out", required=True, metavar="DIR", help="the output folder, new or empty")
    add(
        "--task",
        choices=TASKS,
        help="the labels to write: boxes only, or also masks or keypoints (default: all labels "
        "that the output format supports)",
    )
    add("--overwrite", action="store_true", help="replace existing files in --out")
    add(
        "--input_format",
        choices=READABLE,
        help="the annotation format to read (default: detected from the files)",
    )
    add_options(add, LabelOptions)


def _convert(given: Arguments) -> None:
    """copy labelled images to a new data set in COCO, YOLO or PASCAL VOC format"""
    object_detection.convert(
        given.data,
        given.format,
        given.out,
        task=given.task,
        input_format=given.input_format,
        overwrite=given.overwrite,
        **picked(LabelOptions, vars(given)),
    )

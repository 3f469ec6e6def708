"""The `inspect` subcommand."""

import object_detection
from object_detection._src.base.options import picked
from object_detection._src.cli.model_runtime import start_runtime_of
from object_detection._src.cli.verb_parsers import Arguments, Verbs, add_options, add_verb
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.inference.execution import ExecutionOptions


def add_inspect_verb(verbs: Verbs) -> None:
    add = add_verb(verbs, _inspect)
    add(
        "data",
        metavar="DATA",
        nargs="+",
        help="labelled or unlabelled images, in any form that train takes",
    )
    add("--out", required=True, metavar="DIR", help="the folder to write the page, index.html, to")
    add(
        "--model",
        metavar="MODEL",
        help=(
            "a run folder, an exported model, or a name that `object-detection models` lists. The "
            "model is used to rank likely label errors, and to choose which unlabelled images to "
            "label next"
        ),
    )
    add(
        "--train_split",
        metavar="NAME",
        help="the split to treat as the training set, as in `train`",
    )
    add(
        "--eval_split",
        metavar="NAME",
        help="the split to treat as the evaluation set, as in `train`",
    )
    add(
        "--overwrite",
        action="store_true",
        help="replace existing files at --out, except for input files",
    )
    add_options(add, ReadingOptions)
    add_options(add, ExecutionOptions)


def _inspect(given: Arguments) -> None:
    """write an HTML report that shows the images, their labels and any problems in the data"""
    if given.model is not None:
        start_runtime_of(given.model)
    object_detection.inspect(
        given.data,
        given.out,
        model=given.model,
        train_split=given.train_split,
        eval_split=given.eval_split,
        overwrite=given.overwrite,
        **picked(ReadingOptions, vars(given)),
        **picked(ExecutionOptions, vars(given)),
    )

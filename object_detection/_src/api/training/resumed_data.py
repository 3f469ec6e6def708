"""Checks that a resumed run is given the same data and options that it began with."""

import dataclasses
import logging

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.prepared import CONFIG, Manifest
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.options import picked
from object_detection._src.base.wording import flag
from object_detection._src.config.model_block import block_of
from object_detection._src.data.ingest.reading_options import ReadingOptions
from object_detection._src.data.ingest.split_data import SplitData
from object_detection._src.data.records import freshness
from object_detection._src.data.sources import class_options
from object_detection._src.data.sources.description import DataSource
from object_detection._src.recipes.choosing import CHOICES
from object_detection._src.recipes.fitting import load_preset
from object_detection._src.recipes.options import Preparation, weights_of

logger = logging.getLogger(__name__)


def check_resumed_data(data: DataSource, out: str, options: Preparation, began: Manifest) -> None:
    """Raises `UserError` if the data or options differ from those that a run was prepared with.

    Options that the user leaves out keep the run's values. Options that cannot affect a resumed run
    only cause a warning.

    Args:
        data: The labelled images that the user gave this time.
        out: The folder that holds the run's generated TFRecords.
        options: The options that the user gave this time.
        began: The data and options that the run began with, from `prepared.json` in `out`.
    """
    model = options.get("model")
    if model and _is_model_of(out, model):
        began = dataclasses.replace(began, model=model)  # The name that "auto" had chosen.
    new_run_advice = (
        f"To start a new run, use a new {flag('model_dir')}, or add {flag('overwrite', True)}. A "
        f"run in a new folder can start from this run's weights, with {flag('weights')}."
    )
    for name in ("model", "task", "tile"):
        value = getattr(began, name)
        if options.get(name) not in (None, value):
            raise UserError(
                f"The run in {flag('model_dir')} was started with {flag(name, value)}. To resume "
                f"it, use the same value. {new_run_advice}"
            )
    backbone = options.get("backbone")
    if backbone and backbone != _extractor_in(out):
        raise UserError(
            f"The run in {flag('model_dir')} was started with the backbone {_extractor_in(out)}, "
            f"so it cannot resume with {flag('backbone', backbone)}. {new_run_advice}"
        )
    weights = weights_of(options)
    if weights not in (None, began.weights):
        logger.warning(
            "%s has no effect: the run resumes from its own checkpoint.", flag("weights", weights)
        )
    for name in ("labelled_classes", "drop_old_classes"):
        if options.get(name) and options.get(name) != getattr(began, name):
            logger.warning(
                "%s has no effect: a resumed run keeps its existing records.", flag(name)
            )

    now = dataclasses.replace(
        began,
        train_split=options.get("train_split") or began.train_split,
        eval_split=options.get("eval_split") or began.eval_split,
        reading={**began.reading, **class_options.as_stored(picked(ReadingOptions, options))},
    )
    if now == began and freshness.is_untouched(data, began):
        return
    own_records = (
        f"To resume with the run's own records, give {files.join(out, CONFIG)} as the data."
    )
    try:
        data_set = freshness.read_again(data, out, now)
    except UserError as error:
        if not began.has_comparable_fingerprint and isinstance(data, str) and files.exists(data):
            logger.warning("%s\nThe run resumes with its existing records.", error)
            return
        raise UserError(f"{error}\n{own_records}") from None
    has_same_splits = (now.train_split, now.eval_split) == (began.train_split, began.eval_split)
    if not has_same_splits:  # The given names may just spell out the default splits.
        as_begun = dataclasses.replace(
            now, train_split=began.train_split, eval_split=began.eval_split
        )
        original_data_set = freshness.read_again(data, out, as_begun)
        has_same_splits = _paths_by_split(data_set) == _paths_by_split(original_data_set)
    if not has_same_splits or freshness.has_changed(data_set, out, began):
        raise UserError(
            f"The run in {flag('model_dir')} was started with other images, labels or splits. To "
            f"resume it, give the same data and options. {own_records} {new_run_advice}"
        )


def _paths_by_split(data_set: SplitData) -> list[list[str]]:
    """Returns two lists: the paths of the training images, and of the evaluation images."""
    splits = (data_set.training, data_set.evaluation)
    return [[sample.path for sample in split] for split in splits]


def _is_model_of(out: str, model: str) -> bool:
    """Returns whether the config in the folder `out` has the same feature extractor as `model`.

    `model` is a value of `--model`. The result is False unless it names one of the presets that
    `--model auto` chooses from.
    """
    if model not in CHOICES:
        return False
    return _extractor_in(out) == block_of(load_preset(model)).feature_extractor.type


def _extractor_in(out: str) -> str:
    """Returns the `feature_extractor.type` of the config in the folder `out`."""
    config = read_pipeline(files.join(out, CONFIG), Findings()).config
    return str(block_of(config).feature_extractor.type)

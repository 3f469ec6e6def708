"""Checks that a run goes on with the data and the options that it began with."""

import dataclasses
import logging

from object_detection._src.api.preparation_options import Preparation
from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.config.prepared import CONFIG, Manifest
from object_detection._src.datasets import freshness
from object_detection._src.datasets.dataset import DataSet

logger = logging.getLogger(__name__)

_NEW_RUN = "use a new --model_dir, which --weights can start from this run, or --overwrite"


def check_resumed_data(data: str, out: str, options: Preparation, began: Manifest) -> None:
    """Refuses other data or options than those of the prepared folder `out`.

    A run remembers its options, so they may be left out.
    """
    for name in ("model", "task", "tile"):
        if getattr(options, name) not in (None, value := getattr(began, name)):
            raise UserError(
                f"The run in this folder began with {value} as its --{name}. Keep that to go on "
                f"with it, or {_NEW_RUN}."
            )
    if options.weights not in (None, began.weights):
        logger.warning("The weights %s have no effect: the run has its own.", options.weights)
    for name in ("labelled_classes", "drop_old_classes"):
        if getattr(options, name) and getattr(options, name) != getattr(began, name):
            logger.warning("--%s has no effect: the run keeps its records.", name)

    given_reading = {key: value for key, value in vars(options.reading).items() if value}
    now = dataclasses.replace(
        began,
        train_split=options.train_split or began.train_split,
        eval_split=options.eval_split or began.eval_split,
        reading=began.reading | given_reading,
    )
    if now == began and freshness.is_untouched(data, began):
        return
    own_records = f"To go on with the run's own records, give {files.join(out, CONFIG)} as DATA."
    try:
        data_set = freshness.read_again(data, out, now)
    except UserError as error:
        if not began.has_comparable_fingerprint and files.exists(data):
            logger.warning("%s\nThe run goes on with the records that it has.", error)
            return
        raise UserError(f"{error}\n{own_records}") from None
    has_same_splits = (now.train_split, now.eval_split) == (began.train_split, began.eval_split)
    if not has_same_splits:  # Naming the default splits changes nothing.
        as_begun = dataclasses.replace(
            now, train_split=began.train_split, eval_split=began.eval_split
        )
        has_same_splits = _sides(data_set) == _sides(freshness.read_again(data, out, as_begun))
    if not has_same_splits or freshness.has_changed(data_set, out, began):
        raise UserError(
            "The run in this folder began with other images, labels or splits. Give the same data "
            f"and options to go on with it. Or {_NEW_RUN}. {own_records}"
        )


def _sides(data_set: DataSet) -> list[list[str]]:
    return [[sample.path for sample in side] for side in (data_set.training, data_set.evaluation)]

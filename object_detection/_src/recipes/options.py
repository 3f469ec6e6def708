"""Declares the options from which `train`, `prepare` and `fit` make a run's TFRecords and config.

Each field of the classes here defines both a Python keyword argument and a command-line flag. The
field's docstring is the help text for both. See `base/options.py`.
"""

import os
from collections.abc import Sequence
from typing import Annotated

from typing_extensions import TypedDict

from object_detection._src.base.options import Flag
from object_detection._src.config.model_block import TASKS
from object_detection._src.data.ingest.reading_options import ReadingOptions


class Settings(TypedDict, total=False):
    """The options that set training hyperparameters, such as the number of epochs.

    They apply to any config: one that is generated from the data, one that the user wrote, or the
    config of a run that is resumed.
    """

    time_budget: Annotated[str | float | None, Flag("TIME")]
    """How long to train, such as "90s", "10m" or "2h". A plain number is in seconds."""

    epochs: Annotated[int | None, Flag("N", int)]
    """The number of epochs to train for."""

    num_steps: Annotated[int | None, Flag("N", int, aliases=("num_train_steps",))]
    """The number of steps to train for. Give at most one of `time_budget`, `epochs` and
    `num_steps`. If none is given, the config sets the length. Each is a total for the whole run,
    including training before a resume, so a larger value extends a finished run."""

    image_size: Annotated[int | str | None, Flag("SIZE")]
    """The model's input size in pixels: a square's side, such as 320, or a width and a height, such
    as "640x480"."""

    batch_size: Annotated[int | None, Flag("N", int)]
    """The number of images per step. The learning rate is scaled with it, unless `learning_rate` is
    given."""

    learning_rate: Annotated[float | None, Flag("RATE", float)]
    """The peak of the learning-rate schedule."""

    horizontal_flip: Annotated[bool | None, Flag()]
    """Randomly flip training images left to right. By default the config decides."""

    vertical_flip: Annotated[bool | None, Flag()]
    """Randomly flip training images upside down. By default the config decides."""

    rotation: Annotated[bool | None, Flag()]
    """Randomly rotate training images by 90 degrees. By default the config decides."""

    rotation_degrees: Annotated[float | None, Flag("ANGLE", float)]
    """Randomly rotate training images by up to this angle either way, from 0 (off) to 180."""

    shear_degrees: Annotated[float | None, Flag("ANGLE", float)]
    """Randomly shear training images by up to this angle either way, from 0 (off) to 45."""

    color: Annotated[bool | None, Flag()]
    """Randomly vary the brightness, contrast and saturation of training images. By default the
    config decides."""

    mosaic: Annotated[bool | None, Flag()]
    """Combine four training images into one. By default the config decides."""

    config_override: Annotated[str | None, Flag("TEXT")]
    """Pipeline config text, in protobuf text format, that overrides the config's fields. Options
    such as `batch_size` take precedence over it."""


class _ModelAndSplits(TypedDict, total=False):
    model: Annotated[str | None, Flag("NAME")]
    """The model to train: "auto", "nano", "small", "large", or another name that
    `object-detection models` lists. By default "auto", unless `weights` or another option implies a
    model."""

    backbone: Annotated[str | None, Flag("NAME")]
    """The name of your own backbone, which replaces the backbone of the model "nano", "small" (the
    default) or "large". Register it with `register_backbone` or a package's entry point."""

    weights: Annotated[str | os.PathLike[str] | None, Flag()]
    """The initial weights: an earlier run's folder, a checkpoint to fine-tune from, or "none" for
    random initialization. With an earlier run, its model, settings and classes are kept too. By
    default the model's pretrained weights are used."""

    task: Annotated[str | None, Flag(choices=TASKS)]
    """What the model learns to predict: "boxes" (the default), "masks" or "keypoints". Only the
    models "nano", "small" and "large" offer this choice."""

    tile: Annotated[int | None, Flag("SIZE", int)]
    """For small objects: the side, in pixels, of the tiles that images are cut into for training
    and prediction, or 0 for whole images. By default tiles are used if most objects would be too
    small to detect."""

    train_split: Annotated[str | None, Flag("NAME")]
    """The split to train on. By default "train"."""

    eval_split: Annotated[str | None, Flag("NAME")]
    """The split to evaluate on. By default the validation split, else the test split."""

    labelled_classes: Annotated[str | Sequence[str] | None, Flag("NAMES")]
    """The classes that `data` is labelled for, such as "cat,dog". In its images, any other class
    counts as neither object nor background. By default all classes, except the earlier run's
    classes that have no object in `data`."""

    drop_old_classes: Annotated[bool, Flag()]
    """When `weights` names an earlier run, drop that run's classes that are not in `data`, and do
    not train on that run's images."""


class Preparation(_ModelAndSplits, ReadingOptions):
    """The options for turning labelled images into TFRecords and a pipeline config.

    They do not apply if the user passes a pipeline config instead of labelled images.
    """


def weights_of(options: Preparation) -> str | None:
    """Returns the `weights` option as a str, or None if it is not set.

    The user may have given the option as a path object.
    """
    weights = options.get("weights")
    if weights is None:
        return None
    return os.fspath(weights)

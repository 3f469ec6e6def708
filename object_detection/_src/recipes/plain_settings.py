"""Applies the hyperparameter arguments of `train` and `fit`, such as `batch_size`, to a config."""

import math
import numbers
import re
from collections.abc import Collection
from dataclasses import dataclass
from typing import Any

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config import run_length
from object_detection._src.config.augmentations import COLOR, FLIPS
from object_detection._src.config.model_block import keypoint_names, set_input_size
from object_detection._src.structures.skeleton import Skeleton
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.protos.train_pb2 import TrainConfig

_MIN_SIDE = 32
_MAX_SIDE = math.isqrt(limits.IMAGE_PIXELS)
# The augmentation steps, with their arguments, that each switch adds when it is turned on.
SWITCHES: dict[str, dict[str, dict[str, float]]] = {
    "horizontal_flip": {"random_horizontal_flip": {}},
    "vertical_flip": {"random_vertical_flip": {}},
    "rotation": {"random_rotation90": {}},
    "color": COLOR,
    "mosaic": {"random_mosaic": {}},
}
# Further steps that a switch never adds, but counts as already on, and removes when turned off.
_RELATED_STEPS = {
    "color": (
        "random_adjust_hue",
        "random_distort_color",
        "random_rgb_to_gray",
        "random_pixel_value_scale",
    )
}


@dataclass(frozen=True, kw_only=True)
class PlainSettings:
    """Common training settings that override a config. None keeps the config's value.

    Applying the same settings a second time has no further effect.
    """

    image_size: int | str | None = None  # A square's side, or "WIDTHxHEIGHT".
    batch_size: int | None = None
    learning_rate: float | None = None  # The peak of the learning-rate schedule.
    horizontal_flip: bool | None = None
    vertical_flip: bool | None = None
    rotation: bool | None = None
    color: bool | None = None
    mosaic: bool | None = None

    def __post_init__(self) -> None:
        if self.image_size is not None:
            _parse_size(self.image_size)
        check_count("batch_size", self.batch_size)
        rate = self.learning_rate
        if rate is not None and not (isinstance(rate, numbers.Real) and 0 < rate < math.inf):
            raise UserError(f"learning_rate is {rate!r}. It must be above 0, such as 0.001.")
        for name in SWITCHES:
            value = getattr(self, name)
            if value not in (None, True, False):
                raise UserError(f"{name} is {value!r}. It must be True or False.")

    @property
    def input_size(self) -> tuple[int, int] | None:
        """`image_size` as a height and a width, if it is given."""
        if self.image_size is None:
            return None
        return _parse_size(self.image_size)

    def apply(self, config: TrainEvalPipelineConfig, findings: Findings) -> None:
        """Writes the settings into `config`, in place.

        A new batch size also scales the learning rate, unless `learning_rate` is given.
        """
        training = config.train_config
        if self.input_size:
            set_input_size(config, *self.input_size)
        if self.batch_size not in (None, training.batch_size):
            run_length.set_batch_size(training, self.batch_size)
            if self.learning_rate is None:
                rate = run_length.peak_rate(training)
                findings.note(f"Learning rate: {rate:.3g}, scaled with the batch size")
        if self.learning_rate is not None:
            run_length.set_peak_rate(training, self.learning_rate)
        order = _flip_permutation(config)
        for name, steps in SWITCHES.items():
            is_on = getattr(self, name)
            if is_on is not None:
                step_names = {*steps, *_RELATED_STEPS.get(name, ())}
                _switch_augmentation(training, steps, step_names, is_on=is_on)
        swap_in_flips(training, order)


def check_count(name: str, count: int | None) -> None:
    """Raises `UserError` unless `count` is None or a positive 32-bit integer.

    `name` is the argument's name, for the error message.
    """
    if count is not None and not (isinstance(count, numbers.Integral) and 0 < count < 2**32):
        raise UserError(f"{name} is {count!r}. It must be at least 1, and a whole number.")


def swap_in_flips(training: TrainConfig, order: Collection[int]) -> None:
    """Sets `keypoint_flip_permutation` to `order` in each flip augmentation that has none."""
    for flip in _flips(training):
        flip.keypoint_flip_permutation[:] = list(flip.keypoint_flip_permutation or order)


def _parse_size(given: int | str) -> tuple[int, int]:
    """Returns (height, width) for an `image_size` such as 320 or "640x480" (width first)."""
    match = re.fullmatch(r"(\d{1,9})(?:[x\u00d7](\d{1,9}))?", str(given).lower().replace(" ", ""))
    size = (0, 0)
    if match:
        width = int(match[1])
        height = int(match[2] or width)
        size = (height, width)
    if not _MIN_SIDE <= min(size) <= max(size) <= _MAX_SIDE:
        raise UserError(
            f"image_size is {given!r}. Give one side, such as 320, or a width and a height, such "
            f"as 640x480. Each must be from {_MIN_SIDE} to {_MAX_SIDE:,} pixels."
        )
    return size


def _flips(training: TrainConfig) -> list[Any]:
    """Returns the proto messages of the config's flip augmentations."""
    options = training.data_augmentation_options
    return [getattr(each, name) for each in options for name in FLIPS if each.HasField(name)]


def _flip_permutation(config: TrainEvalPipelineConfig) -> list[int]:
    """Returns the order of the keypoint indices after a flip, which swaps left and right.

    The config's `keypoint_flip_permutation` is used if set. Otherwise the order is derived from
    keypoint names such as "left_eye" and "right_eye".
    """
    given = (list(flip.keypoint_flip_permutation) for flip in _flips(config.train_config))
    by_names = Skeleton(tuple(keypoint_names(config))).flip_permutation
    return next(filter(None, given), by_names or [])


def _switch_augmentation(
    training: TrainConfig, steps: dict[str, dict[str, float]], step_names: set[str], *, is_on: bool
) -> None:
    """Turns one kind of augmentation on or off in the training config.

    Turning it off removes every step in `step_names`. Turning it on adds `steps`, unless the config
    already has a step in `step_names`.
    """
    options = training.data_augmentation_options
    present = [
        index
        for index, option in enumerate(options)
        if option.WhichOneof("preprocessing_step") in step_names
    ]
    if not is_on:
        for index in reversed(present):
            del options[index]
    elif not present:
        for name, values in steps.items():
            options.add(**{name: values})

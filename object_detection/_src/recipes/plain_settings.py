"""Applies the hyperparameter arguments of `train` and `fit`, such as `batch_size`, to a config."""

import math
import numbers
import re
from collections.abc import Collection

from object_detection._src.base import limits
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config import run_length
from object_detection._src.config.augmentations import (
    COLOR,
    check_angles,
    flips_in,
    keypoint_flip_order,
    set_affine,
)
from object_detection._src.config.model_block import set_input_size
from object_detection._src.config.pipeline import override_config
from object_detection._src.recipes.options import Settings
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


def check_settings(settings: Settings) -> None:
    """Raises `UserError` if a hyperparameter option in `settings` has an invalid value.

    It checks the image size, number of steps, batch size, learning rate and augmentation options.
    """
    input_size_of(settings)
    check_count("num_steps", settings.get("num_steps"))
    check_count("batch_size", settings.get("batch_size"))
    rate = settings.get("learning_rate")
    if rate is not None and not (isinstance(rate, numbers.Real) and 0 < rate < math.inf):
        raise UserError(f"{flag('learning_rate')} is {rate!r}. It must be above 0, such as 0.001.")
    for name in SWITCHES:
        value = settings.get(name)
        if value not in (None, True, False):
            problem = f"{flag(name)} is {value!r}. It must be True or False."
            if name == "rotation":
                problem += f" For an angle, use {flag('rotation_degrees')}."
            raise UserError(problem)
    check_angles(
        rotation_degrees=settings.get("rotation_degrees"),
        shear_degrees=settings.get("shear_degrees"),
    )


def check_count(name: str, count: object) -> None:
    """Raises `UserError` unless the option `name`'s value is None or a positive 32-bit integer."""
    if count is not None and not (isinstance(count, numbers.Integral) and 0 < int(count) < 2**32):
        raise UserError(f"{flag(name)} is {count!r}. It must be a whole number, at least 1.")


def input_size_of(settings: Settings) -> tuple[int, int] | None:
    """Returns the setting `image_size` as a height and a width, or None if it is not set."""
    image_size = settings.get("image_size")
    if image_size is None:
        return None
    return _parse_size(image_size)


def overridden_fields(settings: Settings) -> TrainEvalPipelineConfig:
    """Returns a config that holds only the fields that `config_override` sets."""
    fields = TrainEvalPipelineConfig()
    # The override's findings are reported when it is applied to the run's config.
    override_config(fields, settings.get("config_override"), Findings())
    return fields


def apply_settings(settings: Settings, config: TrainEvalPipelineConfig, findings: Findings) -> None:
    """Writes the input size, batch size, learning rate and augmentations into `config`, in place.

    A new batch size also scales the learning rate, unless `learning_rate` is set. Applying the same
    settings again, as a resumed run does, has no further effect.
    """
    training = config.train_config
    input_size = input_size_of(settings)
    if input_size:
        set_input_size(config, *input_size)
    batch_size = settings.get("batch_size")
    learning_rate = settings.get("learning_rate")
    if batch_size is not None and batch_size != training.batch_size:
        run_length.set_batch_size(training, batch_size)
        if learning_rate is None:
            rate = run_length.peak_rate(training)
            findings.note(f"Learning rate: {rate:.3g}, scaled with the batch size")
    if learning_rate is not None:
        run_length.set_peak_rate(training, learning_rate)
    order = keypoint_flip_order(config)
    for name in SWITCHES:
        is_on = settings.get(name)
        if is_on is not None:
            _switch_augmentation(training, name, is_on=bool(is_on))
    set_flip_permutation(training, order)
    set_affine(
        training,
        rotation_degrees=settings.get("rotation_degrees"),
        shear_degrees=settings.get("shear_degrees"),
    )


def remove_flips(training: TrainConfig) -> None:
    """Removes the horizontal and vertical flips from a config's augmentations, in place."""
    _switch_augmentation(training, "horizontal_flip", is_on=False)
    _switch_augmentation(training, "vertical_flip", is_on=False)


def set_flip_permutation(training: TrainConfig, order: Collection[int]) -> None:
    """Sets `keypoint_flip_permutation` to `order` in each flip augmentation that has none."""
    for flip in flips_in(training):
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
            f"{flag('image_size')} is {given!r}. Give one side, such as 320, or a width and a "
            f"height, such as 640x480. Each must be from {_MIN_SIDE} to {_MAX_SIDE:,} pixels."
        )
    return size


def _switch_augmentation(training: TrainConfig, switch: str, *, is_on: bool) -> None:
    """Turns one kind of augmentation on or off in the training config, in place.

    `switch` names the kind, such as "horizontal_flip", and is a key of `SWITCHES`. Turning it off
    removes every augmentation of that kind from `data_augmentation_options`. Turning it on adds the
    augmentations in `SWITCHES[switch]`, unless the config already has one of that kind.
    """
    steps = SWITCHES[switch]
    step_names = {*steps, *_RELATED_STEPS.get(switch, ())}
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

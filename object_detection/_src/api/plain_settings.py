"""The settings that `train` and `fit` take by name, so that they need no config text."""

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
from object_detection._src.datasets.skeleton import Skeleton
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.protos.train_pb2 import TrainConfig

_LEAST_SIDE, _LARGEST_SIDE = 32, math.isqrt(limits.IMAGE_PIXELS)
# What each switch adds.
SWITCHES: dict[str, dict[str, dict[str, float]]] = {
    "horizontal_flip": {"random_horizontal_flip": {}},
    "vertical_flip": {"random_vertical_flip": {}},
    "rotation": {"random_rotation90": {}},
    "color": COLOR,
    "mosaic": {"random_mosaic": {}},
}
# What it also counts as its own, in a config that has them.
_ALIKE = {
    "color": (
        "random_adjust_hue",
        "random_distort_color",
        "random_rgb_to_gray",
        "random_pixel_value_scale",
    )
}


@dataclass(frozen=True, kw_only=True)
class PlainSettings:
    """None leaves a setting as the config has it. Applying them twice changes nothing more."""

    image_size: int | str | None = None  # A square's side, or "WIDTHxHEIGHT".
    batch_size: int | None = None
    learning_rate: float | None = None  # The schedule's peak.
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
            if (value := getattr(self, name)) not in (None, True, False):
                raise UserError(f"{name} is {value!r}. It must be True or False.")

    @property
    def input_size(self) -> tuple[int, int] | None:
        """`image_size` as a height and a width, if it is given."""
        if self.image_size is None:
            return None
        return _parse_size(self.image_size)

    def apply(self, config: TrainEvalPipelineConfig, findings: Findings) -> None:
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
            if (is_on := getattr(self, name)) is not None:
                _switch(training, steps, {*steps, *_ALIKE.get(name, ())}, is_on=is_on)
        swap_in_flips(training, order)


def check_count(name: str, count: int | None) -> None:
    if count is not None and not (isinstance(count, numbers.Integral) and 0 < count < 2**32):
        raise UserError(f"{name} is {count!r}. It must be at least 1, and a whole number.")


def swap_in_flips(training: TrainConfig, order: Collection[int]) -> None:
    """Gives a permutation of the keypoints to each flip that has none."""
    for flip in _flips(training):
        flip.keypoint_flip_permutation[:] = list(flip.keypoint_flip_permutation or order)


def _parse_size(given: int | str) -> tuple[int, int]:
    """Returns the height and the width."""
    match = re.fullmatch(r"(\d{1,9})(?:[x\u00d7](\d{1,9}))?", str(given).lower().replace(" ", ""))
    size = (int(match[2] or match[1]), int(match[1])) if match else (0, 0)
    if not _LEAST_SIDE <= min(size) <= max(size) <= _LARGEST_SIDE:
        raise UserError(
            f"image_size is {given!r}. Write it like 320, or 640x480 for a width and a height, "
            f"each from {_LEAST_SIDE} to {_LARGEST_SIDE:,}."
        )
    return size


def _flips(training: TrainConfig) -> list[Any]:
    options = training.data_augmentation_options
    return [getattr(each, name) for each in options for name in FLIPS if each.HasField(name)]


def _flip_permutation(config: TrainEvalPipelineConfig) -> list[int]:
    given = (list(flip.keypoint_flip_permutation) for flip in _flips(config.train_config))
    by_names = Skeleton(tuple(keypoint_names(config))).flip_permutation
    return next(filter(None, given), by_names or [])


def _switch(
    training: TrainConfig, steps: dict[str, dict[str, float]], own: set[str], *, is_on: bool
) -> None:
    options = training.data_augmentation_options
    present = [i for i, each in enumerate(options) if each.WhichOneof("preprocessing_step") in own]
    for index in () if is_on else reversed(present):
        del options[index]
    for name, values in steps.items() if is_on and not present else ():
        options.add(**{name: values})

"""Reads and edits a config's augmentations: flips, colour jitter, zoom, rotation and shear."""

import numbers
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag
from object_detection._src.config.model_block import keypoint_names
from object_detection._src.structures.skeleton import Skeleton
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig
from object_detection.protos.preprocessor_pb2 import PreprocessingStep
from object_detection.protos.train_pb2 import TrainConfig

MAX_ROTATION_DEGREES = 180
MAX_SHEAR_DEGREES = 45
FLIPS = "random_horizontal_flip", "random_vertical_flip"
# The colour jitter steps and their options. Hue is not changed, because it may distinguish classes.
COLOR = {
    "random_adjust_brightness": {"max_delta": 0.15},
    "random_adjust_contrast": {"min_delta": 0.8, "max_delta": 1.25},
    "random_adjust_saturation": {"min_delta": 0.5, "max_delta": 1.5},
}


def flips_in(training: TrainConfig) -> list[Any]:
    """Returns the proto messages of a training config's flip augmentations."""
    steps = training.data_augmentation_options
    return [getattr(step, name) for step in steps for name in FLIPS if step.HasField(name)]


def has_flips(config: TrainEvalPipelineConfig) -> bool:
    """Returns whether training mirrors images, in either direction."""
    return bool(flips_in(config.train_config))


def keypoint_flip_order(config: TrainEvalPipelineConfig) -> list[int]:
    """Returns the order of the model's keypoints after a flip, or [] if none is known.

    The config's `keypoint_flip_permutation` is used if set. Otherwise the order is derived from
    keypoint names such as "left_eye" and "right_eye".
    """
    for flip in flips_in(config.train_config):
        if flip.keypoint_flip_permutation:
            return list(flip.keypoint_flip_permutation)
    return Skeleton(tuple(keypoint_names(config))).flip_permutation or []


def add_color_jitter(training: TrainConfig) -> None:
    """Appends random brightness, contrast and saturation to the augmentations, in place."""
    for name, values in COLOR.items():
        training.data_augmentation_options.add(**{name: values})


def set_zoom(training: TrainConfig, min_scale: float, max_scale: float) -> None:
    """Sets the range of the config's `random_zoom` step, if it has one, in place."""
    for step in training.data_augmentation_options:
        if step.HasField("random_zoom"):
            step.random_zoom.min_scale = min_scale
            step.random_zoom.max_scale = max_scale


def set_affine(
    training: TrainConfig, *, rotation_degrees: float | None, shear_degrees: float | None
) -> None:
    """Sets the largest angles of random rotation and shear, in place.

    An argument that is None leaves that angle unchanged.

    The `random_affine` step is added if it is missing, and removed if both angles become 0.
    """
    if rotation_degrees is None and shear_degrees is None:
        return
    steps = training.data_augmentation_options
    if not any(step.HasField("random_affine") for step in steps):
        # First, so that crops can use the rotated image, and colour steps stay after resizing.
        steps.insert(0, PreprocessingStep(random_affine={}))
    for index in reversed(range(len(steps))):
        if not steps[index].HasField("random_affine"):
            continue
        affine = steps[index].random_affine
        if rotation_degrees is not None:
            affine.max_rotation_degrees = rotation_degrees
        if shear_degrees is not None:
            affine.max_shear_degrees = shear_degrees
        if not (affine.max_rotation_degrees or affine.max_shear_degrees):
            del steps[index]


def check_angles(*, rotation_degrees: float | None, shear_degrees: float | None) -> None:
    """Raises `UserError` if an angle is not a number within its allowed range.

    The range is 0 to 180 degrees for rotation, and 0 to 45 for shear. None is also accepted.
    """
    for name, angle, limit in (
        ("rotation_degrees", rotation_degrees, MAX_ROTATION_DEGREES),
        ("shear_degrees", shear_degrees, MAX_SHEAR_DEGREES),
    ):
        if angle is None:
            continue
        is_number = isinstance(angle, numbers.Real) and not isinstance(angle, bool)
        if not (is_number and 0 <= angle <= limit):
            raise UserError(
                f"The option {flag(name)} is {angle!r}. It must be an angle from 0 to {limit} "
                "degrees."
            )

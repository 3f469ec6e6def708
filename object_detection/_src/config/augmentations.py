"""Defines which `data_augmentation_options` count as flips, and which make up colour jitter."""

from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

FLIPS = "random_horizontal_flip", "random_vertical_flip"
# The colour jitter steps and their options. Hue is not changed, because it may distinguish classes.
COLOR = {
    "random_adjust_brightness": {"max_delta": 0.15},
    "random_adjust_contrast": {"min_delta": 0.8, "max_delta": 1.25},
    "random_adjust_saturation": {"min_delta": 0.5, "max_delta": 1.5},
}


def has_flips(config: TrainEvalPipelineConfig) -> bool:
    """Returns whether training mirrors images, in either direction."""
    steps = config.train_config.data_augmentation_options
    return any(step.HasField(name) for step in steps for name in FLIPS)

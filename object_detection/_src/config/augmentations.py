"""Groups of `data_augmentation_options` that presets, switches and checks all speak of."""

from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

FLIPS = "random_horizontal_flip", "random_vertical_flip"
# Each step with its options. Hue is left alone, because it may be what tells classes apart.
COLOR = {
    "random_adjust_brightness": {"max_delta": 0.15},
    "random_adjust_contrast": {"min_delta": 0.8, "max_delta": 1.25},
    "random_adjust_saturation": {"min_delta": 0.5, "max_delta": 1.5},
}


def has_flips(config: TrainEvalPipelineConfig) -> bool:
    """Returns whether training mirrors images, in either direction."""
    steps = config.train_config.data_augmentation_options
    return any(step.HasField(name) for step in steps for name in FLIPS)

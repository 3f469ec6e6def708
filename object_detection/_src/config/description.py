"""Summarizes a config as readable names and values, and compares such summaries."""

from collections.abc import Sequence
from typing import Any

from object_detection._src.config.model_block import block_of, fixed_input_size, task_of
from object_detection._src.config.run_length import peak_rate
from object_detection._src.config.settings import enum_name, settings_in
from object_detection._src.config.text_proto import is_repeated
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

UNSET = "unset"
# The ends of the paths of the fields that `main_settings` already covers.
_SUMMARIZED = (
    "feature_extractor.type",
    "fixed_shape_resizer.height",
    "fixed_shape_resizer.width",
    "train_config.batch_size",
    "train_config.num_steps",
    "train_config.fine_tune_checkpoint",
    ".learning_rate_base",
    ".warmup_learning_rate",
    ".total_steps",
    ".warmup_steps",
    ".tile_size",
)


def main_settings(config: TrainEvalPipelineConfig) -> dict[str, str]:
    """Returns the settings that users change most often, such as {"batch size": "8"}, for display.

    Training settings are left out if the config has none, as is the case for an exported model.
    """
    if not config.model.WhichOneof("model"):
        return {}
    size = fixed_input_size(config)
    input_size = "varies with the image"
    if size:
        height, width = size
        input_size = f"{width}x{height}"
    settings = {
        "model": block_of(config).feature_extractor.type,
        "task": task_of(config),
        "input size": input_size,
        "tile": str(config.eval_config.tile_size or "none"),
    }
    if not config.HasField("train_config"):
        return settings
    training = config.train_config
    augmentations = [
        str(option.WhichOneof("preprocessing_step")).removeprefix("random_")
        for option in training.data_augmentation_options
    ]
    return settings | {
        "initial weights": training.fine_tune_checkpoint or "random",
        "steps": f"{training.num_steps:,}" if training.num_steps else UNSET,
        "batch size": str(training.batch_size),
        "learning rate": f"{peak_rate(training):.3g}",
        "augmentation": ", ".join(augmentations) or "none",
    }


def all_settings(config: TrainEvalPipelineConfig) -> dict[str, str]:
    """Returns a config's main settings and other non-default fields as strings, for display.

    The entries of `main_settings` come first. Every other field with a non-default value follows,
    keyed by its dotted path.

    The fields of the input readers are left out.
    """
    values = main_settings(config)
    for setting in settings_in(config):
        is_value = not setting.descriptor.message_type and not setting.is_default
        if (
            is_value
            and "input_reader" not in setting.path
            and not setting.path.endswith(_SUMMARIZED)
        ):
            values[setting.path] = _value_text(setting)
    return values


def differences(settings: Sequence[dict[str, str]]) -> dict[str, list[str]]:
    """Returns the settings whose values differ between configs, with one value per config.

    Args:
        settings: For each config, the result of `main_settings` or `all_settings`.
    """
    names = dict.fromkeys(name for each in settings for name in each)
    rows = {name: [each.get(name, UNSET) for each in settings] for name in names}
    return {name: values for name, values in rows.items() if len(set(values)) > 1}


def _value_text(setting: Any) -> str:
    """Formats a `Setting`'s value for display: enums by name, and lists joined by commas."""
    if is_repeated(setting.descriptor):
        values = list(setting.value)
    elif setting.descriptor.enum_type:
        values = [enum_name(setting.owner, setting.descriptor.name)]
    else:
        values = [setting.value]
    return ", ".join(f"{value:.6g}" if isinstance(value, float) else str(value) for value in values)

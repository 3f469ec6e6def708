"""A config in a few plain lines, and what differs between configs."""

from collections.abc import Sequence
from typing import Any

from object_detection._src.config.model_block import block_of, fixed_input_size, task_of
from object_detection._src.config.run_length import peak_rate
from object_detection._src.config.settings import enum_name, settings_in
from object_detection._src.config.text_proto import is_repeated
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

UNSET = "unset"
# The fields that `main_settings` speaks for, by a part of their paths.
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
    """Returns what users change most, as far as the config has it: an export's has no training."""
    if not config.model.WhichOneof("model"):
        return {}
    size, training = fixed_input_size(config), config.train_config
    settings = {
        "model": block_of(config).feature_extractor.type,
        "task": task_of(config),
        "input size": f"{size[1]}x{size[0]}" if size else "each image's shape",
        "tile": str(config.eval_config.tile_size or "none"),
    }
    if not config.HasField("train_config"):
        return settings
    steps = (str(x.WhichOneof("preprocessing_step")) for x in training.data_augmentation_options)
    return settings | {
        "first weights": training.fine_tune_checkpoint or "random",
        "steps": f"{training.num_steps:,}" if training.num_steps else UNSET,
        "batch size": str(training.batch_size),
        "learning rate": f"{peak_rate(training):.3g}",
        "augmentation": ", ".join(name.removeprefix("random_") for name in steps) or "none",
    }


def all_settings(config: TrainEvalPipelineConfig) -> dict[str, str]:
    """Returns the main settings, then each other value by its path. The data is left out."""
    values = main_settings(config)
    for setting in settings_in(config):
        is_value = not setting.descriptor.message_type and not setting.is_default
        if (
            is_value
            and "input_reader" not in setting.path
            and not setting.path.endswith(_SUMMARIZED)
        ):
            values[setting.path] = _text(setting)
    return values


def differences(settings: Sequence[dict[str, str]]) -> dict[str, list[str]]:
    """Returns each setting that is not the same in all, with its values."""
    names = dict.fromkeys(name for each in settings for name in each)
    rows = {name: [each.get(name, UNSET) for each in settings] for name in names}
    return {name: values for name, values in rows.items() if len(set(values)) > 1}


def _text(setting: Any) -> str:
    if is_repeated(setting.descriptor):
        values = list(setting.value)
    else:
        is_enum = setting.descriptor.enum_type
        values = [enum_name(setting.owner, setting.descriptor.name) if is_enum else setting.value]
    return ", ".join(f"{value:.6g}" if isinstance(value, float) else str(value) for value in values)

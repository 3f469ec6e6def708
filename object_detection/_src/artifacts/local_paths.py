"""Removes the user's file paths from a config before it is stored in an exported model."""

from typing import Any

from google.protobuf.message import Message

from object_detection._src.zoo.configs import PRETRAINED
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

PLACEHOLDER = "PATH_TO_BE_CONFIGURED"  # As in the configs of upstream's downloads.
_PATH_FIELD_ENDINGS = ("_path", "_dir", "_checkpoint")


def without_local_paths(config: TrainEvalPipelineConfig) -> TrainEvalPipelineConfig:
    """Returns a copy of `config` in which every local or remote path is a placeholder.

    Names of public pretrained weights are kept.
    """
    copy = TrainEvalPipelineConfig()
    copy.CopyFrom(config)
    _replace_paths(copy)
    return copy


def _replace_paths(message: Any) -> None:
    """Replaces each file path in a config message with PATH_TO_BE_CONFIGURED, recursively."""
    for field, value in message.ListFields():
        if field.message_type and not field.message_type.GetOptions().map_entry:
            if isinstance(value, Message):
                _replace_paths(value)
            else:
                for item in value:
                    _replace_paths(item)
        elif field.type == field.TYPE_STRING and field.name.endswith(_PATH_FIELD_ENDINGS):
            if not isinstance(value, str):
                value[:] = [PLACEHOLDER]
            elif value and not _names_public_weights(value):
                setattr(message, field.name, PLACEHOLDER)


def _names_public_weights(text: str) -> bool:
    """Returns whether `text` is the name of public weights: Hugging Face, TF model zoo or timm."""
    return text in PRETRAINED or text.startswith("hf://timm/")

"""Rewrites a hub's backbone weights as a checkpoint. It reads safetensors only, never pickles."""

from pathlib import Path

import safetensors
import safetensors.numpy
import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.weights.layout import tf1_name
from slim.factory import BACKBONES


def convert_backbone(weights_file: Path, name: str, prefix: Path) -> None:
    try:
        weights = safetensors.numpy.load_file(weights_file)
    except (safetensors.SafetensorError, TypeError) as error:
        raise UserError(f"{name} is not a safetensors file of plain numbers: {error}") from None
    converted = next(filter(None, (spec.convert(weights) for spec in BACKBONES.values())), None)
    if converted is None:
        raise UserError(
            f"{name} holds none of the supported backbones, which are {', '.join(BACKBONES)}. "
            "Try hf://timm/resnet18.a1_in1k or hf://timm/resnet50.a1_in1k."
        )
    values = {}
    for variable_name, value in converted.items():
        scope, _, leaf = variable_name.rpartition("/")
        values[f"{scope}/{tf1_name(leaf)}"] = value.astype("float32")
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(values),
        shape_and_slices=[""] * len(values),
        tensors=list(map(tf.constant, values.values())),
    )

"""Rewrites timm's ResNet weights as a checkpoint. It reads safetensors only, never pickles."""

import re
from pathlib import Path

import safetensors
import safetensors.numpy
import tensorflow as tf

from object_detection._src.base.errors import UserError
from slim.resnet import UNITS, Variant

_LEAVES = {
    "weight": "BatchNorm/gamma",
    "bias": "BatchNorm/beta",
    "running_mean": "BatchNorm/moving_mean",
    "running_var": "BatchNorm/moving_variance",
}
_KEY = re.compile(r"(?:layer(\d)\.(\d+)\.)?(?:(?:conv|bn)(\d)|downsample\.[01])\.(\w+)")


def convert_resnet(weights_file: Path, name: str, prefix: Path) -> None:
    try:
        weights = safetensors.numpy.load_file(weights_file)
    except (safetensors.SafetensorError, TypeError) as error:
        raise UserError(f"{name} is not a safetensors file of plain numbers: {error}") from None
    weights = {k: v for k, v in weights.items() if not re.match(r"fc\.|.*num_batches_tracked", k)}
    matches = [_KEY.fullmatch(key) for key in weights]
    units = tuple(
        len({match[2] for match in matches if match and match[1] == stage}) for stage in "1234"
    )
    is_deep = "layer1.0.conv3.weight" in weights
    depth = next((d for d, counts in UNITS.items() if (counts, d >= 50) == (units, is_deep)), None)
    if depth is None or not all(match and match[4] in _LEAVES for match in matches):
        raise UserError(
            f"{name} is not one of timm's plain ResNets, and only those are supported. "
            "Try hf://timm/resnet18.a1_in1k or hf://timm/resnet50.a1_in1k."
        )
    values = {}
    for match in filter(None, matches):
        stage, unit, number, leaf = match.groups()
        scope = f"{Variant.TIMM.value}_{depth}"
        scope += f"/block{stage}/unit_{int(unit) + 1}/bottleneck_v1" if stage else ""
        scope += f"/conv{number}" if number else "/shortcut"
        value = weights[match[0]].astype("float32")
        if value.ndim == 4:  # PyTorch's order is outputs, inputs, height, width.
            values[f"{scope}/weights"] = value.transpose(2, 3, 1, 0)
        else:
            values[f"{scope}/{_LEAVES[leaf]}"] = value
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=list(values),
        shape_and_slices=[""] * len(values),
        tensors=list(map(tf.constant, values.values())),
    )

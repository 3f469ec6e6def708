"""Rewrites a hub's weights as a checkpoint. It reads safetensors only, never pickles."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import safetensors
import safetensors.numpy
import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.config.published import PUBLISHED
from object_detection._src.weights.layout import tf1_name
from slim.backbone import Weights
from slim.factory import BACKBONES


class Converter(NamedTuple):
    """Knows one network's weights."""

    # Returns them by their variables' names, or None if they are another network's.
    convert: Callable[[Weights], Weights | None]
    side_files: tuple[str, ...] = ()  # What else it needs of the repository, beside the checkpoint.


def convert(
    weights_file: Path, name: str, prefix: Path, detectors: Sequence[Converter]
) -> tuple[str, ...]:
    """Writes a backbone's or a whole detector's weights, and returns its `side_files`."""
    try:
        weights = safetensors.numpy.load_file(weights_file)
    except (safetensors.SafetensorError, TypeError) as error:
        raise UserError(f"{name} is not a safetensors file of plain numbers: {error}") from None
    for converter in (*detectors, *(Converter(spec.convert) for spec in BACKBONES.values())):
        if converted := converter.convert(weights):
            _save(converted, prefix)
            return converter.side_files
    raise UserError(
        f"{name} holds none of the supported backbones, which are {', '.join(BACKBONES)}, and no "
        f"detector like {', '.join(PUBLISHED)}. Try hf://timm/resnet18.a1_in1k."
    )


def _save(weights: Weights, prefix: Path) -> None:
    places = (name.rpartition("/") for name in weights)
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=[f"{scope}/{tf1_name(leaf)}" for scope, _, leaf in places],
        shape_and_slices=[""] * len(weights),
        tensors=[tf.constant(value.astype("float32", copy=False)) for value in weights.values()],
    )

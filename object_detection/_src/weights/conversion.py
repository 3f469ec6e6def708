"""Converts weights from the Hugging Face hub into a TensorFlow checkpoint.

Only safetensors files are read, never pickles.
"""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

import safetensors
import safetensors.numpy
import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.weights.layout import tf1_name
from object_detection._src.zoo.published import PUBLISHED
from slim.backbone import Weights
from slim.factory import BACKBONES


class Converter(NamedTuple):
    """Recognizes one network's PyTorch weights, and converts them to this project's variables."""

    # Returns the weights by variable name, or None if they belong to another network.
    convert: Callable[[Weights], Weights | None]
    side_files: tuple[str, ...] = ()  # Other files of the repository to keep beside the checkpoint.


def convert(
    weights_file: Path, name: str, prefix: Path, detectors: Sequence[Converter]
) -> tuple[str, ...]:
    """Converts a safetensors file of a backbone or a whole detector into a TF1 checkpoint.

    Args:
        weights_file: The safetensors file.
        name: The name of the weights, for error messages.
        prefix: The prefix of the checkpoint to write.
        detectors: The converters for whole detectors. They are tried first, and then the built-in
            converters for backbones.

    Returns:
        The names of any further files that the model needs from its Hugging Face repository. The
        caller must store them beside the checkpoint. The names are the `side_files` of the
        converter that recognized the weights.

    Raises:
        UserError: If the file cannot be read, or no converter recognizes it.
    """
    try:
        weights = safetensors.numpy.load_file(weights_file)
    except (safetensors.SafetensorError, TypeError) as error:
        raise UserError(
            f"{name} is not a safetensors file of supported tensors: {error}. "
            "Download the file again, or use weights that are stored as float32 or float16."
        ) from None
    backbones = [Converter(spec.convert) for spec in BACKBONES.values()]
    for converter in (*detectors, *backbones):
        converted = converter.convert(weights)
        if converted:
            _save(converted, prefix)
            return converter.side_files
    raise UserError(
        f"{name} holds no supported model. The supported backbones are {', '.join(BACKBONES)}, "
        f"and the supported detectors are {', '.join(PUBLISHED)}. Try hf://timm/resnet18.a1_in1k."
    )


def _save(weights: Weights, prefix: Path) -> None:
    """Writes weights to a checkpoint as float32, under their TF1 variable names."""
    split_names = (name.rpartition("/") for name in weights)
    tf.raw_ops.SaveV2(
        prefix=str(prefix),
        tensor_names=[f"{scope}/{tf1_name(leaf)}" for scope, _, leaf in split_names],
        shape_and_slices=[""] * len(weights),
        tensors=[tf.constant(value.astype("float32", copy=False)) for value in weights.values()],
    )

"""Builds a resizer from the config's `ImageResizer` message."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import tensorflow as tf

from object_detection._src.config.settings import chosen, enum_name, require
from object_detection._src.loader import resizers
from object_detection.protos.image_resizer_pb2 import ImageResizer


def build_resizer(config: ImageResizer) -> resizers.Resizer:
    name, options = chosen(config, "image_resizer")
    if name == "identity_resizer":
        return resizers.PadToMultiple(1)
    settings: dict[str, Any] = {"grayscale": options.convert_to_grayscale}
    if name == "pad_to_multiple_resizer":
        return resizers.PadToMultiple(options.multiple, **settings)
    settings["method"] = enum_name(options, "resize_method")
    if name == "fixed_shape_resizer":
        return resizers.FixedShape(height=options.height, width=options.width, **settings)
    if name == "conditional_shape_resizer":
        condition = enum_name(options, "condition")
        require(
            condition != "INVALID", f"{name}.condition", "the value must be GREATER or SMALLER."
        )
        return resizers.Conditional(
            threshold=options.size_threshold, shrink=condition == "GREATER", **settings
        )
    color = tuple(options.per_channel_pad_value)
    if color:
        problem = f"there are {len(color)} values. Give three: red, green and blue."
        require(len(color) == 3, f"{name}.per_channel_pad_value", problem)
        settings["pad_color"] = color
    return resizers.KeepAspectRatio(
        min_dimension=options.min_dimension,
        max_dimension=options.max_dimension,
        pad_to_square=options.pad_to_max_dimension,
        **settings,
    )


def padding_after(
    normalize: Callable[[tf.Tensor], tf.Tensor], resizer: resizers.Resizer
) -> resizers.Resizer:
    """Returns a copy of `resizer` that imitates padding an image after it has been normalized.

    Upstream's TF2 SSD normalizes an image first, and then pads it with `resizer.pad_color`. This
    package pads first, and normalizes afterwards. To give the model the same input, the copy pads
    with the colour that `normalize` turns into `resizer.pad_color`.
    """
    black, white = normalize(tf.constant([[0.0] * 3, [255.0] * 3])).numpy()
    color = 255 * (resizer.pad_color - black) / (white - black)
    return replace(resizer, pad_color=tuple(color.tolist()))

"""Converts between an augmentation's config message and its function's keyword arguments.

The functions are those of `core.preprocessor`. Most arguments have the same name as a field of the
message. The tables in this module list the exceptions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import json_format

from object_detection._src.base.errors import UserError
from object_detection._src.config.settings import enum_name
from object_detection._src.config.text_proto import is_repeated
from object_detection.protos.preprocessor_pb2 import PreprocessingStep

_RENAMED = {"dropped_label": "label"}
# Options that are tuples, of which the message holds each part in a field of its own.
_TUPLES = {
    "aspect_ratio_range": ("min_aspect_ratio", "max_aspect_ratio"),
    "area_range": ("min_area", "max_area"),
    "min_image_size": ("min_image_height", "min_image_width"),
    "max_image_size": ("max_image_height", "max_image_width"),
    "target_size": ("target_height", "target_width"),
    "pad_color": ("pad_color_r", "pad_color_g", "pad_color_b"),
}
# Options that upstream's builder returns as lists, and not as tuples.
_LISTS = ("means", "original_labels", "target_size")
# The values of the option `method`, by the name of the config's enum value.
_METHODS = {
    "BILINEAR": tf.compat.v1.image.ResizeMethod.BILINEAR,
    "NEAREST_NEIGHBOR": tf.compat.v1.image.ResizeMethod.NEAREST_NEIGHBOR,
    "BICUBIC": tf.compat.v1.image.ResizeMethod.BICUBIC,
    "AREA": tf.compat.v1.image.ResizeMethod.AREA,
}
_METHOD_NAMES = {value: name for name, value in _METHODS.items()} | {
    getattr(tf.image.ResizeMethod, name): name for name in _METHODS
}


def options_of(message: Any, defaults: Mapping[str, Any]) -> dict[str, Any]:
    """Converts an augmentation's config message to keyword arguments for its function.

    `defaults` maps the function's option names to their default values. Two kinds of option can
    have no value in `message`: an empty repeated field, and an unset `*_size` option. Such an
    option is returned as None if its default is None, and is left out otherwise.

    The message of an SSD random crop has a repeated field `operations`. Each field of an operation
    becomes a list, with one value per operation.
    """
    options = {}
    for name, default in defaults.items():
        if _fields_of(message, name):
            value = _read(message, name)
            if value is not None and name in _LISTS:
                options[name] = list(value)
            elif value is not None or default is None:
                options[name] = value
        elif getattr(message, "operations", None) and _fields_of(message.operations[0], name):
            options[name] = [_read(operation, name) for operation in message.operations]
    return options


def step_with(
    step_name: str, options: Mapping[str, Any], defaults: Mapping[str, Any]
) -> PreprocessingStep:
    """Converts a call of a `core.preprocessor` function to the equivalent config message.

    Args:
        step_name: The name of the function, which is also the step's name in a config.
        options: The value of each of the function's options.
        defaults: The options' default values.

    Raises:
        UserError: An option has a value that a config cannot express.
    """
    step = PreprocessingStep()
    message = getattr(step, step_name)
    message.SetInParent()
    per_operation = {}
    for name, given in options.items():
        value = _plain(given)
        if _fields_of(message, name):
            _write(message, name, value, step_name)
        elif hasattr(message, "operations"):
            per_operation[name] = value
        elif value != _plain(defaults[name]):
            raise UserError(
                f"The augmentation {step_name} does not support {name}={given!r}. Leave it out."
            )
    if any(value != _plain(defaults[name]) for name, value in per_operation.items()):
        _write_operations(message, per_operation, step_name)
    return step


def _write_operations(message: Any, options: Mapping[str, list[Any]], step_name: str) -> None:
    """Fills the repeated `operations` field of an SSD random crop's config message.

    Each of `options` is a list with one value per operation.
    """
    count = len(options["min_object_covered"])
    for index in range(count):
        operation = message.operations.add()
        for name, values in options.items():
            if len(values) < count:
                raise UserError(
                    f"The option {name} of {step_name} is {values}, but needs a value for each of "
                    f"the {count} entries of min_object_covered."
                )
            _write(operation, name, values[index], step_name)


def _fields_of(message: Any, option: str) -> tuple[str, ...]:
    """Returns the names of the proto fields that store the keyword argument `option`.

    A tuple option, such as `area_range`, has several fields. The result is empty if `message` has
    no field for the option.
    """
    for names in ((_RENAMED.get(option, option),), _TUPLES.get(option, ())):
        if names and names[0] in message.DESCRIPTOR.fields_by_name:
            return names
    return ()


def _read(message: Any, option: str) -> Any:
    """Reads the value of the keyword argument `option` from an augmentation's config message.

    Returns None for an empty repeated field, and for a `*_size` option whose fields are unset.
    """
    names = _fields_of(message, option)
    if len(names) > 1:
        if option.endswith("_size") and not any(map(message.HasField, names)):
            return None
        return tuple(getattr(message, name) for name in names)
    (name,) = names
    if name == "method":
        return _METHODS[enum_name(message, name)]
    if name == "jitter_mode":
        return enum_name(message, name).lower()
    if is_repeated(message.DESCRIPTOR.fields_by_name[name]):
        return tuple(getattr(message, name)) or None
    return getattr(message, name)


def _write(message: Any, option: str, value: Any, step_name: str) -> None:
    """Stores the keyword argument `option` in an augmentation's config message. Skips None."""
    if value is None:
        return
    names = _fields_of(message, option)
    if option == "method":
        value = _METHOD_NAMES.get(value, value)
    if option == "jitter_mode":
        value = str(value).upper()
    try:
        if len(names) > 1:
            json_format.ParseDict(dict(zip(names, value, strict=True)), message)
        else:
            json_format.ParseDict({names[0]: value}, message)
    except (json_format.ParseError, TypeError, ValueError) as error:
        raise UserError(
            f"The augmentation {step_name} does not accept {option}={value!r}: {error}"
        ) from None


def _plain(value: Any) -> Any:
    """Converts tensors, arrays and tuples to Python's numbers and lists."""
    if tf.is_tensor(value):
        constant = tf.get_static_value(value)
        if constant is None:
            raise UserError(
                f"An augmentation's options must be constants, but one is the tensor {value}. "
                "Pass a Python number or list instead."
            )
        value = constant
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, list | tuple):
        return [_plain(part) for part in value]
    return value

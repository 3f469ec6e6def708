"""The registry of users' own backbones, from `register_backbone` or packages' entry points.

When a config or a saved training run names such a backbone, the name is only looked up in this
registry. It is never imported as a module, so that a config cannot run arbitrary code.
"""

import importlib.metadata
import inspect
import re
from collections.abc import Callable
from typing import Any

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.models.families import FAMILIES

ENTRY_POINT_GROUP = "object_detection.backbones"

BuildNetwork = Callable[[], Any]

_REGISTERED: dict[str, BuildNetwork] = {}


def register_backbone(name: str, build: BuildNetwork) -> None:
    """Makes a network available as a backbone, for `fit(backbone=name)`.

    Call this in every program that trains a model with this backbone, or that loads or exports the
    model from a checkpoint. A model that is already exported runs without the call. Registering a
    name again replaces the earlier function.

    Args:
        name: The backbone's name, of letters, digits, "_" and "-". The run's config stores it.
        build: A function without arguments that returns a new Keras 3 model or `tf.Module`, with
            the weights that training starts from. The network takes float32 RGB images
            [B, H, W, 3] from 0 to 255. It returns a list or a dict of feature maps [B, h, w, C]
            with strides of 8, 16 and 32 pixels, and also of 4 for a model with masks.

    Raises:
        UserError: If the name cannot be used, or `build` is not a function without arguments.

    Example:
        def mobilenet():
            base = keras.applications.MobileNetV3Small(include_top=False)
            names = "expanded_conv_2_add", "expanded_conv_7_add", "expanded_conv_10_add"
            return keras.Model(base.input, [base.get_layer(name).output for name in names])

        object_detection.register_backbone("mobilenet", mobilenet)
    """
    if not isinstance(name, str) or not re.fullmatch(r"[\w-]+", name, re.ASCII):
        raise UserError(
            f"The backbone name {name!r} is invalid. Use only letters, digits, _ and -."
        )
    for family in FAMILIES:
        if name.startswith(f"{family.name}_"):
            raise UserError(
                f"The backbone's name is {name!r}, but names that start with {family.name}_ are "
                "reserved for built-in types. Choose another name."
            )
    _check_function(name, build)
    _REGISTERED[name] = build


def is_registered(name: str) -> bool:
    """Returns whether `register_backbone` or an installed package provides this backbone."""
    return name in _REGISTERED or name in _entry_points().names


def registered_function(name: str) -> BuildNetwork:
    """Returns the function that builds a registered backbone, loading its entry point if needed."""
    if name in _REGISTERED:
        return _REGISTERED[name]
    entry_point = _entry_points()[name]
    try:
        build: BuildNetwork = entry_point.load()
    except (ImportError, AttributeError) as error:
        raise UserError(
            f"The backbone {name!r} has the entry point {entry_point.value}, which cannot be "
            f"loaded: {error}. Repair or reinstall the package that provides it."
        ) from error
    _check_function(name, build)
    return build


def registration_advice(name: str) -> str:
    """Returns sentences that say how to provide the missing backbone `name`."""
    known = sorted({*_REGISTERED, *_entry_points().names})
    advice = (
        f'For a backbone of your own, first call object_detection.register_backbone("{name}", '
        f"...), or install a package with an entry point of that name in {ENTRY_POINT_GROUP}."
    )
    if known:
        advice += did_you_mean(name, known) or f" The registered backbones are {', '.join(known)}."
    return advice


def _entry_points() -> importlib.metadata.EntryPoints:
    return importlib.metadata.entry_points(group=ENTRY_POINT_GROUP)


def _check_function(name: str, build: object) -> None:
    """Raises `UserError` if `build` needs arguments, or is a network instead of a function."""
    is_network = hasattr(build, "trainable_variables") and not inspect.isclass(build)
    if callable(build) and not is_network:
        try:
            inspect.signature(build).bind()
        except TypeError:
            pass
        else:
            return
    raise UserError(
        f"The backbone {name!r} cannot be registered with {build!r:.80}. Give a function without "
        "arguments that builds the network and returns it."
    )

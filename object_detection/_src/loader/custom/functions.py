"""Checks the value of `fit(augmentations=...)`, and turns each item into a named function."""

import functools
import inspect
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection._src.loader.custom.albumentations_adapter import (
    AlbumentationsAdapter,
    is_albumentations,
)
from object_detection._src.loader.custom.training_sample import SampleFunction

# What `fit` takes: a function or an Albumentations pipeline, or a list of them.
GivenAugmentations = Callable[..., Any] | Sequence[Callable[..., Any]]


@dataclass(frozen=True)
class PythonAugmentation:
    """A user's augmentation function, with its name and a text description of its parameters.

    The description lets a resumed training run notice that the augmentation has changed.
    """

    function: SampleFunction
    name: str  # For messages.
    settings: str = ""  # Its parameters, where they can be read, to notice a change on resuming.


def as_augmentations(given: GivenAugmentations | None) -> tuple[PythonAugmentation, ...] | None:
    """Returns the augmentations that the user gave, or None if the argument was left out.

    Raises:
        UserError: If an item is neither from Albumentations nor a function of (sample, rng).
    """
    if given is None:
        return None
    if isinstance(given, list | tuple):
        return tuple(_as_augmentation(item) for item in given)
    return (_as_augmentation(given),)


def _as_augmentation(item: Any) -> PythonAugmentation:
    if is_albumentations(item):
        adapter = AlbumentationsAdapter(item)
        settings = re.sub(r" at 0x\w+", "", " ".join(repr(item).split()))
        return PythonAugmentation(adapter, adapter.name, settings)
    if not callable(item) or inspect.isclass(item):
        raise UserError(
            f"The argument augmentations holds {item!r:.80}, which is not an augmentation. Give a "
            "function of (sample, rng), an Albumentations pipeline, or a list of these."
        )
    name = _name_of(item)
    try:
        inspect.signature(item).bind("sample", "rng")
    except (TypeError, ValueError):  # A function that is written in C may have no signature.
        raise UserError(
            f"The augmentation {name} must take two arguments: a TrainingSample and a NumPy "
            "random generator. Define it with (sample, rng)."
        ) from None
    return PythonAugmentation(item, name)


def _name_of(function: Any) -> str:
    """Returns a function's name, or the class name of another callable object."""
    if isinstance(function, functools.partial):
        return _name_of(function.func)
    return getattr(function, "__name__", type(function).__name__)

"""Checks the `callbacks` that a user gives to `fit`."""

from collections.abc import Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.engine.callbacks.interface import Callback


def check_callbacks(callbacks: object) -> None:
    """Raises `UserError` unless `callbacks` is a list of `Callback` objects."""
    if not isinstance(callbacks, Sequence):
        raise UserError(f"callbacks is {callbacks!r}. Give a list, such as [MyCallback()].")
    for callback in callbacks:
        if isinstance(callback, type) and issubclass(callback, Callback):
            name = callback.__name__
            raise UserError(f"callbacks holds the class {name}. Give an object of it: {name}().")
        if not isinstance(callback, Callback):
            raise UserError(
                f"callbacks holds {callback!r}. Give objects of your own subclass of "
                "object_detection.Callback."
            )
        _refuse_unknown_events(callback)


def _refuse_unknown_events(callback: Callback) -> None:
    """Raises `UserError` if a callback's only `on_` methods are ones that no run calls.

    Other libraries have events such as `on_epoch_end`, and such a method would silently do nothing.
    """
    events = [name for name in vars(Callback) if name.startswith("on_")]
    kind = type(callback)
    unknown = [name for name in dir(kind) if name.startswith("on_") and name not in events]
    if unknown and all(getattr(kind, name) is getattr(Callback, name) for name in events):
        raise UserError(
            f"{kind.__name__}.{unknown[0]} would never be called. A callback's methods are "
            f"{', '.join(events)}."
        )

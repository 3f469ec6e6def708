"""Checks the `callbacks` that a user gives to `fit`."""

import logging
from collections.abc import Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.engine.callbacks.interface import Callback

logger = logging.getLogger(__name__)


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
        _check_event_names(callback)


def _check_event_names(callback: Callback) -> None:
    """Warns of `on_` methods that no run calls, and raises `UserError` if there are no others.

    Other libraries have events such as `on_epoch_end`, and such a method would silently do nothing.
    Beside known events it is only a warning, because the callback may call the method itself.
    """
    events = [name for name in vars(Callback) if name.startswith("on_")]
    kind = type(callback)
    unknown = [name for name in dir(kind) if name.startswith("on_") and name not in events]
    if not unknown:
        return
    problem = (
        f"{kind.__name__} has {', '.join(unknown)}, which a run never calls. A callback's methods "
        f"are {', '.join(events)}."
    )
    if all(getattr(kind, name) is getattr(Callback, name) for name in events):
        raise UserError(problem)
    logger.warning("%s", problem)

"""Checks the `callbacks` that a user gives to `fit`."""

import logging
from collections.abc import Sequence

from object_detection._src.base.errors import UserError
from object_detection._src.engine.callbacks.interface import Callback

logger = logging.getLogger(__name__)


def check_callbacks(callbacks: object) -> None:
    """Raises `UserError` unless `callbacks` is a list of `Callback` objects."""
    if not isinstance(callbacks, Sequence):
        raise UserError(
            "The argument callbacks must be a list, such as [MyCallback()], but it is "
            f"{callbacks!r}."
        )
    for callback in callbacks:
        if isinstance(callback, type) and issubclass(callback, Callback):
            name = callback.__name__
            raise UserError(
                f"The list of callbacks holds the class {name}. Give an instance instead: {name}()."
            )
        if not isinstance(callback, Callback):
            raise UserError(
                f"The list of callbacks holds {callback!r}, which is not a callback. Give "
                "instances of a subclass of object_detection.Callback."
            )
        _check_event_names(callback)


def _check_event_names(callback: Callback) -> None:
    """Reports a callback's `on_...` methods that are not events of `Callback`.

    Other libraries have events such as `on_epoch_end`, and such a method would silently do nothing.
    If the callback overrides no real event, this raises `UserError`. Otherwise it only warns,
    because the callback may call the method itself.
    """
    events = [name for name in vars(Callback) if name.startswith("on_")]
    kind = type(callback)
    unknown = [name for name in dir(kind) if name.startswith("on_") and name not in events]
    if not unknown:
        return
    problem = (
        f"The callback {kind.__name__} defines {', '.join(unknown)}, which training never calls. "
        f"Use these methods instead: {', '.join(events)}."
    )
    if all(getattr(kind, name) is getattr(Callback, name) for name in events):
        raise UserError(problem)
    logger.warning("%s", problem)

"""Changes process-wide settings only while a public call, such as `fit`, is running.

This package runs inside the user's program. When a call ends, the program's own logging
configuration, warning filters and environment variables are restored.
"""

import contextlib
import logging
import os
import sys
import warnings
from collections.abc import Iterator, Mapping

_IRRELEVANT_WARNINGS = (
    r"Image size .* could be decompression bomb",  # Pillow's. `limits.IMAGE_PIXELS` applies.
    r"Statistics for quantized inputs were expected",  # TFLite's, although it has calibration data.
)

# The environment variables that are set during calls, and removed between them.
_call_variables: dict[str, str] = {}


def set_during_calls(variables: Mapping[str, str]) -> None:
    """Sets environment variables that apply only while this package's public functions run.

    The variables take effect at once. They are removed when the running call, such as `fit`,
    returns, and are set again for each later call.
    """
    _call_variables.update(variables)
    os.environ.update(variables)


def variable(name: str) -> str | None:
    """Returns an environment variable's value, or None if it is not set.

    Variables that were given to `set_during_calls` count as set, even while no call is running.
    """
    return os.environ.get(name, _call_variables.get(name))


def wants_tensorflow_log() -> bool:
    """Returns whether the user has enabled TensorFlow's log with TF_CPP_MIN_LOG_LEVEL=0 or 1."""
    return os.environ.get("TF_CPP_MIN_LOG_LEVEL") in ("0", "1")


def quieten_libraries() -> None:
    """Makes TensorFlow, tf2onnx and absl log only errors, until the running public call ends."""
    if not wants_tensorflow_log():
        for logger in _noisy_loggers():
            logger.setLevel(logging.ERROR)


@contextlib.contextmanager
def borrowed_process() -> Iterator[None]:
    """Sets the package's environment variables, log levels and warning filters for a `with` block.

    The earlier settings are restored on exit, except for any that a user's callback or a newly
    imported library changed in the block. Two such blocks must not overlap, and `console.console`
    ensures that they do not.
    """
    with _environment(), _library_loggers(), _root_logger(), _warning_filters():
        yield


@contextlib.contextmanager
def _environment() -> Iterator[None]:
    for name, value in list(_call_variables.items()):
        if name in os.environ:  # The user has set it since the last call.
            del _call_variables[name]
        else:
            os.environ[name] = value
    try:
        yield
    finally:
        for name, value in _call_variables.items():
            if os.environ.get(name) == value:
                del os.environ[name]


@contextlib.contextmanager
def _library_loggers() -> Iterator[None]:
    levels = {logger: logger.level for logger in _noisy_loggers()}
    quieten_libraries()
    try:
        yield
    finally:
        for logger in _noisy_loggers():
            logger.setLevel(levels.get(logger, logging.NOTSET))


def _noisy_loggers() -> list[logging.Logger]:
    """Returns the loggers of TensorFlow, tf2onnx and absl, whose warnings users cannot act on."""
    names = ["tensorflow", "tf2onnx"]
    if "absl.logging" in sys.modules:  # It must create its logger itself, with a class of its own.
        names.append("absl")
    return [logging.getLogger(name) for name in names]


@contextlib.contextmanager
def _root_logger() -> Iterator[None]:
    """Gives the root logger a temporary handler, so that libraries do not configure logging.

    TensorFlow logs through absl, which calls `logging.basicConfig` if the root has no handler. The
    program's own later call of `basicConfig` would then have no effect.
    """
    handler = logging.lastResort
    if logging.root.handlers or handler is None:
        yield
        return
    logging.root.addHandler(handler)
    try:
        yield
    finally:
        logging.root.removeHandler(handler)


@contextlib.contextmanager
def _warning_filters() -> Iterator[None]:
    added = []
    for message in _IRRELEVANT_WARNINGS:
        warnings.filterwarnings("ignore", message)
        added.append(warnings.filters[0])
    try:
        yield
    finally:
        # `catch_warnings` would also remove the filters that others have added in the meantime.
        warnings.filters[:] = [  # type: ignore[index]
            entry for entry in warnings.filters if entry not in added
        ]

"""Imports and configures TensorFlow, and imports optional dependencies."""

import contextlib
import gc
import importlib.util
import logging
import os
import platform
import sys
import tempfile
from collections.abc import Iterator
from typing import Any

import psutil

from object_detection._src.base import guest, machine
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.wording import flag

logger = logging.getLogger(__name__)

# Substrings of the `ONEDNN_MAX_CPU_ISA` values that allow bfloat16 instructions.
_BFLOAT16_ISAS = ("BF16", "FP16", "AMX", "AVX10")
_ONEDNN_NOTICE = (b"oneDNN custom operations are on", b"before absl::InitializeLog()")
_STDERR = 2  # The file descriptor.
# The module through which TensorFlow imports Keras at start-up. It tolerates an ImportError.
_KERAS_ENTRY = "keras.src.optimizers"


def optional_module(name: str, extra: str) -> Any:
    """Imports and returns the optional dependency `name`.

    Raises:
        UserError: If the import fails. The message tells the user to run `pip install ".[EXTRA]"`,
            where EXTRA is the argument `extra`.
    """
    try:
        return importlib.import_module(name)
    except ImportError as error:
        is_intel_mac = sys.platform == "darwin" and platform.machine() == "x86_64"
        if extra == "tflite" and is_intel_mac:
            raise UserError(
                "TFLite files need LiteRT, which has no build for an Intel Mac. Export with "
                f"{flag('format', 'onnx')}, or use another machine."
            ) from None
        raise UserError(
            f"This operation needs the {extra} extra, which is not installed ({error}). In the "
            f'folder that you installed from, run: pip install ".[{extra}]"'
        ) from None


def start_tensorflow(*, own_process: bool = True) -> None:
    """Imports TensorFlow, configured for speed and for quiet logs.

    Environment variables that the user has set are not overridden. If a user's program has already
    imported TensorFlow, the memory and thread settings still apply, provided that no op has run.

    Args:
        own_process: True if the process is one of this package's command-line programs, which sets
            its environment variables permanently. Pass False inside a user's program. The variables
            are then set only while a public function, such as `fit`, is running.

    Raises:
        UserError: If TensorFlow is not installed.
    """
    if "tensorflow" in sys.modules:
        if not own_process:
            with console():
                guest.set_during_calls(_not_set(_first_op_settings()))
        return
    if importlib.util.find_spec("tensorflow") is None:
        raise UserError(
            "This operation needs TensorFlow, which is not installed. Only .onnx and .tflite "
            "models can be run without TensorFlow. To install it, run `pip install .` in the "
            "folder that you installed from."
        )
    logger.info("Loading TensorFlow")
    settings = _not_set(_import_settings() | _first_op_settings())
    with contextlib.ExitStack() as stack:
        stack.enter_context(_fast_import())
        if own_process:
            os.environ.update(settings)
            stack.callback(gc.freeze)  # Later collections then skip TensorFlow's objects.
            if uses_onednn():
                stack.enter_context(_without_onednn_notice())
        else:
            stack.enter_context(console())  # Restores the environment, unless inside an API call.
            guest.set_during_calls(settings)
        tf = importlib.import_module("tensorflow")
        tf.get_logger()  # The first call sets the logger's level.
        guest.quieten_libraries()


def uses_onednn() -> bool:
    """Returns whether TensorFlow runs its CPU ops through the oneDNN library."""
    setting = guest.variable("TF_ENABLE_ONEDNN_OPTS")
    if setting is not None:
        return setting.lower() in ("1", "true")
    return sys.platform == "win32" or machine.has_avx512()  # TensorFlow's own default.


def has_fast_bfloat16() -> bool:
    """Returns whether TensorFlow uses the processor's instructions for bfloat16."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    is_allowed = limit in ("", "ALL", "DEFAULT") or any(name in limit for name in _BFLOAT16_ISAS)
    return machine.has_bfloat16() and uses_onednn() and is_allowed


def _not_set(variables: dict[str, str]) -> dict[str, str]:
    """Returns the entries of `variables` that are not already set in the environment."""
    return {name: value for name, value in variables.items() if name not in os.environ}


def _first_op_settings() -> dict[str, str]:
    """Returns defaults for the environment variables that TensorFlow reads at its first op."""
    settings = {
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        # Reuse freed tensor memory. Allocating it from the system again costs a quarter of a step.
        "TF_CPU_ALLOCATOR_USE_BFC": "true",
        "TF_CPU_BFC_MEM_LIMIT_IN_MB": str(psutil.virtual_memory().total // 2**20),
    }
    cores = machine.cores()
    if cores < machine.visible_cores():
        settings["TF_NUM_INTRAOP_THREADS"] = str(cores)
    return settings


def _import_settings() -> dict[str, str]:
    """Returns defaults for the environment variables that TensorFlow reads when it is imported."""
    settings = {"TF_CPP_MIN_LOG_LEVEL": "3"}
    # Without AVX-512, oneDNN runs some convolutions on a reference kernel, a hundred times slower.
    if machine.has_avx512():
        limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
        is_avx512_disabled = limit == "AVX" or limit.startswith(("SSE", "AVX2"))
        if is_avx512_disabled:
            settings["TF_ENABLE_ONEDNN_OPTS"] = "0"
        else:
            settings["TF_ENABLE_ONEDNN_OPTS"] = "1"
    elif sys.platform == "win32":  # On Windows, TensorFlow turns oneDNN on for any processor.
        settings["TF_ENABLE_ONEDNN_OPTS"] = "0"
    return settings


@contextlib.contextmanager
def _fast_import() -> Iterator[None]:
    """Speeds up an `import tensorflow` inside the `with` block by a third.

    It pauses garbage collection, and defers the import of Keras, which would also import pyplot.
    TensorFlow still imports Keras when a program first uses it.
    """
    was_collecting = gc.isenabled()
    gc.disable()
    defers_keras = _KERAS_ENTRY not in sys.modules
    if defers_keras:
        sys.modules[_KERAS_ENTRY] = None  # type: ignore[assignment]  # Its import then fails.
    try:
        yield
    finally:
        if defers_keras:
            del sys.modules[_KERAS_ENTRY]
        if not gc.get_freeze_count():
            # This moves the new objects to the oldest generation, which spares two scans of them.
            gc.freeze()
            gc.unfreeze()
        if was_collecting:
            gc.enable()


@contextlib.contextmanager
def _without_onednn_notice() -> Iterator[None]:
    """Captures C-level stderr in the `with` block, then prints it without the oneDNN notice.

    A log level cannot hide that notice, because TensorFlow prints it before reading the level.
    """
    with tempfile.TemporaryFile() as held:
        original = os.dup(_STDERR)
        os.dup2(held.fileno(), _STDERR)
        try:
            yield
        finally:
            os.dup2(original, _STDERR)
            os.close(original)
            held.seek(0)
            for line in held:
                if not any(part in line for part in _ONEDNN_NOTICE):
                    os.write(_STDERR, line)

"""Loads TensorFlow, and the packages that only some features need."""

import contextlib
import gc
import importlib.util
import logging
import os
import sys
from collections.abc import Iterator
from typing import Any

import psutil

from object_detection._src.base import machine
from object_detection._src.base.errors import UserError

logger = logging.getLogger(__name__)

_BFLOAT16_ISAS = ("BF16", "FP16", "AMX", "AVX10")  # Parts of oneDNN's names for them.


def optional_module(name: str, extra: str) -> Any:
    try:
        return importlib.import_module(name)
    except ImportError as error:
        raise UserError(
            f"This needs the {extra} extra ({error}). In the folder that you installed from, "
            f"run: pip install '.[{extra}]'"
        ) from None


def start_tensorflow(*, own_process: bool = True) -> None:
    """Imports TensorFlow, set up for speed and silence. The user's own settings win."""
    if "tensorflow" in sys.modules:
        return
    if importlib.util.find_spec("tensorflow") is None:
        raise UserError(
            "This needs TensorFlow, which is not installed. Without it, .onnx and .tflite files "
            "can be run. For the rest, run `pip install .` in the folder that you installed from."
        )
    logger.info("Loading TensorFlow")
    wants_log = os.environ.get("TF_CPP_MIN_LOG_LEVEL") in ("0", "1")
    for name, value in _settings().items():
        os.environ.setdefault(name, value)
    with _lean_import() if own_process else contextlib.nullcontext():
        tf = importlib.import_module("tensorflow")
    if not wants_log:
        tf.get_logger().setLevel(logging.ERROR)


def uses_onednn() -> bool:
    if (setting := os.environ.get("TF_ENABLE_ONEDNN_OPTS")) is not None:
        return setting.lower() in ("1", "true")
    return sys.platform == "win32" or machine.has_avx512()  # TensorFlow's own default.


def has_fast_bfloat16() -> bool:
    """Returns whether TensorFlow uses the processor's instructions for bfloat16."""
    limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
    is_allowed = limit in ("", "ALL", "DEFAULT") or any(name in limit for name in _BFLOAT16_ISAS)
    return machine.has_bfloat16() and uses_onednn() and is_allowed


def _settings() -> dict[str, str]:
    settings = {
        "TF_CPP_MIN_LOG_LEVEL": "3",
        "TF_FORCE_GPU_ALLOW_GROWTH": "true",
        # Reuse tensors' memory. Taking it from the system anew costs a quarter of a step.
        "TF_CPU_ALLOCATOR_USE_BFC": "true",
        "TF_CPU_BFC_MEM_LIMIT_IN_MB": str(psutil.virtual_memory().total // 2**20),
    }
    # Without AVX-512, oneDNN runs some convolutions on a reference kernel, a hundred times slower.
    if machine.has_avx512():
        limit = os.environ.get("ONEDNN_MAX_CPU_ISA", "").upper()
        is_held_back = limit == "AVX" or limit.startswith(("SSE", "AVX2"))
        settings["TF_ENABLE_ONEDNN_OPTS"] = "0" if is_held_back else "1"
    elif sys.platform == "win32":  # There, TensorFlow turns it on for any processor.
        settings["TF_ENABLE_ONEDNN_OPTS"] = "0"
    if (cores := machine.cores()) < machine.visible_cores():
        settings["TF_NUM_INTRAOP_THREADS"] = str(cores)
    return settings


@contextlib.contextmanager
def _lean_import() -> Iterator[None]:
    """Saves a third of the import: no Keras (nor the pyplot that it loads), and no collections."""
    sys.modules["keras"] = None  # type: ignore[assignment]  # TensorFlow goes on without it.
    gc.disable()
    try:
        yield
    finally:
        del sys.modules["keras"]
        gc.freeze()
        gc.enable()

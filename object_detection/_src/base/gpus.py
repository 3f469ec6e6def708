"""Detects whether training would run on a GPU, without importing TensorFlow if there is none."""

import importlib.metadata
import os
import shutil
import sys

from object_detection._src.base.runtime import start_tensorflow

_DEVICE_FILES = ("/dev/nvidiactl", "/dev/nvhost-gpu", "/dev/dxg", "/dev/kfd")  # Jetson, WSL, AMD.


def can_use_gpu() -> bool:
    """Returns whether TensorFlow sees a GPU.

    Only TensorFlow can tell for certain, so it is imported unless a cheap check rules a GPU out.
    """
    if "tensorflow" not in sys.modules and not _may_have_gpu():
        return False
    start_tensorflow(own_process=False)
    return bool(sys.modules["tensorflow"].config.get_visible_devices("GPU"))


def _may_have_gpu() -> bool:
    """Returns whether a GPU driver or plug-in seems present, without importing TensorFlow."""
    if sys.platform == "darwin":
        return any(True for _ in importlib.metadata.distributions(name="tensorflow-metal"))
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return bool(shutil.which("nvidia-smi")) or any(map(os.path.exists, _DEVICE_FILES))

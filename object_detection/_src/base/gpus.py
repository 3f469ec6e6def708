"""Finds out whether training would run on a GPU, without loading TensorFlow where it cannot."""

import importlib.metadata
import os
import shutil
import sys

from object_detection._src.base.runtime import start_tensorflow

_DEVICE_FILES = ("/dev/nvidiactl", "/dev/nvhost-gpu", "/dev/dxg", "/dev/kfd")  # Jetson, WSL, AMD.


def can_use_gpu() -> bool:
    """Only TensorFlow knows whether it can use a GPU, so it is asked if there may be one."""
    if "tensorflow" not in sys.modules and not _may_have_gpu():
        return False
    start_tensorflow(own_process=False)
    return bool(sys.modules["tensorflow"].config.get_visible_devices("GPU"))


def _may_have_gpu() -> bool:
    if sys.platform == "darwin":
        return any(True for _ in importlib.metadata.distributions(name="tensorflow-metal"))
    if os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        return False
    return bool(shutil.which("nvidia-smi")) or any(map(os.path.exists, _DEVICE_FILES))

"""Identifies the CPU or GPU that a run will use, and tests that a GPU works."""

import os
import shutil
import subprocess
import sys
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import host_bytes
from object_detection._src.base.progress import size

_INSTALL_CUDA = 'In the folder that you installed from, run: pip install ".[gpu]"'
_ON_CPU = "To run on the CPU, set the environment variable CUDA_VISIBLE_DEVICES=-1."


@dataclass(frozen=True)
class Device:
    """The CPU or GPU that a run computes on."""

    name: str
    memory_bytes: int


@dataclass(frozen=True)
class Gpu:
    """An installed GPU, as `nvidia-smi` reports it."""

    name: str
    driver: str
    memory_bytes: int


def check_device(findings: Findings) -> Device:
    """Returns the device that the run will use, and reports a GPU that is broken or unused."""
    gpus = tf.config.get_visible_devices("GPU")
    cards = installed_gpus()
    device = Device("the CPU", host_bytes())
    if gpus:
        # Which card is first depends on the environment, so assume the one with most memory.
        card = max(cards, key=lambda card: card.memory_bytes, default=None)
        if card:
            device = Device(card.name, card.memory_bytes)
        else:
            device = Device("a GPU", device.memory_bytes)
        try:
            trial_convolution()
        except tf.errors.OpError as error:
            findings.error(
                f"A test convolution on {device.name} failed: "
                f"{error.message.strip()[:300]}\n{_versions(cards)} Update the GPU driver. "
                f"{_INSTALL_CUDA}\n{_ON_CPU}"
            )
    elif cards and os.environ.get("CUDA_VISIBLE_DEVICES") in ("", "-1"):
        findings.note(f"The GPU {cards[0].name} is not used, because CUDA_VISIBLE_DEVICES hides it")
    elif cards:
        advice = f"TensorFlow needs the CUDA libraries and a recent driver. {_INSTALL_CUDA}"
        if sys.platform == "win32":
            advice = "TensorFlow has no GPU support on native Windows. Run it under WSL 2."
        elif not tf.test.is_built_with_cuda():
            advice = f"This TensorFlow build has no CUDA support, so uninstall it. {_INSTALL_CUDA}"
        findings.warn(
            f"The GPU {cards[0].name} is installed, but TensorFlow cannot use it, so the CPU is "
            f"used. {_versions(cards)} {advice}"
        )
    findings.note(
        f"Device: {device.name}, {size(device.memory_bytes)}, TensorFlow {tf.__version__}"
    )
    return device


def trial_convolution() -> None:
    """Runs a tiny convolution, which raises `tf.errors.OpError` if CUDA or cuDNN is broken."""
    tf.nn.conv2d(tf.ones([1, 8, 8, 3]), tf.ones([3, 3, 3, 4]), 1, "SAME").numpy()


def installed_gpus() -> list[Gpu]:
    """Returns the GPUs that `nvidia-smi` lists, including any that TensorFlow cannot see."""
    program = shutil.which("nvidia-smi")
    if not program:
        return []
    query = [
        program,
        "--query-gpu=name,driver_version,memory.total",
        "--format=csv,noheader,nounits",
    ]
    try:
        result = subprocess.run(query, capture_output=True, text=True, timeout=10, check=True)
        rows = [line.rsplit(", ", 2) for line in result.stdout.splitlines()]
        return [Gpu(name, driver, int(mebibytes) * 2**20) for name, driver, mebibytes in rows]
    except (OSError, ValueError, subprocess.SubprocessError):
        return []


def _versions(cards: list[Gpu]) -> str:
    """Returns a sentence with the versions of TensorFlow and of the GPU driver."""
    driver = cards[0].driver if cards else "unknown"
    return f"TensorFlow's version is {tf.__version__}, and the driver's is {driver}."

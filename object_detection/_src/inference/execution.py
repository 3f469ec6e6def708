"""Defines the options for running a model: the device, the precision and the batch size."""

import re
from dataclasses import dataclass
from typing import Annotated

from typing_extensions import TypedDict

from object_detection._src.base.errors import UserError
from object_detection._src.base.options import Flag
from object_detection._src.base.wording import flag

CPU = "cpu"
GPU = "gpu"
MAX_BATCH_SIZE = 1024
_DEVICE = re.compile(r"(?P<kind>[a-z][a-z0-9_]*)(:(?P<index>[0-9]+))?")


class ExecutionOptions(TypedDict, total=False):
    """The options for running a loaded model: device, batch size and precision."""

    device: Annotated[str | int | None, Flag("DEVICE")]
    """The device to run on: "cpu", "gpu", or one of several GPUs, such as "gpu:1". For an ONNX
    file, it may also be an execution provider of ONNX Runtime, such as "tensorrt" or "coreml". By
    default a GPU is used if there is one."""
    batch_size: Annotated[int | None, Flag("N", int)]
    """The number of images, video frames or tiles to run at once. By default it is chosen for the
    device."""
    mixed_precision: Annotated[bool | None, Flag()]
    """Compute in 16-bit floats. By default this is on only for a CPU with bfloat16 instructions,
    and only for models that run faster with it."""


@dataclass(frozen=True)
class Device:
    """The device that a user chose for inference: the CPU, a GPU or an ONNX Runtime provider."""

    kind: str  # `CPU`, `GPU`, or the lower-case name of an execution provider of ONNX Runtime.
    index: int = 0  # Among the devices of that kind.

    @classmethod
    def parse(cls, given: str | int) -> "Device":
        """Parses a device's name. As in PyTorch, "cuda:1" and the number 1 both mean "gpu:1"."""
        text = str(given).strip().lower().removeprefix("/").removeprefix("device:")
        if text.isascii() and text.isdecimal():
            return cls(GPU, int(text))
        match = _DEVICE.fullmatch(text)
        if match is None or isinstance(given, bool):
            raise UserError(
                f"{flag('device')} is {given!r}. Give one device, such as cpu, gpu or gpu:1."
            )
        kind = match["kind"]
        if kind == "cuda":
            kind = GPU
        return cls(kind, int(match["index"] or 0))

    def __str__(self) -> str:
        if self.index:
            return f"{self.kind}:{self.index}"
        return self.kind


@dataclass(frozen=True)
class Execution:
    """The device, batch size and precision to run a model with, from checked `ExecutionOptions`.

    A field is None if the user did not set it. A default that suits the model is then used.
    """

    device: Device | None = None
    batch_size: int | None = None
    mixed_precision: bool | None = None

    @classmethod
    def from_options(cls, options: ExecutionOptions) -> "Execution":
        """Validates a user's options, and raises `UserError` for an invalid value."""
        device = None
        given_device = options.get("device")
        if given_device is not None:
            device = Device.parse(given_device)
        batch_size = options.get("batch_size")
        if batch_size is not None and batch_size not in range(1, MAX_BATCH_SIZE + 1):
            raise UserError(
                f"{flag('batch_size')} is {batch_size!r}. It must be a whole number from 1 to "
                f"{MAX_BATCH_SIZE}."
            )
        if batch_size is not None:
            batch_size = int(batch_size)
        return cls(device, batch_size, options.get("mixed_precision"))


DEFAULT_EXECUTION = Execution()

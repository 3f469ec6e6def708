"""Chooses the device, the precision and the batch size for a model that runs in TensorFlow."""

import contextlib
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import has_fast_bfloat16
from object_detection._src.base.wording import flag
from object_detection._src.inference.execution import CPU, GPU, Device, Execution

# Limits on the default batch size: the total input pixels, and the number of images. On a CPU,
# batches help only with small inputs, whose ops are too short to keep several cores busy.
_GPU_BATCH_PIXELS = 8 * 640 * 640
_MAX_GPU_BATCH_SIZE = 16
_CPU_BATCH_PIXELS = 4 * 320 * 320
_MAX_CPU_BATCH_SIZE = 4


@dataclass(frozen=True)
class Placement:
    """The TensorFlow device that holds a model's weights and runs the model."""

    name: str  # Such as "GPU:0".
    is_gpu: bool

    @classmethod
    def of(cls, device: Device | None) -> "Placement":
        """Returns the requested device. The default is the first GPU if there is one, or the CPU.

        Raises:
            UserError: If TensorFlow has no such device.
        """
        num_gpus = len(tf.config.get_visible_devices("GPU"))
        if device is None and num_gpus:
            device = Device(GPU)
        if device is None or device == Device(CPU):
            return cls("CPU:0", is_gpu=False)
        if device.kind == GPU and device.index < num_gpus:
            return cls(f"GPU:{device.index}", is_gpu=True)
        choices = ", ".join([CPU, *(f"{GPU}:{index}" for index in range(num_gpus))])
        advice = ""
        if device.kind == GPU and not num_gpus:
            advice = ' For an NVIDIA GPU, run `pip install ".[gpu]"` on Linux or in WSL.'
        elif device.kind not in (CPU, GPU):
            advice = " Execution providers of ONNX Runtime apply only to .onnx files."
        raise UserError(
            f"{flag('device', str(device))} is not available. This model runs in TensorFlow, which "
            f"has these devices here: {choices}.{advice}"
        )

    def scope(self) -> contextlib.AbstractContextManager[object]:
        """Returns a context in which variables are created and ops are run on this device."""
        return tf.device(self.name)


def choose_dtype(
    placement: Placement, execution: Execution, findings: Findings, *, predicts_in_bfloat16: bool
) -> tf.DType:
    """Returns the dtype in which a model runs its convolutions and matrix products in inference.

    On a GPU, the dtype is float16 if `execution.mixed_precision` is True, and otherwise float32.

    On a CPU, the dtype is bfloat16 if both of the following hold, and otherwise float32:

    - The CPU has bfloat16 instructions, and TensorFlow uses them, which needs oneDNN to be on.
    - `execution.mixed_precision` is True, or it is None and `predicts_in_bfloat16` is True.

    `predicts_in_bfloat16` says whether this model runs faster in bfloat16. If mixed precision is
    requested on a CPU that cannot provide it, a warning is added to `findings`.
    """
    if execution.mixed_precision is False:
        return tf.float32
    if placement.is_gpu:
        if execution.mixed_precision:
            return tf.float16
        return tf.float32
    if not has_fast_bfloat16():
        if execution.mixed_precision:
            findings.warn(
                f"{flag('mixed_precision', True)} has no effect, because this processor has no "
                "instructions for bfloat16, or TensorFlow's oneDNN settings prevent their use."
            )
        return tf.float32
    if execution.mixed_precision or predicts_in_bfloat16:
        return tf.bfloat16
    return tf.float32


def choose_batch_size(input_pixels: int | None, placement: Placement, execution: Execution) -> int:
    """Returns the number of images to run at once.

    `input_pixels` is the area of the model's largest input, or None if there is no such bound.
    """
    if execution.batch_size is not None:
        return execution.batch_size
    if input_pixels is None:
        return 1
    if placement.is_gpu:
        size = min(_GPU_BATCH_PIXELS // input_pixels, _MAX_GPU_BATCH_SIZE)
    else:
        size = min(_CPU_BATCH_PIXELS // input_pixels, _MAX_CPU_BATCH_SIZE)
    return max(size, 1)

"""Chooses a training step's precision, XLA compilation and batch format for the device."""

import dataclasses

import tensorflow as tf

from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import has_fast_bfloat16, uses_onednn
from object_detection._src.engine.acceleration import Acceleration
from object_detection._src.loader.augmentation_builder import keeps_pixel_range, most_images_joined
from object_detection._src.loader.batches import BatchFormat
from object_detection._src.loader.resizers import Resizer
from object_detection._src.ops.graphs import compiles_on_cpu
from object_detection.protos.train_pb2 import TrainConfig

# The lowest compute capabilities whose tensor cores support float16 and bfloat16.
_MIN_FLOAT16_CAPABILITY = (7, 0)
_MIN_BFLOAT16_CAPABILITY = (8, 0)
_STEPS_PER_CALL = 4
_SIZE_MULTIPLE = 64
# This is capped so that one crowded image does not make every step pay for a large padding.
_MAX_INITIAL_OBJECT_ROWS = 128


def gpus() -> dict[str, tuple[int, int]]:
    """Returns each visible GPU's CUDA compute capability as (major, minor), by device name.

    A GPU that is not from NVIDIA gets (0, 0).
    """
    capabilities = {}
    for index, gpu in enumerate(tf.config.get_visible_devices("GPU")):
        properties = tf.config.experimental.get_device_details(gpu)
        capabilities[f"GPU:{index}"] = properties.get("compute_capability", (0, 0))
    return capabilities


def choose_acceleration(
    config: TrainConfig,
    resizer: Resizer,
    findings: Findings,
    *,
    replicas: int = 1,
    most_objects: int = 0,
    trains_in_bfloat16: bool = False,
    predicts_in_bfloat16: bool = False,
) -> Acceleration:
    """Chooses the step's precision, compilation and batch format.

    Args:
        config: The training config, which allows or forbids mixed precision and XLA.
        resizer: The model's image resizer. XLA compiles the step only if the resizer gives a fixed
            input size.
        findings: Receives notes on the choice, and on settings that have no effect.
        replicas: The number of devices that share each batch.
        most_objects: The largest known number of objects in one training record.
        trains_in_bfloat16: Whether the model should train in bfloat16 on a CPU that supports it.
        predicts_in_bfloat16: Whether a run that trains in bfloat16 on a CPU evaluates in it too.
    """
    cards = gpus()
    if not cards:
        on_cpu = _cpu_acceleration(config, findings, trains_in_bfloat16=trains_in_bfloat16)
        if predicts_in_bfloat16:
            return dataclasses.replace(on_cpu, evaluation_dtype=on_cpu.dtype)
        return on_cpu
    capability = min(cards.values())
    dtype = tf.float32
    if config.mixed_precision and config.use_bfloat16 and capability >= _MIN_BFLOAT16_CAPABILITY:
        dtype = tf.bfloat16
    elif config.mixed_precision and capability >= _MIN_FLOAT16_CAPABILITY:
        dtype = tf.float16
    if config.use_bfloat16 and dtype != tf.bfloat16:
        findings.note(
            "use_bfloat16 has no effect: it needs mixed_precision and an Ampere or later GPU"
        )
    compiles = config.jit_compile and resizer.output_size is not None
    compilation = "not compiled"
    if compiles:
        compilation = "compiled with XLA"
    elif config.jit_compile:
        compilation = "not compiled, because the input size varies"
    findings.note(f"Training step: in {dtype.name}, {compilation}")
    object_rows = None
    if compiles:
        object_rows = _object_rows(config, most_objects)
    device = None
    if replicas == 1:
        device = next(iter(cards))
    batch_format = BatchFormat(
        as_bytes=keeps_pixel_range(config.data_augmentation_options),
        object_rows=object_rows,
        size_multiple=_SIZE_MULTIPLE,
        device=device,
        ahead=_STEPS_PER_CALL,
    )
    return Acceleration(
        compiles=compiles,
        compiles_nms=config.jit_compile,
        dtype=dtype,
        steps_between_reads=_STEPS_PER_CALL,
        batch_format=batch_format,
    )


def _cpu_acceleration(
    config: TrainConfig, findings: Findings, *, trains_in_bfloat16: bool
) -> Acceleration:
    """Returns the settings for a CPU: bfloat16 where allowed and faster, or else float32."""
    if config.mixed_precision and trains_in_bfloat16 and has_fast_bfloat16():
        findings.note("Training step: in bfloat16")
        return Acceleration(dtype=tf.bfloat16, for_cpu=True)
    reason = "this processor has no instructions for bfloat16"
    if not config.mixed_precision:
        reason = "mixed_precision is false"
    elif has_fast_bfloat16():
        reason = "on a CPU this model trains in float32"
    for name in ("mixed_precision", "use_bfloat16"):
        if config.HasField(name) and getattr(config, name):
            findings.note(f"{name} has no effect: {reason}")
    fuses_norms = config.jit_compile and not uses_onednn() and compiles_on_cpu()
    return Acceleration(for_cpu=True, fuses_norms=fuses_norms)


def _object_rows(config: TrainConfig, most_objects: int) -> int:
    """Returns the number of objects that each image's ground-truth tensors are padded to.

    An XLA-compiled step needs fixed shapes. The result is `most_objects`, times the number of
    images that an augmentation such as mosaic can combine, plus one for padding. This is rounded up
    to a multiple of 8, and capped at `_MAX_INITIAL_OBJECT_ROWS`.
    """
    rows = most_objects * most_images_joined(config.data_augmentation_options) + 1
    rounded_up = rows + -rows % 8
    return min(rounded_up, _MAX_INITIAL_OBJECT_ROWS)

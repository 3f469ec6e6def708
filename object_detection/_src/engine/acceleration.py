"""Chooses how a step runs on the device at hand: compiled or not, and in which precision."""

from dataclasses import dataclass, field

import tensorflow as tf

from object_detection._src.base.findings import Findings
from object_detection._src.base.runtime import has_fast_bfloat16, uses_onednn
from object_detection._src.pipeline.augmentation_builder import (
    keeps_pixel_range,
    most_images_joined,
)
from object_detection._src.pipeline.batches import BatchFormat
from object_detection._src.pipeline.resizers import Resizer
from object_detection.protos.train_pb2 import TrainConfig

# The compute capabilities from which tensor cores take each type.
_FLOAT16_FROM = (7, 0)
_BFLOAT16_FROM = (8, 0)
_STEPS_PER_CALL = 4
_SIZE_MULTIPLE = 64
_MOST_FIRST_ROWS = 128  # One crowded image must not make every step pay for its rows.


@dataclass(frozen=True)
class Acceleration:
    """How a training step is run. The defaults suit any device."""

    compiles: bool = False  # With XLA.
    compiles_nms: bool = False  # Even where the rest is not, so that it stays on the device.
    dtype: tf.DType = tf.float32  # Of convolutions and activations. Weights are always float32.
    evaluation_dtype: tf.DType = tf.float32  # The same, for the evaluations during training.
    for_cpu: bool = False  # Layers take the forms that are faster on a CPU.
    fuses_norms: bool = False  # XLA compiles each batch norm together with its activation.
    steps_between_reads: int = 1  # Steps that are queued on the device before results are read.
    batch_format: BatchFormat = field(default_factory=BatchFormat)


def gpus() -> dict[str, tuple[int, int]]:
    """Returns each GPU's compute capability by its name. Other makers' cards have none."""
    details = map(tf.config.experimental.get_device_details, tf.config.get_visible_devices("GPU"))
    return {f"GPU:{i}": card.get("compute_capability", (0, 0)) for i, card in enumerate(details)}


def choose_acceleration(
    config: TrainConfig,
    resizer: Resizer,
    findings: Findings,
    *,
    replicas: int = 1,
    most_objects: int = 0,
    gains_from_bfloat16: bool = False,
) -> Acceleration:
    """Chooses the step's precision, compilation and batch format.

    Args:
        config: The settings that allow or forbid each.
        resizer: The model's resizer. Only a step on images of one size is compiled.
        findings: Is told the choice, and the settings that have no effect.
        replicas: The number of devices that share each batch.
        most_objects: The most objects that a record is known to have.
        gains_from_bfloat16: Whether the model is faster in bfloat16 on a CPU that has it.
    """
    cards = gpus()
    if not cards:
        return _cpu_acceleration(config, findings, gains_from_bfloat16=gains_from_bfloat16)
    capability = min(cards.values())
    dtype = tf.float32
    if config.mixed_precision and config.use_bfloat16 and capability >= _BFLOAT16_FROM:
        dtype = tf.bfloat16
    elif config.mixed_precision and capability >= _FLOAT16_FROM:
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
        compilation = "not compiled, because the images' size varies"
    findings.note(f"Step: in {dtype.name}, {compilation}")
    batch_format = BatchFormat(
        as_bytes=keeps_pixel_range(config.data_augmentation_options),
        object_rows=_object_rows(config, most_objects) if compiles else None,
        size_multiple=_SIZE_MULTIPLE,
        device=next(iter(cards)) if replicas == 1 else None,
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
    config: TrainConfig, findings: Findings, *, gains_from_bfloat16: bool
) -> Acceleration:
    if config.mixed_precision and gains_from_bfloat16 and has_fast_bfloat16():
        findings.note("Step: in bfloat16")
        return Acceleration(dtype=tf.bfloat16, for_cpu=True, evaluation_dtype=tf.bfloat16)
    reason = "this processor has no instructions for bfloat16"
    if not config.mixed_precision:
        reason = "mixed_precision is false"
    elif has_fast_bfloat16():
        reason = "on a CPU this model trains in float32"
    for name in ("mixed_precision", "use_bfloat16"):
        if config.HasField(name) and getattr(config, name):
            findings.note(f"{name} has no effect: {reason}")
    may_compile = config.jit_compile and tf.test.is_built_with_xla()
    return Acceleration(for_cpu=True, fuses_norms=may_compile and not uses_onednn())


def _object_rows(config: TrainConfig, most_objects: int) -> int:
    """Returns a multiple of 8 that holds any image's objects, and the batch's row of padding."""
    rows = most_objects * most_images_joined(config.data_augmentation_options) + 1
    return min(rows + -rows % 8, _MOST_FIRST_ROWS)

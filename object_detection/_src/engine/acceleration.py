"""Defines `Acceleration`: how a training step is run on its device."""

from dataclasses import dataclass, field

import tensorflow as tf

from object_detection._src.loader.batches import BatchFormat


@dataclass(frozen=True)
class Acceleration:
    """The settings that speed up a training step: precision, XLA compilation and batch format.

    The default values work on any device.
    """

    compiles: bool = False  # Whether XLA compiles the step.
    # Whether XLA compiles NMS even if the rest of the step is not, to keep NMS on the device.
    compiles_nms: bool = False
    dtype: tf.DType = tf.float32  # For convolutions and activations. Weights are always float32.
    evaluation_dtype: tf.DType = tf.float32  # Replaces `dtype` in the evaluations during training.
    for_cpu: bool = False  # Whether layers use the implementations that are faster on a CPU.
    fuses_norms: bool = False  # XLA compiles each batch norm together with its activation.
    steps_between_reads: int = 1  # Steps that are queued on the device before results are read.
    batch_format: BatchFormat = field(default_factory=BatchFormat)

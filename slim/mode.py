"""What a forward pass is for."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

# Kinds of tensor that are quantized, by the names that their ranges have in TF1's checkpoints.
OUTPUT, WEIGHTS, SUM = "act_quant", "weights_quant", "post_activation_bypass_quant"


@dataclass(frozen=True)
class Mode:
    """Passed down through every layer, so that a layer holds no state but its weights."""

    training: bool
    # int64 scalar: the steps taken so far. With it, batch norm's decay is `warmed_up`.
    step: tf.Tensor | None = None
    # int64 [2]: the seed of dropout and sampling. Without it they differ on each call.
    seed: tf.Tensor | None = None
    # The type that convolutions compute in and return. Other layers keep their input's type.
    dtype: tf.DType = tf.float32
    # Take the forms that are faster on a CPU, such as `winograd.py`. They round differently.
    for_cpu: bool = False
    # Compile large batch norms with XLA. That beats TensorFlow's CPU ops, but not oneDNN's.
    fuses_norms: bool = False
    # Compile the NMS of proposals, whose plain op would make a GPU wait for the host.
    compiles_nms: bool = False
    # Sums a nest of tensors over all replicas, with a gradient. None if there is one replica.
    all_reduce: Callable[[Any], Any] | None = None
    # Whether quantization-aware training is past its delay, or this is for an integer export.
    rounds: bool = False
    # Set by a network that has ranges (`quantization.py`). It takes `quantized`'s arguments.
    quantizer: Callable[[tf.Tensor, str, str, "Mode"], tf.Tensor] | None = None
    _shares: dict[float, tuple[tf.Tensor, tf.Tensor]] = field(default_factory=dict, init=False)

    def quantized(self, x: tf.Tensor, scope: str, kind: str = OUTPUT) -> tf.Tensor:
        """Marks a tensor of the layer at `scope` as one that an integer runtime holds in 8 bits."""
        return self.quantizer(x, scope, kind, self) if self.quantizer else x

    def averaging_shares(self, decay: float) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns a running average's old and new share. All layers use the same graph nodes."""
        if self.step is None:
            return decay, 1 - decay
        if decay not in self._shares:
            kept = warmed_up(decay, self.step)
            self._shares[decay] = kept, 1 - kept
        return self._shares[decay]

    def seed_for(self, name: str) -> tf.Tensor:
        """Returns a stateless seed that differs from those of other names."""
        if self.seed is None:
            return tf.random.uniform([2], maxval=tf.int64.max, dtype=tf.int64)
        return self.seed + tf.constant([zlib.crc32(name.encode()), 0], tf.int64)


INFERENCE = Mode(training=False)


def warmed_up(decay: float, step: tf.Tensor) -> tf.Tensor:
    """Returns the decay for a running average that has seen `step` values.

    With a fixed 0.9997, an average still holds three quarters of its arbitrary first value after
    a thousand steps. This one starts as a copy and covers about the last tenth of the run, until
    that is more than `decay` asks for.
    """
    seen = tf.cast(step, tf.float32)
    return tf.minimum(decay, seen / (seen + 9.0))

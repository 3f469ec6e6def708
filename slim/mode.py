"""The settings of a forward pass: training or inference, dtype, random seed and quantization."""

import contextlib
import zlib
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import tensorflow as tf

# Kinds of tensor that are quantized, by the names that their ranges have in TF1's checkpoints.
OUTPUT = "act_quant"
WEIGHTS = "weights_quant"
SUM = "post_activation_bypass_quant"


@dataclass(frozen=True)
class Mode:
    """The settings of one forward pass.

    Every layer takes a `Mode` as an argument, so that a layer holds no state but its weights.
    """

    training: bool
    # int64 scalar: the training step. If it is set, batch norm's decay follows `warmed_up`.
    step: tf.Tensor | None = None
    # int64 [2]: the seed of dropout and sampling. If it is None, each call draws a new seed.
    seed: tf.Tensor | None = None
    # The dtype that convolutions compute in and return. Other layers keep their input's dtype.
    dtype: tf.DType = tf.float32
    # Whether to use algorithms that are faster on a CPU, such as Winograd's. Rounding differs.
    for_cpu: bool = False
    # Whether the weights never change after tracing. See `preparing_weights`.
    has_final_weights: bool = False
    # Whether to compile large batch norms with XLA. That beats TensorFlow's CPU ops, not oneDNN's.
    fuses_norms: bool = False
    # Whether to compile the NMS of proposals, whose plain op would make a GPU wait for the host.
    compiles_nms: bool = False
    # Sums a nest of tensors over all replicas, with a gradient. None if there is one replica.
    all_reduce: Callable[[Any], Any] | None = None
    # Whether fake quantization is on: after quantization-aware training's delay, or for an integer
    # export.
    rounds: bool = False
    # Applies a network's quantization ranges (`quantization.py`). It takes the arguments of
    # `quantized`, and the mode. None if the network has no ranges.
    quantizer: Callable[[tf.Tensor, str, str, "Mode"], tf.Tensor] | None = None
    _shares: dict[float, tuple[tf.Tensor, tf.Tensor]] = field(default_factory=dict, init=False)

    def preparing_weights(self) -> contextlib.AbstractContextManager[object]:
        """Returns a context for ops that depend only on weights, such as folding in a batch norm.

        If `has_final_weights` is set, meaning that the weights will not change again, these ops run
        once, during tracing, and not for every image.
        """
        if self.has_final_weights:
            return tf.init_scope()
        return contextlib.nullcontext()

    def weight(self, value: tf.Variable | tf.Tensor, dtype: tf.DType | None = None) -> tf.Tensor:
        """Reads a weight as a tensor of `dtype`, which defaults to the mode's."""
        with self.preparing_weights():
            return tf.cast(tf.convert_to_tensor(value), dtype or self.dtype)

    def quantized(self, x: tf.Tensor, scope: str, kind: str = OUTPUT) -> tf.Tensor:
        """Applies fake quantization to `x`, if this mode has quantization turned on.

        Layers call this on every tensor that an integer runtime would store in 8 bits.

        Args:
            x: An activation or a kernel.
            scope: The scope of the layer that `x` belongs to.
            kind: Which of the layer's tensors `x` is, such as `OUTPUT` or `WEIGHTS`.

        Returns:
            The result of the mode's `quantizer`, or `x` unchanged if the mode has none.
        """
        if self.quantizer:
            return self.quantizer(x, scope, kind, self)
        return x

    def averaging_shares(self, decay: float) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the two coefficients of a moving average update: (decay, 1 - decay).

        If `step` is set, the decay is first lowered by `warmed_up`. The results are cached by
        `decay`, so that all layers share the same graph nodes.
        """
        if self.step is None:
            return decay, 1 - decay
        if decay not in self._shares:
            old_share = warmed_up(decay, self.step)
            self._shares[decay] = old_share, 1 - old_share
        return self._shares[decay]

    def seed_for(self, name: str) -> tf.Tensor:
        """Returns a seed for stateless random ops, int64 [2], that is different for each `name`."""
        if self.seed is None:
            return tf.random.uniform([2], maxval=tf.int64.max, dtype=tf.int64)
        return self.seed + tf.constant([zlib.crc32(name.encode()), 0], tf.int64)


INFERENCE = Mode(training=False)


def warmed_up(decay: float, step: tf.Tensor) -> tf.Tensor:
    """Returns a moving average's decay with warm-up: `min(decay, step / (step + 9))`.

    Without warm-up, an average is slow to forget its arbitrary initial value: with a decay of
    0.9997, that value still has a weight of three quarters after a thousand steps. With warm-up,
    the first update replaces the initial value. The average then covers about the last tenth of the
    steps so far, until `step / (step + 9)` reaches `decay`.
    """
    seen = tf.cast(step, tf.float32)
    return tf.minimum(decay, seen / (seen + 9.0))

"""Quantization-aware training (Jacob et al. 2018), by fake quantization to 8 bits.

Layers call `Mode.quantized` on each tensor that an integer runtime stores in 8 bits. What happens
to that tensor depends on `Mode.training` and on `Mode.rounds`, which turns fake quantization on:

| Mode | Activations | Kernels, with batch norm folded in |
|---|---|---|
| Training | Unchanged. The range's moving average is updated. | Unchanged |
| Training, `rounds` | Quantized. The average is updated. | Quantized. The range is stored. |
| Inference | Unchanged | Quantized, if training quantized them |
| Inference, `rounds` | Quantized | Quantized |

Plain inference does not quantize activations, so that its output stays continuous. Otherwise a
single rounding tie could make two runtimes' results differ.
"""

import collections
import dataclasses
from collections.abc import Callable

import tensorflow as tf

from slim.mode import INFERENCE, WEIGHTS, Mode

_DECAY = 0.999


class Range(tf.Module):
    """The quantization range of one tensor. `min` and `max` are 0 until values are observed."""

    def __init__(self, layer_scope: str, kind: str, use: int) -> None:
        """Creates the `min` and `max` variables of the quantization range.

        Args:
            layer_scope: The scope of the layer that the tensor belongs to.
            kind: Which of the layer's tensors this is, such as `WEIGHTS`.
            use: Which call of the layer in a forward pass this range is for, from 0. A layer that
                several feature maps share has a separate range for each call.
        """
        super().__init__()
        self.layer_scope = layer_scope
        self.kind = kind
        self.use = use
        self.scope = f"{layer_scope}/{kind}_{use}"

        def variable(name: str) -> tf.Variable:
            return tf.Variable(
                0.0,
                name=f"{self.scope}/{name}",
                trainable=False,
                synchronization=tf.VariableSynchronization.ON_READ,
                aggregation=tf.VariableAggregation.MEAN,
            )

        self.min = variable("min")
        self.max = variable("max")

    @property
    def is_known(self) -> tf.Tensor:
        """Whether the quantization range has been set from observed values, as a bool scalar."""
        return self.max > self.min

    def activations(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns the activations `x`, fake-quantized if `mode.rounds` is set.

        In training, this also updates the moving average of the activations' minimum and maximum.
        """
        bounds = self.min, self.max
        if mode.training:
            decay = tf.where(self.is_known, mode.averaging_shares(_DECAY)[0], 0.0)
            low, high = _extremes(x)
            new_min = decay * self.min + (1 - decay) * low
            new_max = decay * self.max + (1 - decay) * high
            bounds = self._set(new_min, new_max)
        if not mode.rounds:
            return x
        quantized = tf.quantization.fake_quant_with_min_max_vars(tf.cast(x, tf.float32), *bounds)
        return tf.cast(quantized, x.dtype)

    def kernel(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Returns the kernel `x`, fake-quantized or unchanged, depending on `mode`.

        If `mode.rounds` is set, the kernel is always fake-quantized, and in training its minimum
        and maximum are also stored as this range. If `mode.rounds` is not set, the kernel is
        fake-quantized only in inference, and only if earlier training stored a range.
        """
        if mode.training and not mode.rounds:
            return x
        bounds = _extremes(x)
        if mode.training:
            self._set(*bounds)
        else:
            bounds = tf.unstack(tf.where(self.is_known, [self.min, self.max], bounds))
        quantized = tf.quantization.fake_quant_with_min_max_vars(x, *bounds, narrow_range=True)
        if mode.rounds:
            return quantized
        return tf.where(self.is_known, quantized, x)

    def forget(self) -> None:
        """Resets `min` and `max` to 0, which means that no values have been observed."""
        self._set(0.0, 0.0)

    def _set(self, low: tf.Tensor, high: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        self.min.assign(low, read_value=False)
        self.max.assign(high, read_value=False)
        return low, high


class Quantizer(tf.Module):
    """Holds the quantization ranges of all of a network's tensors."""

    def __init__(self, run_network: Callable[[Mode], object]) -> None:
        """Creates a `Range` for each tensor that the network passes to `Mode.quantized`.

        The tensors are found by calling `run_network` once, in inference mode.
        """
        super().__init__()
        self.ranges: list[Range] = []
        uses: collections.Counter[tuple[str, str]] = collections.Counter()

        def add(x: tf.Tensor, scope: str, kind: str, mode: Mode) -> tf.Tensor:
            self.ranges.append(Range(scope, kind, uses[scope, kind]))
            uses[scope, kind] += 1
            return x

        run_network(dataclasses.replace(INFERENCE, quantizer=add))

    def is_measured(self) -> bool:
        """Returns whether the quantization range of every activation has been measured.

        Every training step measures these ranges, even before fake quantization is turned on.
        """
        return all(each.is_known for each in self.ranges if each.kind != WEIGHTS)

    def has_rounded(self) -> bool:
        """Returns whether the most recent training used fake quantization."""
        return self.is_measured() and any(x.is_known for x in self.ranges if x.kind == WEIGHTS)

    def for_one_pass(self, mode: Mode) -> Mode:
        """Returns a copy of `mode` whose `quantized` method uses this object's ranges.

        The copy is valid for a single forward pass, because it uses each range only once. If `mode`
        is for training without fake quantization, this method also clears the kernels' ranges,
        which may have been loaded from a fine-tune checkpoint.
        """
        waiting = collections.defaultdict(list)
        for each in self.ranges:
            waiting[each.layer_scope, each.kind].append(each)
            if each.kind == WEIGHTS and mode.training and not mode.rounds:
                each.forget()  # The fine-tune checkpoint may have brought a kernel's range.

        def quantize(x: tf.Tensor, scope: str, kind: str, mode: Mode) -> tf.Tensor:
            tensor_range = waiting[scope, kind].pop(0)
            if kind == WEIGHTS:
                return tensor_range.kernel(x, mode)
            return tensor_range.activations(x, mode)

        return dataclasses.replace(mode, quantizer=quantize)


def _extremes(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns a tensor's minimum and maximum as float32, widened to include 0.

    The range is never empty, even for a dead layer whose values are all 0.
    """
    low = tf.cast(tf.reduce_min(tf.stop_gradient(x)), tf.float32)
    high = tf.cast(tf.reduce_max(tf.stop_gradient(x)), tf.float32)
    return tf.minimum(low, 0.0), tf.maximum(high, 1e-4)

"""Quantization-aware training (Jacob et al. 2018): the ranges of tensors, and rounding to 8 bits.

Layers name the tensors that an integer runtime stores, through `Mode.quantized`. What is done with
one depends on the mode:

| | Activations | Kernels, with batch norm folded in |
|---|---|---|
| Training | The range is averaged. | Unchanged |
| Training that `rounds` | Averaged, and rounded | The range is kept, and they are rounded. |
| Inference | Unchanged | Rounded, if training has done so |
| Inference that `rounds` | Rounded | Rounded |

Plain inference leaves activations alone so that it stays continuous: one tie in rounding would set
two runtimes' results apart.
"""

import collections
import dataclasses
from collections.abc import Callable

import tensorflow as tf

from slim.mode import INFERENCE, WEIGHTS, Mode

_DECAY = 0.999


class Range(tf.Module):
    """The values that a tensor's 8 bits cover. Both ends are 0 until it is measured."""

    def __init__(self, layer_scope: str, kind: str, use: int) -> None:
        """`use` counts the earlier uses of a layer that several feature maps share."""
        super().__init__()
        self.layer_scope, self.kind, self.use = layer_scope, kind, use
        self.scope = f"{layer_scope}/{kind}_{use}"
        self.min, self.max = (
            tf.Variable(
                0.0,
                name=f"{self.scope}/{end}",
                trainable=False,
                synchronization=tf.VariableSynchronization.ON_READ,
                aggregation=tf.VariableAggregation.MEAN,
            )
            for end in ("min", "max")
        )

    @property
    def is_known(self) -> tf.Tensor:
        return self.max > self.min

    def activations(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        ends = self.min, self.max
        if mode.training:
            old = tf.where(self.is_known, mode.averaging_shares(_DECAY)[0], 0.0)
            low, high = _extremes(x)
            ends = self._set(old * self.min + (1 - old) * low, old * self.max + (1 - old) * high)
        if not mode.rounds:
            return x
        rounded = tf.quantization.fake_quant_with_min_max_vars(tf.cast(x, tf.float32), *ends)
        return tf.cast(rounded, x.dtype)

    def kernel(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        if mode.training and not mode.rounds:
            return x
        ends = _extremes(x)
        if mode.training:
            self._set(*ends)
        else:
            ends = tf.unstack(tf.where(self.is_known, [self.min, self.max], ends))
        rounded = tf.quantization.fake_quant_with_min_max_vars(x, *ends, narrow_range=True)
        return rounded if mode.rounds else tf.where(self.is_known, rounded, x)

    def forget(self) -> None:
        self._set(0.0, 0.0)

    def _set(self, low: tf.Tensor, high: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
        self.min.assign(low, read_value=False)
        self.max.assign(high, read_value=False)
        return low, high


class Quantizer(tf.Module):
    """The ranges of all of a network's tensors."""

    def __init__(self, run_network: Callable[[Mode], object]) -> None:
        """`run_network` is called once, to find those tensors."""
        super().__init__()
        self.ranges: list[Range] = []
        uses: collections.Counter[tuple[str, str]] = collections.Counter()

        def add(x: tf.Tensor, scope: str, kind: str, mode: Mode) -> tf.Tensor:
            self.ranges.append(Range(scope, kind, uses[scope, kind]))
            uses[scope, kind] += 1
            return x

        run_network(dataclasses.replace(INFERENCE, quantizer=add))

    def is_measured(self) -> bool:
        """Whether every activation has a range, as after any training."""
        return all(each.is_known for each in self.ranges if each.kind != WEIGHTS)

    def has_rounded(self) -> bool:
        """Whether the last training was with rounding."""
        return self.is_measured() and any(x.is_known for x in self.ranges if x.kind == WEIGHTS)

    def for_one_pass(self, mode: Mode) -> Mode:
        """Returns the mode to run the network with, once."""
        waiting = collections.defaultdict(list)
        for each in self.ranges:
            waiting[each.layer_scope, each.kind].append(each)
            if each.kind == WEIGHTS and mode.training and not mode.rounds:
                each.forget()  # It may have come with the fine-tune checkpoint.

        def quantize(x: tf.Tensor, scope: str, kind: str, mode: Mode) -> tf.Tensor:
            own = waiting[scope, kind].pop(0)
            return own.kernel(x, mode) if kind == WEIGHTS else own.activations(x, mode)

        return dataclasses.replace(mode, quantizer=quantize)


def _extremes(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """A range holds 0, and is never empty, even for a layer that is dead."""
    low, high = (
        tf.cast(f(tf.stop_gradient(x)), tf.float32) for f in (tf.reduce_min, tf.reduce_max)
    )
    return tf.minimum(low, 0.0), tf.maximum(high, 1e-4)

"""Learning-rate schedules. Each maps the number of steps taken, a float32 scalar, to the rate."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import tensorflow as tf

Schedule = Callable[[tf.Tensor], tf.Tensor]


@dataclass(frozen=True)
class ExponentialDecay:
    """An exponentially decaying learning rate, after a burn-in at a constant rate.

    The rate is `burnin_rate` for the first `burnin_steps`. It then starts at `initial`, and is
    multiplied by `factor` every `decay_steps`: in jumps with `staircase`, and otherwise smoothly.
    It never falls below `minimum`.
    """

    initial: float
    decay_steps: int
    factor: float
    staircase: bool
    burnin_rate: float
    burnin_steps: int
    minimum: float

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        periods = (step - self.burnin_steps) / self.decay_steps
        if self.staircase:
            periods = tf.floor(periods)
        rate = self.initial * self.factor**periods
        return tf.maximum(tf.where(step < self.burnin_steps, self.burnin_rate, rate), self.minimum)


@dataclass(frozen=True)
class Steps:
    """A piecewise constant learning rate, which becomes `rates[i + 1]` at step `boundaries[i]`.

    With no boundaries, the rate is always `rates[0]`.
    """

    rates: Sequence[float]
    boundaries: Sequence[int] = ()
    warmup: bool = False  # Rise linearly from the first rate to the second.

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        rate = tf.constant(self.rates[0])
        if self.warmup and self.boundaries:
            rate += (self.rates[1] - self.rates[0]) * step / self.boundaries[0]
        for boundary, next_rate in zip(self.boundaries, self.rates[1:], strict=True):
            rate = tf.where(step >= boundary, next_rate, rate)
        return rate


@dataclass(frozen=True)
class CosineDecay:
    """A learning rate with linear warm-up and cosine decay.

    The rate rises from `warmup_rate` to `peak` over `warmup_steps`, stays there for `hold_steps`,
    and falls to 0 at `total_steps` along half a cosine.
    """

    peak: float
    total_steps: int
    warmup_rate: float
    warmup_steps: int
    hold_steps: int

    def __call__(self, step: tf.Tensor) -> tf.Tensor:
        start = self.warmup_steps + self.hold_steps
        progress = tf.clip_by_value((step - start) / max(self.total_steps - start, 1), 0.0, 1.0)
        decaying = self.peak * (1 + tf.cos(math.pi * progress)) / 2
        warmup_steps = max(self.warmup_steps, 1)
        rising = self.warmup_rate + (self.peak - self.warmup_rate) * step / warmup_steps
        return tf.where(step < self.warmup_steps, rising, decaying)

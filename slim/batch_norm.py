"""Batch normalization."""

import functools
from typing import TypeAlias

import tensorflow as tf

from slim import pointwise
from slim.fused_norm import normalize_and_activate
from slim.mode import Mode
from slim.style import Activation, NormStyle

Affine = tuple[tf.Tensor, tf.Tensor]  # A scale and a shift for each channel.
Count: TypeAlias = int | tf.Tensor


class BatchNorm(tf.Module):
    """Batch normalization over the last axis, with running statistics."""

    def __init__(self, scope: str, channels: int, style: NormStyle) -> None:
        super().__init__()
        self.scope = scope
        self.style = style
        zeros, ones = tf.zeros([channels]), tf.ones([channels])
        self.gamma = tf.Variable(ones, name=f"{scope}/gamma") if style.scale else ones
        self.beta = tf.Variable(zeros, name=f"{scope}/beta") if style.center else zeros
        statistic = functools.partial(
            tf.Variable,
            trainable=False,
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.MEAN,
        )
        self.moving_mean = statistic(zeros, name=f"{scope}/moving_mean")
        self.moving_variance = statistic(ones, name=f"{scope}/moving_variance")

    def uses_batch(self, mode: Mode) -> bool:
        return mode.training and not self.style.frozen

    def spans_replicas(self, mode: Mode) -> bool:
        return self.style.synchronized and self.uses_batch(mode) and mode.all_reduce is not None

    def running_affine(self) -> Affine:
        """Returns what the running statistics amount to, for a convolution to fold in."""
        return self._affine(self.moving_mean, self.moving_variance)

    def batch_affine(
        self, mean: tf.Tensor, variance: tf.Tensor, count: Count, mode: Mode
    ) -> Affine:
        """The same for a batch's own statistics, over `count` pixels. They are remembered."""
        self._remember(mean, _unbiased(variance, count), mode)
        return self._affine(mean, variance)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        if not self.uses_batch(mode):
            scale, shift = self.running_affine()
            return x * tf.cast(scale, x.dtype) + tf.cast(shift, x.dtype)
        if self.spans_replicas(mode):
            return self._over_replicas(x, mode)
        y, mean, unbiased_variance, *_ = tf.raw_ops.FusedBatchNormV3(
            x=x,
            scale=self.gamma,
            offset=self.beta,
            mean=[],
            variance=[],
            epsilon=self.style.epsilon,
        )
        self._remember(mean, unbiased_variance, mode)
        return y

    def fused_with(self, activation: Activation, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Normalizes by the batch's statistics, and activates. The shape must be known."""
        rows = pointwise.as_rows(x)
        y, mean, variance = normalize_and_activate(
            rows, self.gamma, self.beta, self.style.epsilon, activation
        )
        self._remember(mean, _unbiased(variance, rows.shape[0]), mode)
        return pointwise.as_maps(y, x)

    def _over_replicas(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Normalizes [B, H, W, C] by the statistics of all replicas' rows together."""
        assert mode.all_reduce is not None
        values, axes = tf.cast(x, tf.float32), [0, 1, 2]
        own_count = tf.cast(tf.reduce_prod(tf.shape(x)[:3]), tf.float32)
        total, count = mode.all_reduce([tf.reduce_sum(values, axes), own_count])
        mean = total / count
        # A second exchange, because the mean of squares less the squared mean loses digits.
        variance = mode.all_reduce(tf.reduce_sum(tf.square(values - mean), axes)) / count
        scale, shift = self.batch_affine(mean, variance, count, mode)
        return tf.cast(values * scale + shift, x.dtype)

    def _affine(self, mean: tf.Tensor, variance: tf.Tensor) -> Affine:
        scale = self.gamma * tf.math.rsqrt(variance + self.style.epsilon)
        return scale, self.beta - mean * scale

    def _remember(self, mean: tf.Tensor, variance: tf.Tensor, mode: Mode) -> None:
        old, new = mode.averaging_shares(self.style.decay)
        for average, value in ((self.moving_mean, mean), (self.moving_variance, variance)):
            average.assign(old * average + new * value, read_value=False)


def _unbiased(variance: tf.Tensor, count: Count) -> tf.Tensor:
    larger = tf.maximum if tf.is_tensor(count) else max
    return variance * (count / larger(count - 1, 1))

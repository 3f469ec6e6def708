"""The batch norm layer, which can be folded into a convolution or fused with an activation."""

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
        zeros = tf.zeros([channels])
        ones = tf.ones([channels])
        if style.scale:
            self.gamma = tf.Variable(ones, name=f"{scope}/gamma")
        else:
            self.gamma = ones
        if style.center:
            self.beta = tf.Variable(zeros, name=f"{scope}/beta")
        else:
            self.beta = zeros
        statistic = functools.partial(
            tf.Variable,
            trainable=False,
            synchronization=tf.VariableSynchronization.ON_READ,
            aggregation=tf.VariableAggregation.MEAN,
        )
        self.moving_mean = statistic(zeros, name=f"{scope}/moving_mean")
        self.moving_variance = statistic(ones, name=f"{scope}/moving_variance")

    def uses_batch(self, mode: Mode) -> bool:
        """Returns whether the layer normalizes by the batch's statistics, not the running ones."""
        return mode.training and not self.style.frozen

    def spans_replicas(self, mode: Mode) -> bool:
        """Returns whether the batch statistics are synchronized across several replicas."""
        return self.style.synchronized and self.uses_batch(mode) and mode.all_reduce is not None

    def running_affine(self) -> Affine:
        """Returns the scale and shift [C] that normalize by the running statistics.

        A convolution can fold the scale and shift into its weights.
        """
        return self._affine(self.moving_mean, self.moving_variance)

    def batch_affine(
        self, mean: tf.Tensor, variance: tf.Tensor, count: Count, mode: Mode
    ) -> Affine:
        """Returns the scale and shift [C] that normalize by a batch's statistics.

        Also updates the running statistics.

        Args:
            mean: [C]: the batch's mean.
            variance: [C]: the batch's biased variance.
            count: The number of pixels that the statistics were taken over.
            mode: The settings of the forward pass.
        """
        self._update_running_statistics(mean, _unbiased(variance, count), mode)
        return self._affine(mean, variance)

    def __call__(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        if not self.uses_batch(mode):
            scale, shift = self.running_affine()
            return x * tf.cast(scale, x.dtype) + tf.cast(shift, x.dtype)
        if self.spans_replicas(mode):
            return self._normalize_across_replicas(x, mode)
        y, mean, unbiased_variance, *_ = tf.raw_ops.FusedBatchNormV3(
            x=x,
            scale=self.gamma,
            offset=self.beta,
            mean=[],
            variance=[],
            epsilon=self.style.epsilon,
        )
        self._update_running_statistics(mean, unbiased_variance, mode)
        return y

    def fused_with(self, activation: Activation, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Applies training-mode batch norm and then `activation`, fused by XLA.

        Also updates the running statistics. `x` is [B, H, W, C], and its shape must be static.
        """
        rows = pointwise.as_rows(x)
        y, mean, variance = normalize_and_activate(
            rows, self.gamma, self.beta, self.style.epsilon, activation
        )
        self._update_running_statistics(mean, _unbiased(variance, rows.shape[0]), mode)
        return pointwise.as_maps(y, x)

    def _normalize_across_replicas(self, x: tf.Tensor, mode: Mode) -> tf.Tensor:
        """Normalizes [B, H, W, C] by the statistics of all replicas' batches together."""
        assert mode.all_reduce is not None
        values = tf.cast(x, tf.float32)
        axes = [0, 1, 2]
        local_count = tf.cast(tf.reduce_prod(tf.shape(x)[:3]), tf.float32)
        total, count = mode.all_reduce([tf.reduce_sum(values, axes), local_count])
        mean = total / count
        # The variance takes a second all-reduce, because E[x^2] - E[x]^2 would lose precision.
        variance = mode.all_reduce(tf.reduce_sum(tf.square(values - mean), axes)) / count
        scale, shift = self.batch_affine(mean, variance, count, mode)
        return tf.cast(values * scale + shift, x.dtype)

    def _affine(self, mean: tf.Tensor, variance: tf.Tensor) -> Affine:
        """Returns batch norm as one scale and shift [C], given a mean and a variance.

        `x * scale + shift` normalizes `x` and applies the layer's gamma and beta.
        """
        scale = self.gamma * tf.math.rsqrt(variance + self.style.epsilon)
        return scale, self.beta - mean * scale

    def _update_running_statistics(self, mean: tf.Tensor, variance: tf.Tensor, mode: Mode) -> None:
        old_share, new_share = mode.averaging_shares(self.style.decay)
        for average, value in ((self.moving_mean, mean), (self.moving_variance, variance)):
            average.assign(old_share * average + new_share * value, read_value=False)


def _unbiased(variance: tf.Tensor, count: Count) -> tf.Tensor:
    """Applies Bessel's correction to a variance that was taken over `count` values."""
    if tf.is_tensor(count):
        return variance * (count / tf.maximum(count - 1, 1))
    return variance * (count / max(count - 1, 1))

"""Batch normalization."""

import functools

import tensorflow as tf

from slim import cpu_kernels
from slim.mode import Mode, warmed_up
from slim.style import Activation, NormStyle


class BatchNorm(tf.Module):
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

    def affine(self) -> tuple[tf.Tensor, tf.Tensor]:
        """Returns the per-channel scale and shift that the running statistics amount to."""
        scale = self.gamma * tf.math.rsqrt(self.moving_variance + self.style.epsilon)
        return scale, self.beta - self.moving_mean * scale

    def __call__(self, x: tf.Tensor, mode: Mode, activation: Activation) -> tf.Tensor:
        if not self.uses_batch(mode):
            scale, shift = self.affine()
            return activation(x * scale + shift)
        gamma, beta = tf.convert_to_tensor(self.gamma), tf.convert_to_tensor(self.beta)
        if cpu_kernels.pay_off(x):
            y, mean, variance = cpu_kernels.batch_norm(
                x, gamma, beta, self.style.epsilon, activation
            )
        else:
            y, mean, variance, *_ = tf.raw_ops.FusedBatchNormV3(
                x=x, scale=gamma, offset=beta, mean=[], variance=[], epsilon=self.style.epsilon
            )
            y = activation(y)
        decay = self.style.decay if mode.step is None else warmed_up(self.style.decay, mode.step)
        rate = 1.0 - decay
        for average, value in ((self.moving_mean, mean), (self.moving_variance, variance)):
            average.assign_add(rate * (value - average), read_value=False)
        return y

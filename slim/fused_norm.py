"""Batch norm and its activation in training, as two small XLA kernels for a CPU.

TensorFlow's own ops pass over a large map so often that they take a third of a mobile network's
step. Compiling the whole network would take minutes, and slow its convolutions down.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from slim.style import Activation

_ROWS, _CHANNELS = tf.TensorSpec([None, None]), tf.TensorSpec([None])


def normalize_and_activate(
    rows: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: float, activation: Activation
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Takes float32 [pixels, C]. Returns the result, and the means and variances [C]."""
    forward, backward = _kernels(epsilon, activation)

    @tf.custom_gradient
    def apply(*inputs: tf.Tensor) -> Any:
        plain = list(map(tf.stop_gradient, inputs))  # A tape would compile a gradient of its own.
        y, mean, variance = forward(*plain)
        y.set_shape(rows.shape)

        def gradient(by_y: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor]:
            results = backward(by_y, *plain, mean, variance)
            return [tf.ensure_shape(x, own.shape) for x, own in zip(results, inputs, strict=True)]

        return (y, mean, variance), gradient

    return apply(rows, tf.convert_to_tensor(gamma), tf.convert_to_tensor(beta))


@functools.cache
def _kernels(epsilon: float, activation: Activation) -> tuple[Callable[..., Any], ...]:
    """Each is traced once, and compiled once for each shape."""

    def forward(x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor) -> Any:
        mean = tf.reduce_mean(x, axis=0)
        variance = tf.reduce_mean(tf.square(x - mean), axis=0)
        scale = gamma * tf.math.rsqrt(variance + epsilon)
        return activation(x * scale + (beta - mean * scale)), mean, variance

    def backward(by_y: tf.Tensor, x: tf.Tensor, *per_channel: tf.Tensor) -> Any:
        gamma, beta, mean, variance = per_channel
        inverse = tf.math.rsqrt(variance + epsilon)
        scale, count = gamma * inverse, tf.cast(tf.shape(x)[0], tf.float32)
        with tf.GradientTape() as tape:
            tape.watch(z := x * scale + (beta - mean * scale))
            y = activation(z)
        by_z = tape.gradient(y, z, by_y)
        by_beta = tf.reduce_sum(by_z, axis=0)
        by_gamma = tf.reduce_sum(by_z * (x - mean), axis=0) * inverse
        slope = scale * inverse * by_gamma / count
        return (
            by_z * scale - x * slope + (mean * slope - scale * by_beta / count),
            by_gamma,
            by_beta,
        )

    compiled = functools.partial(tf.function, jit_compile=True, autograph=False)
    return (
        compiled(forward, [_ROWS, _CHANNELS, _CHANNELS]),
        compiled(backward, [_ROWS, _ROWS, *[_CHANNELS] * 4]),
    )

"""Fuses training-mode batch norm and its activation with XLA, to speed up training on a CPU.

There is one XLA kernel for the forward pass and one for the backward pass. Fusing helps because
TensorFlow's unfused ops are memory-bandwidth-bound, and take a third of a mobile network's training
step. The rest of the network is not compiled with XLA, because that would take minutes and would
slow the convolutions down.
"""

import functools
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from slim.style import Activation

_ROWS = tf.TensorSpec([None, None])
_CHANNELS = tf.TensorSpec([None])


def normalize_and_activate(
    rows: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: float, activation: Activation
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Applies batch norm with the batch's own statistics, and then an activation.

    Args:
        rows: float32 [pixels, C]: the feature maps, with one row for each pixel of the batch.
        gamma: [C]: batch norm's scale.
        beta: [C]: batch norm's offset.
        epsilon: The constant that is added to the variance.
        activation: The activation function.

    Returns:
        The output [pixels, C], and the batch's mean [C] and biased variance [C].
    """
    forward, backward = _kernels(epsilon, activation)

    @tf.custom_gradient
    def apply(*inputs: tf.Tensor) -> Any:
        # Otherwise a gradient tape would compile its own gradient of `forward`.
        detached = [tf.stop_gradient(x) for x in inputs]
        y, mean, variance = forward(*detached)
        y.set_shape(rows.shape)

        def gradient(grad_y: tf.Tensor, *_: tf.Tensor) -> list[tf.Tensor]:
            grads = backward(grad_y, *detached, mean, variance)
            return [tf.ensure_shape(grad, x.shape) for grad, x in zip(grads, inputs, strict=True)]

        return (y, mean, variance), gradient

    return apply(rows, tf.convert_to_tensor(gamma), tf.convert_to_tensor(beta))


@functools.cache
def _kernels(epsilon: float, activation: Activation) -> tuple[Callable[..., Any], ...]:
    """Returns the XLA-compiled forward and backward functions of batch norm plus activation.

    Each function is traced once, and compiled once for each input shape.
    """

    def forward(x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor) -> Any:
        mean = tf.reduce_mean(x, axis=0)
        variance = tf.reduce_mean(tf.square(x - mean), axis=0)
        scale = gamma * tf.math.rsqrt(variance + epsilon)
        return activation(x * scale + (beta - mean * scale)), mean, variance

    def backward(by_y: tf.Tensor, x: tf.Tensor, *per_channel: tf.Tensor) -> Any:
        """Returns the gradients of x, gamma and beta, given `by_y`, the gradient of the output."""
        gamma, beta, mean, variance = per_channel
        inverse_stddev = tf.math.rsqrt(variance + epsilon)
        scale = gamma * inverse_stddev
        count = tf.cast(tf.shape(x)[0], tf.float32)
        with tf.GradientTape() as tape:
            z = x * scale + (beta - mean * scale)
            tape.watch(z)
            y = activation(z)
        grad_z = tape.gradient(y, z, by_y)
        grad_beta = tf.reduce_sum(grad_z, axis=0)
        grad_gamma = tf.reduce_sum(grad_z * (x - mean), axis=0) * inverse_stddev
        slope = scale * inverse_stddev * grad_gamma / count
        grad_x = grad_z * scale - x * slope + (mean * slope - scale * grad_beta / count)
        return grad_x, grad_gamma, grad_beta

    compiled = functools.partial(tf.function, jit_compile=True, autograph=False)
    return (
        compiled(forward, [_ROWS, _CHANNELS, _CHANNELS]),
        compiled(backward, [_ROWS, _ROWS, *[_CHANNELS] * 4]),
    )

"""Training-mode batch norm for CPUs, where the cost is the number of passes over memory.

TensorFlow's fused kernel and a separate activation take about six passes forwards. Here two
reductions read the input once each, and one fused kernel scales, shifts and activates it.
"""

import math
from collections.abc import Callable

import tensorflow as tf

from slim.style import Activation

# Below this many values the extra graph nodes cost more than the saved passes.
_MIN_VALUES = 1 << 19
_FUSED_GRADIENTS = {Activation.RELU: tf.raw_ops.ReluGrad, Activation.RELU_6: tf.raw_ops.Relu6Grad}
_EVERY_PIXEL = {"strides": [1, 1, 1, 1], "padding": "VALID"}

Statistics = tuple[tf.Tensor, tf.Tensor, tf.Tensor]


def pay_off(x: tf.Tensor) -> bool:
    return (
        x.shape.is_fully_defined()
        and math.prod(x.shape) >= _MIN_VALUES
        and all(device.device_type == "CPU" for device in tf.config.get_visible_devices())
    )


def batch_norm(
    x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor, epsilon: float, activation: Activation
) -> Statistics:
    """Returns the activated output, and the batch's mean and unbiased variance per channel."""
    fused = activation if activation in _FUSED_GRADIENTS else Activation.NONE
    mean, variance = _moments(tf.stop_gradient(x))

    @tf.custom_gradient
    def normalize(
        x: tf.Tensor, gamma: tf.Tensor, beta: tf.Tensor
    ) -> tuple[tf.Tensor, Callable[[tf.Tensor], Statistics]]:
        scale = gamma * tf.math.rsqrt(variance + epsilon)
        # As a 1x1 depthwise convolution, the scaling is fused with the bias and the activation.
        scaled = tf.raw_ops.DepthwiseConv2dNative(
            input=x, filter=tf.reshape(scale, [1, 1, -1, 1]), **_EVERY_PIXEL
        )
        y = fused(tf.nn.bias_add(scaled, beta - mean * scale))

        def gradient(dy: tf.Tensor) -> Statistics:
            if fused in _FUSED_GRADIENTS:
                dy = _FUSED_GRADIENTS[fused](gradients=dy, features=y)
            # On a CPU, the kernel's first two "reserve spaces" are the mean and the variance.
            dx, dgamma, dbeta, *_ = tf.raw_ops.FusedBatchNormGradV3(
                y_backprop=dy,
                x=x,
                scale=gamma,
                reserve_space_1=mean,
                reserve_space_2=variance,
                reserve_space_3=mean,
                epsilon=epsilon,
            )
            return dx, dgamma, dbeta

        return y, gradient

    y = normalize(x, gamma, beta)
    count = math.prod(x.shape[:3])
    return y if fused is activation else activation(y), mean, variance * (count / max(count - 1, 1))


def _moments(x: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    batch, height, width, channels = x.shape
    # Summing each column first keeps the float32 sums short, and so exact enough to subtract.
    columns = tf.reshape(x, [batch, height, 1, width * channels])
    sums = tf.raw_ops.BiasAddGrad(out_backprop=columns)
    # A 1x1 depthwise kernel's gradient is the per-channel sum of products, with no temporary.
    squares = tf.raw_ops.DepthwiseConv2dNativeBackpropFilter(
        input=columns,
        filter_sizes=[1, 1, width * channels, 1],
        out_backprop=columns,
        **_EVERY_PIXEL,
    )
    mean, mean_square = (
        tf.reduce_sum(tf.reshape(total, [width, channels]), axis=0) / (batch * height * width)
        for total in (sums, squares)
    )
    return mean, tf.nn.relu(mean_square - tf.square(mean))

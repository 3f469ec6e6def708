"""Speeds up training of 1x1 convolutions, which take most of a mobile network's time and memory."""

import tensorflow as tf


def as_rows(x: tf.Tensor) -> tf.Tensor:
    """Reshapes [B, H, W, C] to a matrix [B * H * W, C], with one row for each pixel."""
    return tf.reshape(x, [-1, x.shape[-1]])


def as_maps(rows: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """Reshapes rows [B * H * W, C] to [B, H, W, C], taking B, H and W from the tensor `like`."""
    if like.shape.is_fully_defined():
        return tf.reshape(rows, [*like.shape[:3], rows.shape[1]])
    maps = tf.reshape(rows, tf.concat([tf.shape(like)[:3], [rows.shape[1]]], axis=0))
    maps.set_shape([*like.shape[:3], rows.shape[1]])
    return maps


def product_moments(rows: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the mean and variance of each column of `rows @ weights`, without the matmul.

    Both are derived from the mean and covariance of `rows`. That is cheaper when `weights` has many
    more output than input channels.
    """
    mean, covariance = _mean_and_covariance(rows)
    variance = tf.reduce_sum(weights * (covariance @ weights), axis=0)
    return tf.linalg.matvec(weights, mean, transpose_a=True), tf.nn.relu(variance)


@tf.custom_gradient
def _mean_and_covariance(rows: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], object]:
    """Returns the mean [C] and covariance [C, C] of `rows` [N, C], with a custom gradient."""
    row_weight = 1 / rows.shape[0]
    mean = tf.raw_ops.BiasAddGrad(out_backprop=rows) * row_weight  # The fastest sum over rows.
    centered = tf.nn.bias_add(rows, -mean)

    def gradient(grad_mean: tf.Tensor, grad_covariance: tf.Tensor) -> tf.Tensor:
        # One fused product, where automatic differentiation would take six passes over the rows.
        symmetric = (grad_covariance + tf.transpose(grad_covariance)) * row_weight
        return tf.nn.bias_add(centered @ symmetric, grad_mean * row_weight)

    return (mean, tf.matmul(centered, centered, transpose_a=True) * row_weight), gradient

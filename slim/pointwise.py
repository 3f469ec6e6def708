"""Faster ways to train 1x1 convolutions, which hold most of a mobile network's work and memory."""

import tensorflow as tf


def as_rows(x: tf.Tensor) -> tf.Tensor:
    """Returns [B, H, W, C] as a matrix with one row per pixel."""
    return tf.reshape(x, [-1, x.shape[-1]])


def as_maps(rows: tf.Tensor, like: tf.Tensor) -> tf.Tensor:
    """Undoes `as_rows`, with the batch size, height and width of another tensor."""
    if like.shape.is_fully_defined():
        return tf.reshape(rows, [*like.shape[:3], rows.shape[1]])
    maps = tf.reshape(rows, tf.concat([tf.shape(like)[:3], [rows.shape[1]]], axis=0))
    maps.set_shape([*like.shape[:3], rows.shape[1]])
    return maps


def product_moments(rows: tf.Tensor, weights: tf.Tensor) -> tuple[tf.Tensor, tf.Tensor]:
    """Returns the mean and variance of each column of `rows @ weights`, without computing that.

    They follow from the covariance of the input, which is the smaller tensor where a layer widens.
    """
    mean, covariance = _mean_and_covariance(rows)
    variance = tf.reduce_sum(weights * (covariance @ weights), axis=0)
    return tf.linalg.matvec(weights, mean, transpose_a=True), tf.nn.relu(variance)


@tf.custom_gradient
def _mean_and_covariance(rows: tf.Tensor) -> tuple[tuple[tf.Tensor, tf.Tensor], object]:
    share = 1 / rows.shape[0]
    mean = tf.raw_ops.BiasAddGrad(out_backprop=rows) * share  # The fastest sum over rows.
    centered = tf.nn.bias_add(rows, -mean)

    def gradient(by_mean: tf.Tensor, by_covariance: tf.Tensor) -> tf.Tensor:
        # One fused product, where automatic differentiation would take six passes over the rows.
        symmetric = (by_covariance + tf.transpose(by_covariance)) * share
        return tf.nn.bias_add(centered @ symmetric, by_mean * share)

    return (mean, tf.matmul(centered, centered, transpose_a=True) * share), gradient

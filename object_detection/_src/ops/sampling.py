"""Draws a balanced set of positive and negative examples."""

import tensorflow as tf


def balanced_sample(
    positive: tf.Tensor, negative: tf.Tensor, size: int, positive_share: float, seed: tf.Tensor
) -> tf.Tensor:
    """Takes and returns bool [B, A]. Negatives fill the places that positives leave free.

    All images share one random order, so an image's sample does not depend on its batch.
    """
    order = tf.argsort(tf.random.stateless_uniform(tf.shape(positive)[1:], seed))
    positive, negative = (tf.gather(kind, order, axis=1) for kind in (positive, negative))
    positive &= _running_count(positive) <= int(positive_share * size)
    negative &= _running_count(negative) <= size - _running_count(positive)[:, -1:]
    return tf.gather(positive | negative, tf.math.invert_permutation(order), axis=1)


def _running_count(flags: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(flags, tf.int32), axis=1)

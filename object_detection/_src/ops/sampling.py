"""Draws a balanced set of positive and negative examples."""

import tensorflow as tf


def balanced_sample(
    positive: tf.Tensor, negative: tf.Tensor, size: int, positive_share: float, seed: tf.Tensor
) -> tf.Tensor:
    """Samples up to `size` random anchors per image, with a limit on the share of positives.

    If there are too few positives, more negatives are sampled to reach `size`. The same random
    permutation of the anchors is used for every image, so an image's sample does not depend on the
    other images in its batch.

    Args:
        positive: bool [B, A]: the positive anchors.
        negative: bool [B, A]: the negative anchors.
        size: The maximum number of anchors to sample for each image.
        positive_share: The largest fraction of `size` that may be positives.
        seed: [2]: a seed for TensorFlow's stateless random ops.

    Returns:
        bool [B, A]: the sampled anchors.
    """
    order = tf.argsort(tf.random.stateless_uniform(tf.shape(positive)[1:], seed))
    positive = tf.gather(positive, order, axis=1)
    negative = tf.gather(negative, order, axis=1)
    positive &= _running_count(positive) <= int(positive_share * size)
    negative &= _running_count(negative) <= size - _running_count(positive)[:, -1:]
    return tf.gather(positive | negative, tf.math.invert_permutation(order), axis=1)


def _running_count(flags: tf.Tensor) -> tf.Tensor:
    return tf.cumsum(tf.cast(flags, tf.int32), axis=1)

"""Loss functions. Each gives unreduced losses [..., K], or [..., 1] if it couples that dimension.

A box loss takes errors [..., K] and weights that broadcast. A class loss takes logits and targets.
"""

from collections.abc import Callable

import tensorflow as tf

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def l1(errors: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return weights * tf.abs(errors)


def l2(errors: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.square(weights * errors) / 2  # The weight is squared too, as upstream.


def smooth_l1(errors: tf.Tensor, weights: tf.Tensor, delta: float = 1.0) -> tf.Tensor:
    size = tf.abs(errors)
    quadratic = tf.stop_gradient(tf.minimum(size, delta))  # It is the slope as well.
    return weights * quadratic * (size - quadratic / 2)


def sigmoid_cross_entropy(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return tf.nn.softplus(logits) - logits * targets


def sigmoid_focal(
    logits: tf.Tensor, targets: tf.Tensor, gamma: float, alpha: float | None
) -> tf.Tensor:
    """The focal loss of Lin et al. 2017. `alpha` weighs positives against negatives."""
    loss = sigmoid_cross_entropy(logits, targets)
    if gamma:
        error = targets + tf.sigmoid(logits) * (1 - 2 * targets)  # The paper's 1 - p_t.
        # Below a gamma of 1, the power's gradient is infinite at 0.
        loss *= tf.square(error) if gamma == 2 else tf.pow(tf.maximum(error, 1e-12), gamma)
    return loss if alpha is None else loss * (1 - alpha + targets * (2 * alpha - 1))


def penalty_reduced_focal(
    logits: tf.Tensor, targets: tf.Tensor, alpha: float, beta: float
) -> tf.Tensor:
    """Law and Deng 2018: only a target of 1 is positive, and its neighbours are punished less."""
    probability = tf.clip_by_value(tf.sigmoid(logits), 1e-4, 1 - 1e-4)
    positive = (1 - probability) ** alpha * tf.math.log(probability)
    negative = (1 - targets) ** beta * probability**alpha * tf.math.log(1 - probability)
    return -tf.where(targets == 1, positive, negative)


def bootstrapped_sigmoid(
    logits: tf.Tensor, targets: tf.Tensor, alpha: float, hard: bool
) -> tf.Tensor:
    """Reed et al. 2015: noisy targets (weight `alpha`) are blended with the model's predictions."""
    probability = tf.cast(logits > 0, tf.float32) if hard else tf.sigmoid(logits)
    return sigmoid_cross_entropy(logits, alpha * targets + (1 - alpha) * probability)


def softmax_cross_entropy(
    logits: tf.Tensor, targets: tf.Tensor, logit_scale: float = 1.0
) -> tf.Tensor:
    return -tf.reduce_sum(targets * tf.nn.log_softmax(logits / logit_scale), -1, keepdims=True)

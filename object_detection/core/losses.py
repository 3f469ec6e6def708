"""Loss functions. Each takes predictions and targets [..., K] and gives unreduced losses.

The result is [..., K], or [..., 1] where the loss couples the last dimension.
"""

from collections.abc import Callable

import tensorflow as tf

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]


def l1(codes: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return tf.abs(codes - targets)


def l2(codes: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return tf.square(codes - targets) / 2


def smooth_l1(codes: tf.Tensor, targets: tf.Tensor, delta: float = 1.0) -> tf.Tensor:
    error = tf.abs(codes - targets)
    quadratic = tf.minimum(error, delta)
    return quadratic * (error - quadratic / 2)


def sigmoid(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return tf.nn.softplus(logits) - logits * targets


def sigmoid_focal(
    logits: tf.Tensor, targets: tf.Tensor, gamma: float, alpha: float | None
) -> tf.Tensor:
    """The focal loss of Lin et al. 2017. `alpha` weighs positives against negatives."""
    loss = sigmoid(logits, targets)
    if gamma:
        doubt = targets + tf.sigmoid(logits) * (1 - 2 * targets)
        # Below a gamma of 1, the power's gradient is infinite at 0.
        loss *= tf.square(doubt) if gamma == 2 else tf.pow(tf.maximum(doubt, 1e-12), gamma)
    return loss if alpha is None else loss * (1 - alpha + targets * (2 * alpha - 1))


def bootstrapped_sigmoid(
    logits: tf.Tensor, targets: tf.Tensor, alpha: float, hard: bool
) -> tf.Tensor:
    """Reed et al. 2015: noisy targets (weight `alpha`) are blended with the model's own belief."""
    belief = tf.cast(logits > 0, tf.float32) if hard else tf.sigmoid(logits)
    return sigmoid(logits, alpha * targets + (1 - alpha) * belief)


def softmax(logits: tf.Tensor, targets: tf.Tensor, logit_scale: float = 1.0) -> tf.Tensor:
    return -tf.reduce_sum(targets * tf.nn.log_softmax(logits / logit_scale), -1, keepdims=True)

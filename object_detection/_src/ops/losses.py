"""Loss functions. Each gives unreduced losses [..., K], or [..., 1] if it couples that dimension.

A box loss takes errors [..., K] and weights that broadcast. A class loss takes logits and targets.
"""

from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

_IMPOSSIBLE = -1e9  # The logit of a probability of 0. Infinity would make its gradient NaN.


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


def softmax_cross_entropy(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(targets * tf.nn.log_softmax(logits), -1, keepdims=True)


@dataclass(frozen=True)
class SoftmaxLoss:
    """The cross-entropy of classes that compete, as a `Loss` that `class_losses` recognizes."""

    logit_scale: float = 1.0  # Logits are divided by this.

    def __call__(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return softmax_cross_entropy(logits / self.logit_scale, targets)


def class_losses(
    loss: Loss, logits: tf.Tensor, targets: tf.Tensor, is_ignored: tf.Tensor | None
) -> tf.Tensor:
    """Returns a class loss in which the ignored classes are neither objects nor background.

    An independent class that is ignored has no loss. Under softmax, the ignored classes'
    probability is added to the background's, so that a prediction may be any of them (Cermelli et
    al. 2020). A prediction that has a labelled object ignores no class: that object is of no
    other class, and a new class learns in this way to differ from the old ones.

    Args:
        loss: A `SoftmaxLoss`, or a loss of each class by itself.
        logits: [..., C], or [..., 1 + C] with the background first.
        targets: Of the logits' shape.
        is_ignored: bool [..., C], or None if no class is.
    """
    if is_ignored is None:
        return loss(logits, targets)
    has_background = logits.shape[-1] > is_ignored.shape[-1]
    class_targets = targets[..., 1:] if has_background else targets
    is_ignored &= tf.reduce_max(class_targets, axis=-1, keepdims=True) <= 0
    if isinstance(loss, SoftmaxLoss):
        if not has_background:  # Then only objects have a loss.
            return loss(logits, targets)
        merged = _merged_into_background(logits / loss.logit_scale, is_ignored)
        return softmax_cross_entropy(merged, targets)
    if has_background:  # Where any class may be present, "no object" is not known either.
        may_be_object = tf.reduce_any(is_ignored, -1, keepdims=True)
        is_ignored = tf.concat([may_be_object, is_ignored], axis=-1)
    return tf.where(is_ignored, 0.0, loss(logits, targets))


def _merged_into_background(logits: tf.Tensor, is_merged: tf.Tensor) -> tf.Tensor:
    """Returns logits [..., 1 + C] whose background has the probability of some classes too."""
    background, classes = logits[..., :1], logits[..., 1:]
    group = tf.concat([background, tf.where(is_merged, classes, _IMPOSSIBLE)], axis=-1)
    others = tf.where(is_merged, _IMPOSSIBLE, classes)
    return tf.concat([tf.reduce_logsumexp(group, -1, keepdims=True), others], axis=-1)

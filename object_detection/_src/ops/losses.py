"""Loss functions for box regression and classification.

A box loss takes errors (prediction minus target) [..., K], and weights that broadcast to that
shape. A class loss takes logits and targets [..., K]. Both return element-wise losses [..., K],
except that a softmax loss returns one value per row, [..., 1].
"""

from collections.abc import Callable
from dataclasses import dataclass

import tensorflow as tf

Loss = Callable[[tf.Tensor, tf.Tensor], tf.Tensor]

_MASKED_LOGIT = -1e9  # The logit of a probability of 0. Infinity would make its gradient NaN.


def l1(errors: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return weights * tf.abs(errors)


def l2(errors: tf.Tensor, weights: tf.Tensor) -> tf.Tensor:
    return tf.square(weights * errors) / 2  # The weight is squared too, as upstream.


def smooth_l1(errors: tf.Tensor, weights: tf.Tensor, delta: float = 1.0) -> tf.Tensor:
    """Returns the weighted Huber loss: quadratic for errors up to `delta`, and linear beyond."""
    magnitude = tf.abs(errors)
    # `slope` is already the loss's derivative, so no gradient needs to flow through it.
    slope = tf.stop_gradient(tf.minimum(magnitude, delta))
    return weights * slope * (magnitude - slope / 2)


def sigmoid_cross_entropy(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return tf.nn.softplus(logits) - logits * targets


def sigmoid_focal(
    logits: tf.Tensor, targets: tf.Tensor, gamma: float, alpha: float | None
) -> tf.Tensor:
    """Returns the focal loss of Lin et al. 2017.

    `gamma` is the exponent that down-weights easy examples. Positives have the weight `alpha` and
    negatives `1 - alpha`. An `alpha` of None gives both the weight 1.
    """
    loss = sigmoid_cross_entropy(logits, targets)
    if gamma:
        error = targets + tf.sigmoid(logits) * (1 - 2 * targets)  # The paper's 1 - p_t.
        if gamma == 2:
            loss *= tf.square(error)
        else:
            # Below a gamma of 1, the power's gradient is infinite at 0.
            loss *= tf.pow(tf.maximum(error, 1e-12), gamma)
    if alpha is None:
        return loss
    return loss * (1 - alpha + targets * (2 * alpha - 1))


def penalty_reduced_focal(
    logits: tf.Tensor, targets: tf.Tensor, alpha: float, beta: float
) -> tf.Tensor:
    """Returns the penalty-reduced focal loss for heatmaps (Law and Deng 2018).

    Only a target of exactly 1 is a positive. The loss of any other cell is multiplied by
    `(1 - target) ** beta`, so cells near a peak are penalized less. `alpha` is the focal exponent.
    """
    probability = tf.clip_by_value(tf.sigmoid(logits), 1e-4, 1 - 1e-4)
    positive = (1 - probability) ** alpha * tf.math.log(probability)
    negative = (1 - targets) ** beta * probability**alpha * tf.math.log(1 - probability)
    return -tf.where(targets == 1, positive, negative)


def bootstrapped_sigmoid(
    logits: tf.Tensor, targets: tf.Tensor, alpha: float, hard: bool
) -> tf.Tensor:
    """Returns the bootstrapped sigmoid cross-entropy for noisy labels (Reed et al. 2015).

    The loss is computed against `alpha * targets + (1 - alpha) * p`, where p is the model's own
    predicted probability. With `hard`, p is first rounded to 0 or 1.
    """
    if hard:
        probability = tf.cast(logits > 0, tf.float32)
    else:
        probability = tf.sigmoid(logits)
    return sigmoid_cross_entropy(logits, alpha * targets + (1 - alpha) * probability)


def softmax_cross_entropy(logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
    return -tf.reduce_sum(targets * tf.nn.log_softmax(logits), -1, keepdims=True)


@dataclass(frozen=True)
class SoftmaxLoss:
    """Softmax cross-entropy, as a callable that takes logits and targets.

    It is a class so that `class_losses` can tell it from the sigmoid losses with `isinstance`.
    """

    logit_scale: float = 1.0  # Logits are divided by this.

    def __call__(self, logits: tf.Tensor, targets: tf.Tensor) -> tf.Tensor:
        return softmax_cross_entropy(logits / self.logit_scale, targets)


def class_losses(
    loss: Loss, logits: tf.Tensor, targets: tf.Tensor, is_ignored: tf.Tensor | None
) -> tf.Tensor:
    """Returns the classification loss, without penalizing predictions of ignored classes.

    A class is ignored where its objects may be unlabelled, such as inside a crowd box. With a
    sigmoid loss, an ignored class's loss is set to 0. With a softmax loss, the ignored classes'
    probability is added to the background's (Cermelli et al. 2020).

    `is_ignored` has no effect on a prediction that is matched to a labelled object, because that
    object is known to belong to no other class. When a class is added to a trained model, these
    matched predictions are what teaches the model to tell the new class from the old classes.

    Args:
        loss: A `SoftmaxLoss`, or a loss that treats each class independently.
        logits: [..., C], or [..., 1 + C] with the background first.
        targets: The target probabilities, in the logits' shape.
        is_ignored: bool [..., C], or None if no class is ignored.
    """
    if is_ignored is None:
        return loss(logits, targets)
    has_background = logits.shape[-1] > is_ignored.shape[-1]
    class_targets = targets
    if has_background:
        class_targets = targets[..., 1:]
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
    """Moves the probability of some classes into the background, and returns the new logits.

    `logits` are [..., 1 + C], with the background first. `is_merged` is bool [..., C].
    """
    background = logits[..., :1]
    classes = logits[..., 1:]
    group = tf.concat([background, tf.where(is_merged, classes, _MASKED_LOGIT)], axis=-1)
    others = tf.where(is_merged, _MASKED_LOGIT, classes)
    return tf.concat([tf.reduce_logsumexp(group, -1, keepdims=True), others], axis=-1)

"""Keeps small gradients from vanishing in float16 (Micikevicius et al. 2018)."""

from collections.abc import Sequence

import tensorflow as tf

LOSS_SCALE, DROPPED_STEPS = "loss_scale", "dropped_steps"
LEAST_SCALE, _FIRST_SCALE = 1.0, 2.0**15
_STEPS_TO_DOUBLE = 2000


class LossScale:
    """A factor that halves when gradients overflow, and doubles when they have not for long.

    It finds its level within a few steps, so checkpoints do not hold it.
    """

    def __init__(self) -> None:
        self.factor = tf.Variable(_FIRST_SCALE, trainable=False)
        self._good_steps = tf.Variable(0.0, trainable=False)
        self._dropped = tf.Variable(0.0, trainable=False)

    def values(self) -> dict[str, tf.Tensor]:
        """Returns the factor, and the count of steps that overflowed in this process, by tag."""
        return {LOSS_SCALE: self.factor.read_value(), DROPPED_STEPS: self._dropped.read_value()}

    def unscaled(self, gradients: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """After an overflow they are all zero. A branch would make the device wait for the host."""
        factor = self.factor.read_value()
        fits = tf.reduce_all([tf.reduce_all(tf.math.is_finite(x)) for x in gradients])
        good_steps = tf.where(fits, self._good_steps + 1, 0.0)
        grown = tf.where(good_steps % _STEPS_TO_DOUBLE == 0, 2 * factor, factor)
        shrunk = tf.maximum(factor / 2, LEAST_SCALE)
        self.factor.assign(tf.where(fits, grown, shrunk), read_value=False)
        self._dropped.assign_add(tf.where(fits, 0.0, 1.0), read_value=False)
        self._good_steps.assign(good_steps, read_value=False)
        return [tf.where(fits, gradient / factor, 0.0) for gradient in gradients]

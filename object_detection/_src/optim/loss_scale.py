"""Dynamic loss scaling, which keeps small float16 gradients from underflowing.

See Micikevicius et al. 2018, "Mixed Precision Training".
"""

from collections.abc import Sequence

import tensorflow as tf

LOSS_SCALE = "loss_scale"
DROPPED_STEPS = "dropped_steps"
LEAST_SCALE = 1.0
_INITIAL_SCALE = 2.0**15
_STEPS_TO_DOUBLE = 2000


class LossScale:
    """A dynamic loss scale: it halves on gradient overflow, and doubles after 2,000 good steps.

    A good step is one without overflow, and the 2,000 must be consecutive. The scale adapts within
    a few steps, so it is not saved in checkpoints.
    """

    def __init__(self) -> None:
        self.factor = tf.Variable(_INITIAL_SCALE, trainable=False)
        self._good_steps = tf.Variable(0.0, trainable=False)
        self._dropped = tf.Variable(0.0, trainable=False)

    def values(self) -> dict[str, tf.Tensor]:
        """Returns two metrics by name: the loss scale, and the number of overflowed steps.

        Overflowed steps are counted from the start of this process.
        """
        return {LOSS_SCALE: self.factor.read_value(), DROPPED_STEPS: self._dropped.read_value()}

    def unscaled(self, gradients: Sequence[tf.Tensor]) -> list[tf.Tensor]:
        """Returns the gradients divided by the loss scale, and updates the scale.

        If any gradient is NaN or infinite, all gradients are returned as zeros. The update is not
        skipped with `tf.cond`, because that would force a device-to-host synchronization.
        """
        factor = self.factor.read_value()
        are_finite = tf.reduce_all([tf.reduce_all(tf.math.is_finite(x)) for x in gradients])
        good_steps = tf.where(are_finite, self._good_steps + 1, 0.0)
        grown = tf.where(good_steps % _STEPS_TO_DOUBLE == 0, 2 * factor, factor)
        shrunk = tf.maximum(factor / 2, LEAST_SCALE)
        self.factor.assign(tf.where(are_finite, grown, shrunk), read_value=False)
        self._dropped.assign_add(tf.where(are_finite, 0.0, 1.0), read_value=False)
        self._good_steps.assign(good_steps, read_value=False)
        return [tf.where(are_finite, gradient / factor, 0.0) for gradient in gradients]

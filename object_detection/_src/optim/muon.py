"""The Muon update rule (Jordan et al. 2024), which orthogonalizes each kernel's momentum.

A kernel's gradient, seen as a matrix, is dominated by a few singular directions, because the
layer's input channels are correlated. Muon takes a step of the same length along every singular
direction. A randomly initialized neck and head then learn in far fewer steps than with Adam.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.optim.optimizers import Adam

# A kernel is a matrix of inputs by output channels. Muon updates those whose shorter side lies in
# this range. Narrower kernels are depthwise filters or output layers. For wider ones, the
# orthogonalization would take a large share of a small batch's step.
_MIN_SIDE = 16
_MAX_SIDE = 256
# The paper's odd polynomial, which moves every singular value towards 1.
_COEFFICIENTS = (3.4445, -4.775, 2.0315)
_ITERATIONS = 3
# The root mean square of an update, as a multiple of the learning rate, if every singular value
# is 1. It lets Muon share Adam's learning rate (Liu et al. 2025).
_UPDATE_SIZE = 0.35


@dataclass(frozen=True)
class Muon(Adam):
    """Muon with Nesterov momentum for hidden layers' kernels, and Adam for the other variables."""

    @property
    def slots(self) -> dict[str, float]:
        # The names differ from Adam's, because a kernel's second moment is never updated. A run
        # that resumes with the other rule must not load these slots.
        return {"muon_first_moment": 0.0, "muon_second_moment": 0.0}

    def descend(
        self,
        variable: tf.Variable,
        slots: Sequence[tf.Variable],
        gradient: tf.Tensor,
        rate: tf.Tensor,
        updates: tf.Tensor,
    ) -> None:
        columns = math.prod(variable.shape[-1:])
        rows = math.prod(variable.shape[:-1])
        if not _MIN_SIDE <= min(rows, columns) <= _MAX_SIDE:
            super().descend(variable, slots, gradient, rate, updates)
            return
        momentum = slots[0].assign(self.beta1 * slots[0] + gradient)
        direction = orthogonalized(tf.reshape(gradient + self.beta1 * momentum, [rows, columns]))
        tf.raw_ops.ResourceApplyGradientDescent(
            var=variable.handle,
            alpha=rate * _UPDATE_SIZE * math.sqrt(max(rows, columns)),
            delta=tf.reshape(direction, variable.shape),
        )


def orthogonalized(matrix: tf.Tensor) -> tf.Tensor:
    """Returns `matrix` with its singular values moved close to 1, and the same singular vectors.

    The method is the Newton-Schulz iteration. A singular value that starts below 2% of the matrix's
    Frobenius norm ends well below 1. A matrix of zeros stays zero.
    """
    rows, columns = matrix.shape
    is_wide = rows < columns
    linear, cubic, quintic = _COEFFICIENTS
    identity = tf.eye(min(rows, columns))
    matrix = tf.math.l2_normalize(matrix, epsilon=1e-24)
    for _ in range(_ITERATIONS):
        # Of the two Gram matrices, the smaller one is cheaper.
        gram = tf.matmul(matrix, matrix, transpose_a=not is_wide, transpose_b=is_wide)
        factor = linear * identity + cubic * gram + quintic * (gram @ gram)
        if is_wide:
            matrix = factor @ matrix
        else:
            matrix = matrix @ factor
    return matrix

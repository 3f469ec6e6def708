"""The optimizers' update rules, which follow TensorFlow 1's definitions and use fused kernels."""

import abc
from collections.abc import Sequence
from dataclasses import dataclass

import tensorflow as tf


class UpdateRule(abc.ABC):
    """The rule by which an optimizer updates one variable from its gradient."""

    @property
    @abc.abstractmethod
    def slots(self) -> dict[str, float]:
        """The names and initial values of the optimizer's slot variables, such as momentum.

        The optimizer keeps one of each for every trained variable.
        """

    @abc.abstractmethod
    def apply(
        self,
        variable: tf.Variable,
        slots: Sequence[tf.Variable],
        gradient: tf.Tensor,
        rate: tf.Tensor,
        updates: tf.Tensor,
    ) -> None:
        """Updates a variable and its slots in place.

        Args:
            variable: The variable to update.
            slots: The variable's slot variables, in the order of the `slots` property.
            gradient: The loss's gradient with respect to the variable.
            rate: The learning rate, a float32 scalar.
            updates: The number of earlier updates to the slots, a float32 scalar.
        """


@dataclass(frozen=True)
class Momentum(UpdateRule):
    """Stochastic gradient descent with momentum."""

    momentum: float

    @property
    def slots(self) -> dict[str, float]:
        return {"momentum": 0.0}

    def apply(
        self,
        variable: tf.Variable,
        slots: Sequence[tf.Variable],
        gradient: tf.Tensor,
        rate: tf.Tensor,
        updates: tf.Tensor,
    ) -> None:
        tf.raw_ops.ResourceApplyMomentum(
            var=variable.handle,
            accum=slots[0].handle,
            lr=rate,
            grad=gradient,
            momentum=self.momentum,
        )


@dataclass(frozen=True)
class RmsProp(UpdateRule):
    """RMSProp with momentum, as in TensorFlow 1.

    The moving average of squared gradients is initialized to 1, and `epsilon` is added inside the
    square root.
    """

    momentum: float
    decay: float
    epsilon: float

    @property
    def slots(self) -> dict[str, float]:
        return {"mean_square": 1.0, "velocity": 0.0}

    def apply(
        self,
        variable: tf.Variable,
        slots: Sequence[tf.Variable],
        gradient: tf.Tensor,
        rate: tf.Tensor,
        updates: tf.Tensor,
    ) -> None:
        tf.raw_ops.ResourceApplyRMSProp(
            var=variable.handle,
            ms=slots[0].handle,
            mom=slots[1].handle,
            lr=rate,
            rho=self.decay,
            momentum=self.momentum,
            epsilon=self.epsilon,
            grad=gradient,
        )


@dataclass(frozen=True)
class Adam(UpdateRule):
    """The Adam optimizer, or AdamW if `weight_decay` is not 0."""

    epsilon: float
    # Decoupled weight decay (Loshchilov and Hutter 2019). It applies to kernels only.
    weight_decay: float = 0.0
    beta1: float = 0.9
    beta2: float = 0.999

    @property
    def slots(self) -> dict[str, float]:
        return {"first_moment": 0.0, "second_moment": 0.0}

    def apply(
        self,
        variable: tf.Variable,
        slots: Sequence[tf.Variable],
        gradient: tf.Tensor,
        rate: tf.Tensor,
        updates: tf.Tensor,
    ) -> None:
        if self.weight_decay and variable.shape.rank > 1:
            tf.raw_ops.ResourceApplyGradientDescent(
                var=variable.handle, alpha=rate * self.weight_decay, delta=variable
            )
        self.descend(variable, slots, gradient, rate, updates)

    def descend(
        self,
        variable: tf.Variable,
        slots: Sequence[tf.Variable],
        gradient: tf.Tensor,
        rate: tf.Tensor,
        updates: tf.Tensor,
    ) -> None:
        """Applies the gradient step of Adam, without weight decay. `apply` calls this method."""
        tf.raw_ops.ResourceApplyAdam(
            var=variable.handle,
            m=slots[0].handle,
            v=slots[1].handle,
            beta1_power=self.beta1 ** (updates + 1),
            beta2_power=self.beta2 ** (updates + 1),
            lr=rate,
            beta1=self.beta1,
            beta2=self.beta2,
            epsilon=self.epsilon,
            grad=gradient,
        )

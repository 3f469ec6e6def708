"""The optimizer: gradient clipping, the update rule, and moving averages of the weights."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import tensorflow as tf

from object_detection._src.optim.optimizers import UpdateRule
from object_detection._src.optim.schedules import Schedule
from slim.mode import warmed_up


@dataclass(frozen=True)
class GradientOptions:
    """The gradient clipping and the per-variable multipliers that an `Optimizer` applies."""

    clip_norm: float = 0.0  # 0 for no clipping.
    clip_each: bool = False  # Clip each tensor on its own, instead of all together.
    bias_multiplier: float = 1.0  # Multiplies the gradients of biases.
    # Learning-rate multipliers, by variable name.
    rate_factors: Mapping[str, float] = field(default_factory=dict)


class Optimizer:
    """Updates variables with a rule such as momentum or Adam, on a learning-rate schedule.

    The optimizer holds the rule's slot variables, such as Adam's moments. It also keeps moving
    averages of the weights, unless `average_decay` is None.
    """

    def __init__(
        self,
        variables: Sequence[tf.Variable],
        rule: UpdateRule,
        schedule: Schedule,
        options: GradientOptions,
        average_decay: float | None,
    ) -> None:
        self.variables = variables
        self._rule = rule
        self._schedule = schedule
        self._options = options
        self._average_decay = average_decay
        # The number of updates that the slots and averages have seen. It is lower than the step if
        # the run was resumed from a checkpoint that upstream wrote.
        self.updates = tf.Variable(0, dtype=tf.int64, trainable=False)
        # The schedule steps per training step. A time budget changes this to rescale the schedule.
        self.pace = tf.Variable(1.0, trainable=False)
        self.slots = {
            name: [tf.Variable(tf.fill(v.shape, start), trainable=False) for v in variables]
            for name, start in rule.slots.items()
        }
        self.averages: list[tf.Variable] = []
        if average_decay is not None:
            self.averages = [tf.Variable(variable, trainable=False) for variable in variables]

    def learning_rate(self, step: tf.Tensor) -> tf.Tensor:
        """Returns the learning rate after `step` training steps."""
        return self._schedule(tf.cast(step, tf.float32) * self.pace)

    def apply(self, gradients: Sequence[tf.Tensor], step: tf.Tensor) -> tf.Tensor:
        """Updates the variables and their moving averages, and returns the learning rate used."""
        rate = self.learning_rate(step)
        factors = self._options.rate_factors
        rates = {factor: rate * factor for factor in dict.fromkeys([1.0, *factors.values()])}
        updates = tf.cast(self.updates, tf.float32)
        for variable, gradient, *slots in zip(
            self.variables, self._scale_and_clip(gradients), *self.slots.values(), strict=True
        ):
            variable_rate = rates[factors.get(variable.name, 1.0)]
            self._rule.apply(variable, slots, gradient, variable_rate, updates)
        if self._average_decay is not None:
            share = 1 - warmed_up(self._average_decay, updates)
            for variable, average in zip(self.variables, self.averages, strict=True):
                tf.raw_ops.ResourceApplyGradientDescent(
                    var=average.handle, alpha=share, delta=average - variable
                )
        self.updates.assign_add(1, read_value=False)
        return rate

    @contextlib.contextmanager
    def averages_in_place(self) -> Iterator[None]:
        """Replaces the weights with their moving averages for the duration of the `with` block."""
        originals = [tf.identity(variable) for variable in self.variables]
        try:
            for variable, average in zip(self.variables, self.averages, strict=False):
                variable.assign(average)
            yield
        finally:
            for variable, value in zip(self.variables, originals, strict=True):
                variable.assign(value)

    def _scale_and_clip(self, gradients: Sequence[tf.Tensor]) -> Sequence[tf.Tensor]:
        """Returns the gradients after applying the bias multiplier and clipping by norm."""
        options = self._options
        if options.bias_multiplier != 1:
            scaled = []
            for variable, gradient in zip(self.variables, gradients, strict=True):
                if variable.name.endswith("/bias:0"):
                    scaled.append(gradient * options.bias_multiplier)
                else:
                    scaled.append(gradient)
            gradients = scaled
        if not options.clip_norm:
            return gradients
        if options.clip_each:
            return [tf.clip_by_norm(gradient, options.clip_norm) for gradient in gradients]
        return tf.clip_by_global_norm(gradients, options.clip_norm)[0]


@dataclass(frozen=True)
class OptimizerSpec:
    """The arguments of an `Optimizer`, which is built only once the weights have been loaded."""

    variables: Sequence[tf.Variable]
    rule: UpdateRule
    schedule: Schedule
    options: GradientOptions
    average_decay: float | None

    def build(self, *, clip_each: bool = False) -> Optimizer:
        """Creates the optimizer. With `clip_each`, each gradient is clipped by its own norm."""
        options = replace(self.options, clip_each=clip_each)
        return Optimizer(self.variables, self.rule, self.schedule, options, self.average_decay)

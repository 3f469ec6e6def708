"""Applies gradients: scaling and clipping, the update rule, and the averages of the weights."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field

import tensorflow as tf

from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.ops.optimizer_builder import build_optimizer
from object_detection._src.ops.optimizers import UpdateRule
from object_detection._src.ops.schedules import Schedule
from object_detection._src.weights import selection
from object_detection._src.weights.layout import Part
from object_detection.protos.train_pb2 import TrainConfig
from slim.mode import warmed_up


@dataclass(frozen=True)
class GradientOptions:
    """What is done to gradients before the update rule sees them."""

    clip_norm: float = 0.0  # 0 for no clipping.
    clip_each: bool = False  # Clip each tensor on its own, instead of all together.
    bias_multiplier: float = 1.0
    rate_factors: Mapping[str, float] = field(default_factory=dict)  # By variable name.


class Optimizer:
    """An update rule with its schedule, its slots and the weights' moving averages."""

    def __init__(
        self,
        variables: Sequence[tf.Variable],
        rule: UpdateRule,
        schedule: Schedule,
        options: GradientOptions,
        average_decay: float | None,
    ) -> None:
        self.variables, self._rule, self._schedule = variables, rule, schedule
        self._options, self._average_decay = options, average_decay
        # The age of the slots and averages. It is below the step after taking over upstream's run.
        self.updates = tf.Variable(0, dtype=tf.int64, trainable=False)
        # Steps of the schedule for each step of the run. A time budget changes it.
        self.pace = tf.Variable(1.0, trainable=False)
        self.slots = {
            name: [tf.Variable(tf.fill(v.shape, start), trainable=False) for v in variables]
            for name, start in rule.slots.items()
        }
        averaged = () if average_decay is None else variables
        self.averages = [tf.Variable(v, trainable=False) for v in averaged]

    def apply(self, gradients: Sequence[tf.Tensor], step: tf.Tensor) -> tf.Tensor:
        """Returns the learning rate that was used."""
        rate = self._schedule(tf.cast(step, tf.float32) * self.pace)
        factors = self._options.rate_factors
        rates = {factor: rate * factor for factor in dict.fromkeys([1.0, *factors.values()])}
        updates = tf.cast(self.updates, tf.float32)
        for variable, gradient, *slots in zip(
            self.variables, self._conditioned(gradients), *self.slots.values(), strict=True
        ):
            own_rate = rates[factors.get(variable.name, 1.0)]
            self._rule.apply(variable, slots, gradient, own_rate, updates)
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
        """Lets the model use the averaged weights for a while."""
        raw = [tf.identity(variable) for variable in self.variables]
        try:
            for variable, average in zip(self.variables, self.averages, strict=False):
                variable.assign(average)
            yield
        finally:
            for variable, value in zip(self.variables, raw, strict=True):
                variable.assign(value)

    def _conditioned(self, gradients: Sequence[tf.Tensor]) -> Sequence[tf.Tensor]:
        options = self._options
        if options.bias_multiplier != 1:
            gradients = [
                gradient * options.bias_multiplier
                if variable.name.endswith("/bias:0")
                else gradient
                for variable, gradient in zip(self.variables, gradients, strict=True)
            ]
        if not options.clip_norm:
            return gradients
        if options.clip_each:
            return [tf.clip_by_norm(gradient, options.clip_norm) for gradient in gradients]
        return tf.clip_by_global_norm(gradients, options.clip_norm)[0]


def optimizer_for(model: Model, config: TrainConfig, *, clip_each: bool) -> Optimizer:
    layout, options = model.layout, config.optimizer
    chosen = selection.to_train(layout, config.update_trainable_variables, config.freeze_variables)
    factors = {
        variable.name: factor
        for layers, factor in (
            ([s for s in layout if s.part is Part.BACKBONE], options.backbone_rate_factor),
            ([s for s in layout if s.first_class is not None], options.class_rate_factor),
        )
        for variable in selection.trainable_variables(layers)
    }
    for stored in layout:
        if stored.rate_factor is not None:
            own = selection.trainable_variables([stored])
            factors |= {variable.name: stored.rate_factor for variable in own}
    frozen = model.detector.frozen_names()
    return Optimizer(
        [variable for variable in chosen if variable.name not in frozen],
        *build_optimizer(options),
        GradientOptions(
            clip_norm=config.gradient_clipping_by_norm,
            clip_each=clip_each,
            bias_multiplier=config.bias_grad_multiplier or 1.0,
            rate_factors=factors,
        ),
        average_decay=options.moving_average_decay if options.use_moving_average else None,
    )

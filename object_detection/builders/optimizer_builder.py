"""A config's optimizer as one of Keras's, for users' own training loops."""

from collections.abc import Callable
from typing import Any

import tensorflow as tf

from object_detection._src.ops import optimizers
from object_detection._src.ops.optimizer_builder import build_optimizer
from object_detection.protos.optimizer_pb2 import Optimizer


def build(
    config: Optimizer, global_step: tf.Variable | None = None
) -> tuple[Any, list[Callable[[], tf.Tensor]]]:
    """Returns the optimizer, and a list with the function that gives its learning rate.

    The rate follows `global_step`, or without one the optimizer's own count of steps. RMSProp's
    `decay` is that of its mean square. A moving average is Keras's `use_ema`.

    Example:
        optimizer, (learning_rate,) = optimizer_builder.build(configs["train_config"].optimizer)
    """
    rule, schedule = build_optimizer(config)

    def learning_rate() -> tf.Tensor:
        step = optimizer.iterations if global_step is None else global_step
        return schedule(tf.cast(step, tf.float32))

    kinds, options = tf.keras.optimizers, {"learning_rate": learning_rate}
    averaging = {"use_ema": config.use_moving_average, "ema_momentum": config.moving_average_decay}
    if isinstance(rule, optimizers.Adam):
        decay = rule.weight_decay or None
        optimizer = kinds.Adam(epsilon=rule.epsilon, weight_decay=decay, **options, **averaging)
    elif isinstance(rule, optimizers.RmsProp):
        own = {"rho": rule.decay, "momentum": rule.momentum, "epsilon": rule.epsilon}
        optimizer = kinds.RMSprop(**own, **options, **averaging)
    else:
        momentum = config.momentum_optimizer.momentum_optimizer_value
        optimizer = kinds.SGD(momentum=momentum, **options, **averaging)
    return optimizer, [learning_rate]

"""Builds a Keras optimizer from a config's `optimizer` block, for custom training loops."""

import logging
from collections.abc import Callable
from typing import Any

import tensorflow as tf

from object_detection._src.optim import optimizers
from object_detection._src.optim.optimizer_builder import build_optimizer
from object_detection.protos.optimizer_pb2 import Optimizer

logger = logging.getLogger(__name__)


def build(
    config: Optimizer, global_step: tf.Variable | None = None
) -> tuple[Any, list[Callable[[], tf.Tensor]]]:
    """Builds the Keras optimizer and the learning rate schedule that `config` describes.

    RMSProp's `decay` becomes Keras's `rho`, the decay rate of the mean squared gradient.
    `use_moving_average` becomes Keras's `use_ema`.

    Args:
        config: The `optimizer` block of a train config.
        global_step: The step that drives the schedule. The default is `optimizer.iterations`.

    Returns:
        The optimizer, and a list with one function, which returns the current learning rate.

    Example:
        optimizer, (learning_rate,) = optimizer_builder.build(configs["train_config"].optimizer)
    """
    rule, schedule = build_optimizer(config)
    if config.adam_optimizer.use_muon:
        logger.warning(
            "adam_optimizer.use_muon has no effect in a Keras optimizer, so Adam updates all "
            "weights. To train with Muon, use `fit` or model_main."
        )

    def learning_rate() -> tf.Tensor:
        step = optimizer.iterations if global_step is None else global_step
        return schedule(tf.cast(step, tf.float32))

    options = {
        "learning_rate": learning_rate,
        "use_ema": config.use_moving_average,
        "ema_momentum": config.moving_average_decay,
    }
    if isinstance(rule, optimizers.Adam):
        decay = rule.weight_decay or None
        optimizer = tf.keras.optimizers.Adam(epsilon=rule.epsilon, weight_decay=decay, **options)
    elif isinstance(rule, optimizers.RmsProp):
        optimizer = tf.keras.optimizers.RMSprop(
            rho=rule.decay, momentum=rule.momentum, epsilon=rule.epsilon, **options
        )
    else:
        momentum = config.momentum_optimizer.momentum_optimizer_value
        optimizer = tf.keras.optimizers.SGD(momentum=momentum, **options)
    return optimizer, [learning_rate]

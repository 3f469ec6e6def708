"""Sets a config's number of training steps, batch size or peak learning rate.

Each change also rescales the learning rate schedule to match.
"""

import math
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection.protos.train_pb2 import TrainConfig

_STEP_FIELDS = (
    "total_steps",
    "warmup_steps",
    "hold_base_rate_steps",
    "decay_steps",
    "burnin_steps",
)


def set_length(config: TrainConfig, steps: int) -> None:
    """Sets `num_steps`, and scales the learning rate schedule's steps in proportion, in place."""
    factor = steps / (config.num_steps or steps)
    config.num_steps = steps
    schedule = _schedule(config)
    for name in _STEP_FIELDS:
        old_steps = getattr(schedule, name, 0)
        if old_steps:
            new_steps = max(round(old_steps * factor), 1)
            setattr(schedule, name, min(new_steps, 2**32 - 1))
    previous_step = -1
    for change in getattr(schedule, "schedule", ()):
        # A manual schedule's steps must stay strictly increasing after rounding.
        change.step = max(round(change.step * factor), previous_step + 1)
        previous_step = change.step


def peak_rate(config: TrainConfig) -> float:
    """Returns the highest learning rate in the config's schedule."""
    return max(getattr(owner, name) for owner, name in _rate_fields(config))


def set_peak_rate(config: TrainConfig, rate: float) -> None:
    """Scales all of the schedule's learning rates, in place, so that the highest is `rate`."""
    peak = peak_rate(config)
    if not peak:
        raise UserError(
            "The config's learning rate is 0 at every step, so it cannot be scaled. Set a rate "
            "above 0 in train_config.optimizer."
        )
    if not math.isclose(rate, peak, rel_tol=1e-5):
        _scale_rates(config, rate / peak, digits=6)


def set_batch_size(config: TrainConfig, batch_size: int) -> None:
    """Sets the batch size, and scales the learning rates to match, in place.

    The rates scale with the square root of the batch size for Adam, and linearly otherwise.
    """
    power = 0.5 if config.optimizer.HasField("adam_optimizer") else 1
    ratio = batch_size / max(config.batch_size, 1)
    _scale_rates(config, ratio**power, digits=2)
    config.batch_size = batch_size


def _scale_rates(config: TrainConfig, factor: float, *, digits: int) -> None:
    """Multiplies every learning rate by `factor`, and rounds to `digits` significant digits."""
    for owner, name in _rate_fields(config):
        rate = getattr(owner, name)
        if rate:
            setattr(owner, name, float(f"{rate * factor:.{digits}g}"))


def _schedule(config: TrainConfig) -> Any:
    """Returns the message of the optimizer's learning rate schedule, whatever its kind."""
    optimizer_name = config.optimizer.WhichOneof("optimizer") or "adam_optimizer"
    optimizer_config = getattr(config.optimizer, optimizer_name)
    kind = optimizer_config.learning_rate.WhichOneof("learning_rate") or "constant_learning_rate"
    return getattr(optimizer_config.learning_rate, kind)


def _rate_fields(config: TrainConfig) -> list[tuple[Any, str]]:
    """Returns (config message, field name) for each learning rate field in the schedule."""
    schedule = _schedule(config)
    owners = [schedule, *getattr(schedule, "schedule", ())]
    return [
        (owner, name)
        for owner in owners
        for name in owner.DESCRIPTOR.fields_by_name
        if "learning_rate" in name
    ]

"""Changes a run's length, batch size and learning rate, and keeps its schedule in step."""

import math
import re
from typing import Any

from object_detection._src.base.errors import UserError
from object_detection.protos.train_pb2 import TrainConfig

_PART = r"(\d+(?:\.\d+)?)(hours?|minutes?|seconds?|mins?|secs?|[hms])"
_SECONDS = {"h": 3600, "m": 60, "s": 1}
_STEP_FIELDS = (
    "total_steps",
    "warmup_steps",
    "hold_base_rate_steps",
    "decay_steps",
    "burnin_steps",
)


def parse_duration(given: str | float) -> float:
    """Takes seconds, or text such as 90s, 10m or 1h30m."""
    text = re.sub(r"(?<=\d)$", "s", str(given).lower().replace(" ", ""))
    if not re.fullmatch(f"({_PART})+", text) or not re.search("[1-9]", text):
        raise UserError(f"The time budget is {given!r}. Write it like 90s, 10m or 1h30m.")
    return sum(float(amount) * _SECONDS[unit[0]] for amount, unit in re.findall(_PART, text))


def set_length(config: TrainConfig, steps: int) -> None:
    factor, config.num_steps = steps / (config.num_steps or steps), steps
    schedule = _schedule(config)
    for name in _STEP_FIELDS:
        if before := getattr(schedule, name, 0):
            setattr(schedule, name, min(max(round(before * factor), 1), 2**32 - 1))
    earlier = -1
    for change in getattr(schedule, "schedule", ()):
        change.step = earlier = max(round(change.step * factor), earlier + 1)


def peak_rate(config: TrainConfig) -> float:
    return max(getattr(owner, name) for owner, name in _rates(config))


def set_peak_rate(config: TrainConfig, rate: float) -> None:
    """The warm-up's and the later rates keep their shares of it."""
    if not (peak := peak_rate(config)):
        raise UserError("The config's learning rate is 0 throughout. Set it there.")
    if not math.isclose(rate, peak, rel_tol=1e-5):
        _scale_rates(config, rate / peak, digits=6)


def set_batch_size(config: TrainConfig, batch_size: int) -> None:
    """The rate grows with the batch for momentum, and with its square root for Adam."""
    power = 0.5 if config.optimizer.HasField("adam_optimizer") else 1
    _scale_rates(config, (batch_size / max(config.batch_size, 1)) ** power, digits=2)
    config.batch_size = batch_size


def _scale_rates(config: TrainConfig, factor: float, *, digits: int) -> None:
    for owner, name in _rates(config):
        if rate := getattr(owner, name):
            setattr(owner, name, float(f"{rate * factor:.{digits}g}"))


def _schedule(config: TrainConfig) -> Any:
    rule = getattr(config.optimizer, config.optimizer.WhichOneof("optimizer") or "adam_optimizer")
    kind = rule.learning_rate.WhichOneof("learning_rate") or "constant_learning_rate"
    return getattr(rule.learning_rate, kind)


def _rates(config: TrainConfig) -> list[tuple[Any, str]]:
    """Returns each field of the schedule that holds a rate, with its message."""
    owners = _schedule(config), *getattr(_schedule(config), "schedule", ())
    return [
        (x, name) for x in owners for name in x.DESCRIPTOR.fields_by_name if "learning_rate" in name
    ]

"""Changes a run's length, and stretches its learning-rate schedule to match."""

import re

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
    rule = getattr(config.optimizer, config.optimizer.WhichOneof("optimizer") or "adam_optimizer")
    schedule = getattr(
        rule.learning_rate,
        rule.learning_rate.WhichOneof("learning_rate") or "constant_learning_rate",
    )
    for name in _STEP_FIELDS:
        if before := getattr(schedule, name, 0):
            setattr(schedule, name, min(max(round(before * factor), 1), 2**32 - 1))
    earlier = -1
    for change in getattr(schedule, "schedule", ()):
        change.step = earlier = max(round(change.step * factor), earlier + 1)

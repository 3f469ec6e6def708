"""Chooses how much of a pretrained detector trains, and whether its frozen features are stored."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import host_bytes
from object_detection._src.models.budget import Budget

_TRAINING_COST = 4  # In forward passes: the gradients take two, and the small ops one.
_MOST_VIEWS, _MOST_STORING_SHARE = 8, 0.3


class FreezingChoice(NamedTuple):
    """One value of `frozen_stages`, with what an image costs at the input size."""

    frozen_stages: int
    trains: str  # As the user is told.
    frozen_gflop: float  # Of a forward pass.
    trained_gflop: float
    min_epochs: int = 0  # With fewer, so much is not worth unfreezing.
    feature_bytes: float = 0  # Of the frozen stages' output, or 0 if it is never stored.


def choose_freezing(
    config: Any,
    block: Any,
    choices: Sequence[FreezingChoice],
    *,
    num_images: int,
    budget: Budget,
    findings: Findings,
) -> FreezingChoice:
    """Sets `frozen_stages` and `stored_views` to the first choice that the budget allows.

    A GPU takes the first of all. The last is taken whatever it costs.
    """
    gflop, views = budget.cpu_gflop / num_images, 0
    for choice in choices:
        if budget.has_gpu:
            break
        views = min(
            int(_MOST_STORING_SHARE * gflop / choice.frozen_gflop),
            int(host_bytes() / 4 / num_images / choice.feature_bytes)
            if choice.feature_bytes
            else 0,
            _MOST_VIEWS,
        )
        each_epoch = _TRAINING_COST * choice.trained_gflop + (0 if views else choice.frozen_gflop)
        if (gflop - views * choice.frozen_gflop) / each_epoch >= choice.min_epochs:
            break
    block.frozen_stages = choice.frozen_stages
    if views:
        config.train_config.stored_views = views
    findings.note(f"For this device and budget, training changes {choice.trains}")
    return choice

"""Chooses how many stages of a pretrained detector to freeze, to fit the time budget.

The frozen stages' output can be computed once and cached. This module also chooses for how many
augmented copies ("views") of each image that output is cached.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import host_bytes
from object_detection._src.models.fitting.budget import Budget

_TRAINING_COST = 4  # In forward passes: the gradients take two, and the small ops one.
_MAX_VIEWS = 8
# Caching more than one copy of each image may use these fractions of the time and of the memory.
_STORING_SHARE = 0.4
_MEMORY_SHARE = 0.25


class FreezingChoice(NamedTuple):
    """A candidate value of `frozen_stages`, with its FLOPs and cache size for one image."""

    frozen_stages: int
    trains: str  # The layers that are trained, in words for the user.
    frozen_gflop: float  # The frozen stages' cost in one forward pass.
    trained_gflop: float
    min_epochs: int = 0  # The choice is skipped if the budget allows fewer epochs than this.
    feature_bytes: float = 0  # The size of the frozen stages' output, or 0 if it is never cached.


def choose_freezing(
    config: Any,
    block: Any,
    choices: Sequence[FreezingChoice],
    *,
    num_images: int,
    budget: Budget,
    findings: Findings,
) -> None:
    """Sets how many stages of the model are frozen, according to the device and the time budget.

    On a GPU, the first of `choices` is used. On a CPU, the first choice whose `min_epochs` fit in
    the budget is used, or the last choice if none fits. On a CPU, this may also set `stored_views`:
    the number of augmented copies of each image for which the frozen stages' output is cached.

    Args:
        config: The pipeline config, which is changed in place.
        block: The model's block within `config`.
        choices: The ways to freeze the model, from the most expensive to train to the cheapest.
        num_images: The number of training images.
        budget: The run's time and device.
        findings: Collects messages for the user. It gets a note on which layers will train.
    """
    choice = choices[0]
    if not budget.has_gpu:
        affordable = (
            each for each in choices if _epochs(each, num_images, budget) >= each.min_epochs
        )
        choice = next(affordable, choices[-1])
        views = _views(choice, num_images, budget)
        if views:
            config.train_config.stored_views = views
    block.frozen_stages = choice.frozen_stages
    findings.note(f"For this device and budget, training updates {choice.trains}")


def _views(choice: FreezingChoice, num_images: int, budget: Budget) -> int:
    """Returns for how many augmented copies of each image to cache the frozen stages' output.

    The number is limited by time and memory. It is at least 1, because caching one copy costs no
    more than the first epoch would cost anyway. It is 0 only if `choice` does not use the cache.
    """
    if not choice.feature_bytes:
        return 0
    within_time = _STORING_SHARE * budget.cpu_gflop / (num_images * choice.frozen_gflop)
    within_memory = _MEMORY_SHARE * host_bytes() / (num_images * choice.feature_bytes)
    return max(int(min(within_time, within_memory, _MAX_VIEWS)), 1)


def _epochs(choice: FreezingChoice, num_images: int, budget: Budget) -> float:
    """Estimates how many training epochs fit in the CPU time budget with this freezing choice.

    The cost of running the frozen stages to fill the feature cache, and for one evaluation, is
    subtracted from the budget first.
    """
    views = _views(choice, num_images, budget)
    frozen_passes = views * num_images + budget.num_evaluation_images
    gflop_per_image = _TRAINING_COST * choice.trained_gflop
    if not views:
        gflop_per_image += choice.frozen_gflop
    return (budget.cpu_gflop - frozen_passes * choice.frozen_gflop) / (num_images * gflop_per_image)

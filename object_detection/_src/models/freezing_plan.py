"""Chooses how much of a pretrained detector trains, and how many views of each image are stored."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import host_bytes
from object_detection._src.models.budget import Budget

_TRAINING_COST = 4  # In forward passes: the gradients take two, and the small ops one.
_MAX_VIEWS = 8
# Views beyond the first are stored within these shares of the budget and of the memory.
_STORING_SHARE = 0.4
_MEMORY_SHARE = 0.25


class FreezingChoice(NamedTuple):
    """One value of `frozen_stages`, with what an image costs at the input size."""

    frozen_stages: int
    trains: str  # What training changes, as the user is told.
    frozen_gflop: float  # Of a forward pass.
    trained_gflop: float
    min_epochs: int = 0  # With fewer epochs, so much is not worth unfreezing.
    feature_bytes: float = 0  # Of the frozen stages' output, or 0 if it is never stored.


def choose_freezing(
    config: Any,
    block: Any,
    choices: Sequence[FreezingChoice],
    *,
    num_images: int,
    budget: Budget,
    findings: Findings,
) -> None:
    """Sets `frozen_stages` and `stored_views` to the first choice that the budget allows.

    A GPU takes the first choice, and stores nothing. A CPU takes the last whatever it costs.

    Args:
        config: The pipeline config, which is changed in place.
        block: The model's block within `config`.
        choices: The ways to freeze the model, from the costliest.
        num_images: The number of training images.
        budget: The run's time and device.
        findings: Is told the choice.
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
    """Returns how many views of each image to store. One costs no more than the first epoch."""
    if not choice.feature_bytes:
        return 0
    within_time = _STORING_SHARE * budget.cpu_gflop / (num_images * choice.frozen_gflop)
    within_memory = _MEMORY_SHARE * host_bytes() / (num_images * choice.feature_bytes)
    return max(int(min(within_time, within_memory, _MAX_VIEWS)), 1)


def _epochs(choice: FreezingChoice, num_images: int, budget: Budget) -> float:
    """Returns the epochs that the budget allows, beside storing views and one evaluation."""
    views = _views(choice, num_images, budget)
    frozen_passes = views * num_images + budget.num_evaluation_images
    gflop_per_image = _TRAINING_COST * choice.trained_gflop
    if not views:
        gflop_per_image += choice.frozen_gflop
    return (budget.cpu_gflop - frozen_passes * choice.frozen_gflop) / (num_images * gflop_per_image)

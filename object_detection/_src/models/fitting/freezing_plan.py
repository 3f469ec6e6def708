"""Chooses how many stages of a pretrained detector to freeze, to fit the time budget.

To save time, training can run the frozen stages once on a few augmented copies ("views") of each
image, and cache their output. This module also chooses the number of those copies.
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
    """One option for how many of a model's stages to freeze, with the costs of that option.

    The costs are per image: the GFLOPs of the frozen and of the trained layers, and the bytes that
    are needed to cache the frozen stages' output.
    """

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

    On a GPU, the first of `choices` is used. On a CPU, the function takes the first choice that can
    train for at least its `min_epochs` within the budget, or the last choice if none can.

    On a CPU, if the choice caches the frozen stages' output, `train_config.stored_views` is set
    too. That is the number of augmented copies of each image whose output is cached.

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
    """Returns the number of augmented copies of each image whose frozen features are cached.

    Frozen features are the output of the model's frozen stages. If `choice` does not cache them,
    the result is 0. Otherwise it is as many copies as time and memory allow, from 1 to
    `_MAX_VIEWS`. One copy is always affordable, because the first epoch has to run the frozen
    stages anyway.
    """
    if not choice.feature_bytes:
        return 0
    within_time = _STORING_SHARE * budget.cpu_gflop / (num_images * choice.frozen_gflop)
    within_memory = _MEMORY_SHARE * host_bytes() / (num_images * choice.feature_bytes)
    return max(int(min(within_time, within_memory, _MAX_VIEWS)), 1)


def _epochs(choice: FreezingChoice, num_images: int, budget: Budget) -> float:
    """Estimates how many training epochs fit in the CPU time budget with this freezing choice.

    Two one-off costs are first subtracted from the budget: running the frozen stages on the
    training images to cache their output, and running those stages once on the evaluation images.
    """
    views = _views(choice, num_images, budget)
    frozen_passes = views * num_images + budget.num_evaluation_images
    gflop_per_image = _TRAINING_COST * choice.trained_gflop
    if not views:
        gflop_per_image += choice.frozen_gflop
    return (budget.cpu_gflop - frozen_passes * choice.frozen_gflop) / (num_images * gflop_per_image)

"""The training loop. Everything beyond taking steps is a hook."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from object_detection.core.structures import Batch
from object_detection.training.ending import Ending, Votes
from object_detection.training.stalls import StallWatch


@dataclass(frozen=True)
class StepResult:
    step: int  # Counts from 1.
    values: dict[str, float]
    seconds: float
    input_seconds: float  # The part of that spent waiting for the batch.
    is_last: bool  # Of this process: the run is complete, or was told to stop.


Hook = Callable[[StepResult], None]


def run_loop(
    take_step: Callable[[Batch, Votes], tuple[dict[str, float], Votes]],
    batches: Iterator[Batch],
    hooks: Sequence[Hook],
    steps_done: int,
    ending: Ending,
    watch: StallWatch,
) -> StepResult:
    """Returns the last step's result."""
    for step in itertools.count(steps_done + 1):
        started = time.monotonic()
        with watch.waiting_for("a batch of input", "Is the storage slow, or are the images huge?"):
            batch = next(batches)
        fetched = time.monotonic()
        with watch.waiting_for("a training step", "Is the machine swapping, or the device shared?"):
            values, agreed = take_step(batch, ending.votes)
        is_last = ending.is_last(step, agreed)
        result = StepResult(step, values, time.monotonic() - started, fetched - started, is_last)
        for hook in hooks:
            hook(result)
        if is_last or ending.is_immediate:
            break
    return result

"""The training loop. Everything beyond taking steps is a hook."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from object_detection._src.engine.ending import Ending
from object_detection._src.engine.stalls import StallWatch
from object_detection._src.engine.step import TrainingStep
from object_detection._src.ops.structures import Batch


@dataclass(frozen=True)
class StepResult:
    step: int  # Counts from 1.
    values: dict[str, float]
    seconds: float  # The mean of the steps since the last result.
    input_seconds: float  # The part of that spent waiting for the batch.
    is_last: bool  # Of this process: the run is complete, or was told to stop.


Hook = Callable[[StepResult], None]


def run_loop(
    take_step: TrainingStep,
    batches: Iterator[Batch],
    hooks: Sequence[Hook],
    steps_done: int,
    ending: Ending,
    watch: StallWatch,
    pauses_every: Sequence[int] = (1,),
) -> StepResult:
    """Returns the last step's result.

    Hooks see the first step, the last, and each multiple of a number in `pauses_every`. The steps
    between are queued, so that a device need not wait for the host.
    """
    paused_at, started, input_seconds = steps_done, time.monotonic(), 0.0
    for step in itertools.count(steps_done + 1):
        asked = time.monotonic()
        with watch.waiting_for("a batch of input", "Is the storage slow, or are the images huge?"):
            batch = next(batches)
        input_seconds += time.monotonic() - asked
        with watch.waiting_for("a training step", "Is the machine swapping, or the device shared?"):
            is_end = step in (steps_done + 1, ending.last_step)
            if not is_end and all(step % period for period in pauses_every):
                take_step.queue(batch)
                continue
            values, agreed = take_step(batch, ending.votes)
        count, seconds = step - paused_at, time.monotonic() - started
        is_last = ending.is_last(step, agreed)
        result = StepResult(step, values, seconds / count, input_seconds / count, is_last)
        for hook in hooks:
            hook(result)
        if is_last or ending.is_immediate:
            break
        paused_at, started, input_seconds = step, time.monotonic(), 0.0
    return result

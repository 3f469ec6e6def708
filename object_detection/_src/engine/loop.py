"""The training loop. Everything beyond taking steps is a hook."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.step import TrainingStep
from object_detection._src.engine.stopping import StopCondition
from object_detection._src.ops.structures import AnyBatch


@dataclass(frozen=True)
class StepResult:
    """What hooks are told after a step."""

    step: int  # Counts from 1.
    values: dict[str, float]  # The losses and the learning rate, by tag.
    seconds: float  # The mean of the steps since the last result.
    input_seconds: float  # The part of that spent waiting for the batch.
    is_steady: bool  # None of those steps was a warm-up, so later ones will take about as long.
    is_last: bool  # Of this process: the run is complete, or was told to stop.


Hook = Callable[[StepResult], None]


def run_loop(
    take_step: TrainingStep,
    batches: Iterator[AnyBatch],
    *,
    hooks: Sequence[Hook],
    steps_done: int,
    stop: StopCondition,
    watchdog: Watchdog,
    hook_periods: Sequence[int] = (1,),
) -> StepResult:
    """Takes steps until `stop` says so, and returns the last one's result.

    Hooks see the first step, the last, and each multiple of a number in `hook_periods`. The steps
    between are queued, so that a device need not wait for the host.
    """
    paused_at, started, input_seconds = steps_done, time.monotonic(), 0.0
    warm_ups = take_step.warm_ups
    for step in itertools.count(steps_done + 1):
        asked = time.monotonic()
        with watchdog.waiting_for(
            "a batch of input", "Is the storage slow, or are the images huge?"
        ):
            batch = next(batches)
        input_seconds += time.monotonic() - asked
        with watchdog.waiting_for(
            "a training step", "Is the machine swapping, or the device shared?"
        ):
            is_first_or_last = step in (steps_done + 1, stop.last_step)
            if not is_first_or_last and all(step % period for period in hook_periods):
                take_step.queue(batch)
                continue
            values, stop_requests = take_step(batch, stop.requests)
        count, seconds = step - paused_at, time.monotonic() - started
        is_last = stop.is_last(step, stop_requests)
        result = StepResult(
            step=step,
            values=values,
            seconds=seconds / count,
            input_seconds=input_seconds / count,
            is_steady=take_step.warm_ups == warm_ups,
            is_last=is_last,
        )
        for hook in hooks:
            hook(result)
        if is_last or stop.stops_at_once:
            break
        paused_at, started, input_seconds = step, time.monotonic(), 0.0
        warm_ups = take_step.warm_ups
    return result

"""The training loop. Logging, saving and evaluation are left to hooks."""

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
    """The losses and timings of a training step, as passed to each hook."""

    step: int  # Counts from 1.
    values: dict[str, float]  # The losses and the learning rate, by tag.
    seconds: float  # The mean duration of the steps since the previous result.
    input_seconds: float  # The part of `seconds` that was spent waiting for the batch.
    is_steady: bool  # Whether those steps were free of warm-up, and so predict later durations.
    is_last: bool  # Whether this process stops now: the run is complete, or was told to stop.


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
    """Runs training steps until `stop` ends the run, and returns the last step's result.

    Args:
        take_step: Updates the weights on one batch.
        batches: The endless training batches.
        hooks: Called in order with a step's result.
        steps_done: The number of steps taken before this call.
        stop: Decides which step is the last.
        watchdog: Warns if a batch or a step takes unusually long.
        hook_periods: Hooks run after the first step, the last step, and each multiple of one of
            these numbers. The other steps are launched asynchronously, without reading their
            results, so that the device need not wait for the host.
    """
    last_hook_step = steps_done
    # Not `time.monotonic`, which on Windows ticks every 16 ms, so that a fast step takes no time.
    started = time.perf_counter()
    input_seconds = 0.0
    warm_ups = take_step.warm_ups
    for step in itertools.count(steps_done + 1):
        input_started = time.perf_counter()
        with watchdog.waiting_for(
            "a batch of input", "Is the storage slow, or are the images huge?"
        ):
            batch = next(batches)
        input_seconds += time.perf_counter() - input_started
        with watchdog.waiting_for(
            "a training step", "Is the machine swapping, or the device shared?"
        ):
            is_first_or_last = step in (steps_done + 1, stop.last_step)
            if not is_first_or_last and all(step % period for period in hook_periods):
                take_step.queue(batch)
                continue
            values, stop_requests = take_step(batch, stop.requests)
        num_steps = step - last_hook_step
        seconds = time.perf_counter() - started
        is_last = stop.is_last(step, stop_requests)
        result = StepResult(
            step=step,
            values=values,
            seconds=seconds / num_steps,
            input_seconds=input_seconds / num_steps,
            is_steady=take_step.warm_ups == warm_ups,
            is_last=is_last,
        )
        for hook in hooks:
            hook(result)
        if is_last or stop.stops_at_once:
            break
        last_hook_step = step
        started = time.perf_counter()
        input_seconds = 0.0
        warm_ups = take_step.warm_ups
    return result

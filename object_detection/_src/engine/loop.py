"""The training loop. Logging, saving and evaluation are left to callbacks."""

import itertools
import time
from collections.abc import Callable, Iterator, Sequence
from typing import Protocol

from object_detection._src.engine.callbacks.interface import StepResult
from object_detection._src.engine.control import RunControl, StopRequests
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.ops.structures import AnyBatch


class Step(Protocol):
    """The interface of `TrainingStep`, which updates the weights on one batch."""

    warm_ups: int

    def __call__(
        self, batch: AnyBatch, stop_requests: StopRequests
    ) -> tuple[dict[str, float], StopRequests]: ...

    def queue(self, batch: AnyBatch) -> None: ...


def run_loop(
    take_step: Step,
    batches: Iterator[AnyBatch],
    *,
    on_step: Callable[[StepResult], None],
    control: RunControl,
    watchdog: Watchdog,
    report_periods: Sequence[int] = (1,),
) -> None:
    """Runs training steps until `control` ends the run.

    Args:
        take_step: Updates the weights on one batch.
        batches: The endless training batches.
        on_step: Called with a step's result, for the steps that `report_periods` selects.
        control: Holds the number of steps taken, and decides which step is the last.
        watchdog: Warns if a batch or a step takes unusually long.
        report_periods: `on_step` is called for the first step, the last step, and each step whose
            number is a multiple of one of these periods. The other steps are launched
            asynchronously and their results are not read, so that the device need not wait for the
            host.
    """
    if control.stops_at_once:
        return
    first_step = control.step + 1
    # Not `time.monotonic`, which on Windows ticks every 16 ms, so that a fast step takes no time.
    started = time.perf_counter()
    input_seconds = 0.0
    warm_ups = take_step.warm_ups
    for step in itertools.count(first_step):
        input_started = time.perf_counter()
        with watchdog.waiting_for(
            "a batch of input", "Is the storage slow, or are the images huge?"
        ):
            batch = next(batches)
        input_seconds += time.perf_counter() - input_started
        with watchdog.waiting_for(
            "a training step", "Is the machine swapping, or the device shared?"
        ):
            is_first_or_last = step in (first_step, control.last_step)
            if not is_first_or_last and all(step % period for period in report_periods):
                take_step.queue(batch)
                continue
            values, stop_requests = take_step(batch, control.requests)
        num_steps = step - control.step
        seconds = time.perf_counter() - started
        is_last = control.advance(step, stop_requests)
        result = StepResult(
            step=step,
            values=values,
            seconds=seconds / num_steps,
            input_seconds=input_seconds / num_steps,
            is_steady=take_step.warm_ups == warm_ups,
            is_last=is_last,
        )
        on_step(result)
        if is_last or control.stops_at_once:
            return
        started = time.perf_counter()
        input_seconds = 0.0
        warm_ups = take_step.warm_ups

"""Runs this package's measurements for `benchmarks.gpu`.

The first argument names the measurement. The result is printed as one line of JSON.
"""

import contextlib
import json
import statistics
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from object_detection._src.base.runtime import start_tensorflow

start_tensorflow()

import tensorflow as tf

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.assembly import acceleration
from object_detection._src.assembly.assemble import assemble
from object_detection._src.assembly.job import Job
from object_detection._src.base.findings import Findings
from object_detection._src.cli import scripts
from object_detection._src.engine.callbacks.interface import TOTAL_LOSS, StepResult
from object_detection._src.engine.control import RunControl, StopRequests
from object_detection._src.engine.loop import run_loop
from object_detection._src.engine.spec import RunSpec
from object_detection._src.engine.stalls import Watchdog
from object_detection._src.engine.state import TrainingState
from object_detection._src.engine.step import TrainingStep
from object_detection._src.ops.graphs import compiled
from object_detection._src.ops.structures import AnyBatch


def steps(config: str, count: str) -> dict[str, Any]:
    results: list[StepResult] = []
    with _training(config) as (spec, state, take_step, batches), Watchdog() as watchdog:
        run_loop(
            take_step,
            batches,
            on_step=results.append,
            control=RunControl(last_step=int(count)),
            watchdog=watchdog,
            report_periods=[spec.acceleration.steps_between_reads],
        )
    steady = [result for result in results if result.is_steady] or results
    memory = tf.config.experimental.get_memory_info("GPU:0") if acceleration.gpus() else {}
    return {
        "weights": sum(x.shape.num_elements() for x in state.optimizer.variables),
        "first_step": results[0].seconds,
        "step": statistics.median(result.seconds for result in steady),
        "input_wait": sum(x.input_seconds for x in steady) / sum(x.seconds for x in steady),
        "device_bytes": memory.get("peak"),
    }


def budget(config: str, run: str, seconds: str) -> dict[str, Any]:
    """Trains with XLA compilation and a `--time_budget` of `seconds`, and times the whole run.

    Returns {"share": the elapsed time divided by the budget}.
    """
    _pose_as_gpu((6, 1))  # A CPU is too slow in float16.
    started = time.monotonic()
    flags = [f"--pipeline_config_path={config}", f"--model_dir={run}", f"--time_budget={seconds}s"]
    if status := scripts.model_main(flags):
        sys.exit(status)
    return {"share": (time.monotonic() - started) / float(seconds)}


def lower(config: str, out: str) -> dict[str, Any]:
    """Saves the GPU training step as a StableHLO program, for `replay.py` to time.

    The program goes to `<out>.mlir`, and its input arrays to `<out>.npz`. Nothing is saved for a
    model whose training step is not compiled with XLA.
    """
    _pose_as_gpu((8, 0))
    with _training(config) as (spec, _, take_step, batches):
        if not spec.acceleration.compiles:
            return {}
        inputs = next(batches), tf.constant(StopRequests(), tf.float32)
    step: Any = compiled(lambda *inputs: take_step._step(*inputs)[0][TOTAL_LOSS])
    text = step.experimental_get_compiler_ir(*inputs)(stage="stablehlo")
    graph = step.get_concrete_function(*inputs).graph
    types = {id(variable.handle): variable.dtype for variable in graph.variables}
    arguments = [x for x in tf.nest.flatten(inputs) if x is not None] + [
        # The graph does not list the optimizer's slots, which it uses only by their handles.
        tf.raw_ops.ReadVariableOp(resource=x, dtype=types.get(id(x), tf.float32))
        if x.dtype == tf.resource
        else x
        for x in graph.external_captures
    ]
    Path(f"{out}.mlir").write_text(text)
    np.savez_compressed(f"{out}.npz", *arguments)
    return {"arguments": len(arguments)}


def _pose_as_gpu(capability: tuple[int, int]) -> None:
    if not acceleration.gpus():
        acceleration.gpus = lambda: {"CPU:0": capability}


@contextlib.contextmanager
def _training(
    config: str,
) -> Iterator[tuple[RunSpec, TrainingState, TrainingStep, Iterator[AnyBatch]]]:
    pipeline = read_pipeline(config, Findings())
    spec = assemble(Job(pipeline, evaluates=False, seed=0), Findings())
    assert spec.training
    state = TrainingState(spec.model.layout, spec.training.optimizer.build(), spec.seed)
    with contextlib.closing(spec.training.input.open_batches(first_batch=0)) as batches:
        take_step = TrainingStep(
            spec.model.detector,
            state,
            batches.spec,
            regularize=True,
            acceleration=spec.acceleration,
        )
        yield spec, state, take_step, batches


print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])), flush=True)

"""Times the training steps that `make bench-gpu ARGS=--replay=FOLDER` saved as StableHLO.

Run it as `python replay.py FOLDER`. It needs only JAX, which compiles the steps with XLA, as
TensorFlow does. The times differ from those of real training, for two reasons. They exclude
TensorFlow's input pipeline and dispatch overhead. Also, the StableHLO was generated for the machine
that saved it, not for the machine that runs it.
"""

import argparse
import statistics
import time
from pathlib import Path

import jax
import jax.extend
import numpy as np


def replay(path: Path, count: int) -> str:
    device = jax.devices()[0]
    started = time.perf_counter()
    step = jax.extend.backend.get_backend().compile_and_load(path.read_text(), [device])
    compiling = time.perf_counter() - started
    seconds = []
    with np.load(path.with_suffix(".npz")) as stored:
        arguments = list(stored.values())
    for _ in range(1 + count):
        # New copies each time, because the step may take over its inputs' memory.
        copies = jax.block_until_ready([jax.device_put(x.copy(), device) for x in arguments])
        started = time.perf_counter()
        loss, *_ = jax.block_until_ready(step.execute(copies))
        seconds.append(time.perf_counter() - started)
    return (
        f"{path.stem:14} on {device.device_kind}: compiled in {compiling:.0f} s, "
        f"{statistics.median(seconds[1:]):.3g} s a step, loss {float(loss):.4g}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--steps", type=int, default=20)
    given = parser.parse_args()
    jax.config.update("jax_enable_x64", True)
    for each in sorted(given.folder.glob("*.mlir")):
        print(replay(each, given.steps), flush=True)

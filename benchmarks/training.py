"""Times the start and the step of our trainer and of upstream's, one after the other."""

import argparse
import itertools
import os
import re
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from benchmarks.upstream import upstream_python
from object_detection.cli.process import run_command, start_tensorflow

_DRIVERS = Path(__file__).parent / "drivers"
_STEP_LINE = re.compile(r"(?:INFO:tensorflow:)?Step (\d+)")
_WARM_UP_STEPS = 3


@dataclass(frozen=True)
class Timing:
    first_loss: float  # Seconds from the start of the process.
    steps: Sequence[float]  # Seconds for each step after the warm-up.
    peak_bytes: int


def time_trainer(python: Path, driver: str, config: Path, steps: int) -> Timing:
    """Runs a trainer in a process of its own, and stops it after the steps."""
    # Importing TensorFlow 2 leaves variables behind that break TensorFlow 1.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF")}
    with tempfile.TemporaryDirectory() as model_dir:
        started, ends, output = time.monotonic(), {}, []
        process = subprocess.Popen(
            [python, _DRIVERS / f"{driver}.py", config, model_dir, str(steps + 100)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env=environment,
        )
        for line in process.stdout or ():
            output.append(line)
            if step := _STEP_LINE.match(line):
                ends[step[1]] = time.monotonic()
            if len(ends) == steps:
                break
        else:
            raise RuntimeError(f"{driver} ended early:\n{''.join(output[-30:])}")
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
        process.wait()
    times = list(ends.values())
    return Timing(
        first_loss=times[0] - started,
        steps=[end - start for start, end in itertools.pairwise(times[_WARM_UP_STEPS - 1 :])],
        peak_bytes=1024 * int(status.partition("VmHWM:")[2].split()[0]),
    )


def report(name: str, theirs: Sequence[Timing], ours: Sequence[Timing]) -> None:
    medians = []
    for trainer, runs in (("upstream", theirs), ("ours", ours)):
        first = statistics.median(run.first_loss for run in runs)
        low, step, high = statistics.quantiles([step for run in runs for step in run.steps])
        peak = max(run.peak_bytes for run in runs) / 1e9
        print(
            f"{name} {trainer:8}  first loss {first:5.1f} s  step {step:.2f} s "
            f"(quartiles {low:.2f} to {high:.2f})  peak memory {peak:.1f} GB"
        )
        medians.append((first, step))
    sooner, faster = (before / after for before, after in zip(*medians, strict=True))
    print(f"{name} ratio     first loss {sooner:5.1f} x  step {faster:.2f} x", flush=True)


def main() -> None:
    start_tensorflow()
    from benchmarks.workloads import WORKLOADS, write_config

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help=", ".join(WORKLOADS))
    shared = os.environ.get("OBJECT_DETECTION_SHARED")
    parser.add_argument("--shared", type=Path, default=shared, required=not shared)
    parser.add_argument("--environments", type=Path, default="build/upstream")
    parser.add_argument("--steps", type=int, default=15)
    parser.add_argument("--rounds", type=int, default=2)
    given = parser.parse_args()
    for name in given.workloads:
        workload = WORKLOADS[name]
        python = upstream_python(workload.generation, given.environments.absolute())
        theirs, ours = [], []
        with tempfile.TemporaryDirectory() as folder:
            config = write_config(workload, given.shared.absolute(), Path(folder))
            for _ in range(given.rounds):
                driver = f"upstream_{workload.generation}"
                theirs.append(time_trainer(python, driver, config, given.steps))
                ours.append(time_trainer(Path(sys.executable), "ours", config, given.steps))
        report(name, theirs, ours)


if __name__ == "__main__":
    sys.exit(run_command(main))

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
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.upstream import upstream_python
from object_detection.cli.process import run_command
from object_detection.core.runtime import start_tensorflow

_DRIVERS = Path(__file__).parent / "drivers"
_STEP_LINE = re.compile(r"(?:INFO:tensorflow:)?Step (\d+)")
_WARM_UP_STEPS = 3


@dataclass(frozen=True)
class Timing:
    first_loss: float  # Seconds from the start of the process.
    steps: Sequence[float]  # Seconds for each step after the warm-up.
    peak_bytes: int


@dataclass(frozen=True)
class Trainer:
    name: str
    python: Path
    driver: str
    environment: Mapping[str, str] = field(default_factory=dict)


def trainers_for(generation: str, environments: Path) -> list[Trainer]:
    """Returns ours, then upstream's. TensorFlow 2.13 turns oneDNN on for some processors only."""
    python, driver = upstream_python(generation, environments), f"upstream_{generation}"
    theirs = [Trainer("upstream", python, driver)]
    if generation == "tf2":
        theirs = [
            Trainer(f"upstream, oneDNN {word}", python, driver, {"TF_ENABLE_ONEDNN_OPTS": value})
            for word, value in (("off", "0"), ("on", "1"))
        ]
    return [Trainer("ours", Path(sys.executable), "ours"), *theirs]


def time_trainer(trainer: Trainer, config: Path, steps: int) -> Timing:
    """Runs a trainer in a process of its own, and stops it after the steps."""
    # Importing TensorFlow 2 leaves variables behind that break TensorFlow 1.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("TF")}
    with tempfile.TemporaryDirectory() as model_dir:
        started, ends, output = time.monotonic(), {}, []
        process = subprocess.Popen(
            [
                trainer.python,
                _DRIVERS / f"{trainer.driver}.py",
                config,
                model_dir,
                str(steps + 100),
            ],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={**environment, **trainer.environment},
        )
        for line in process.stdout or ():
            output.append(line)
            if step := _STEP_LINE.match(line):
                ends[step[1]] = time.monotonic()
            if len(ends) == steps:
                break
        else:
            raise RuntimeError(f"{trainer.name} ended early:\n{''.join(output[-30:])}")
        status = Path(f"/proc/{process.pid}/status").read_text()
        process.kill()
        process.wait()
    times = list(ends.values())
    return Timing(
        first_loss=times[0] - started,
        steps=[end - start for start, end in itertools.pairwise(times[_WARM_UP_STEPS - 1 :])],
        peak_bytes=1024 * int(status.partition("VmHWM:")[2].split()[0]),
    )


def report(workload: str, timings: Mapping[str, Sequence[Timing]]) -> None:
    """Prints a line for each trainer, with its times as multiples of the first one's."""
    baseline = None
    for name, runs in timings.items():
        first = statistics.median(run.first_loss for run in runs)
        low, step, high = statistics.quantiles([step for run in runs for step in run.steps])
        baseline = baseline or (first, step)
        print(
            f"{workload} {name:20}  first loss {first:5.1f} s ({first / baseline[0]:.1f} x)  "
            f"step {step:.2f} s ({step / baseline[1]:.2f} x; quartiles {low:.2f} to {high:.2f})  "
            f"peak memory {max(run.peak_bytes for run in runs) / 1e9:.1f} GB",
            flush=True,
        )


def main() -> None:
    start_tensorflow()
    from benchmarks.workloads import WORKLOADS, write_config

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("workloads", nargs="*", default=WORKLOADS, help=", ".join(WORKLOADS))
    shared = os.environ.get("OBJECT_DETECTION_SHARED")
    parser.add_argument("--shared", type=Path, default=shared, required=not shared)
    parser.add_argument("--environments", type=Path, default="build/upstream")
    parser.add_argument("--steps", type=int, default=13)
    parser.add_argument("--rounds", type=int, default=2)
    given = parser.parse_args()
    for name in given.workloads:
        workload = WORKLOADS[name]
        trainers = trainers_for(workload.generation, given.environments.absolute())
        timings: dict[str, list[Timing]] = {trainer.name: [] for trainer in trainers}
        with tempfile.TemporaryDirectory() as folder:
            config = write_config(workload, given.shared.absolute(), Path(folder))
            for trainer in trainers * given.rounds:
                timings[trainer.name].append(time_trainer(trainer, config, given.steps))
        report(name, timings)


if __name__ == "__main__":
    sys.exit(run_command(main))

"""Runs one implementation's benchmark script in a subprocess, and records each step's end time."""

import os
import re
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

import psutil

from tools.environments import python_of

_DRIVERS = Path(__file__).parent / "drivers"
_STEP_LINE = re.compile(r"(?:INFO:tensorflow:)?Step (\d+)")


@dataclass(frozen=True)
class Timing:
    ends: list[float]  # Of each step, in seconds from the start of the process.
    processor_seconds: list[float]  # That the process had used by each of those moments.
    total: float
    peak_bytes: int
    lines: list[str]  # What it printed.


@dataclass(frozen=True)
class Contender:
    name: str
    python: Path
    driver: str
    environment: Mapping[str, str] = field(default_factory=dict)

    def run(self, *arguments: object, steps: int | None = None) -> Timing:
        """Runs this implementation's benchmark script in a subprocess, and returns its timing.

        If `steps` is set, the subprocess is killed once it has reported that many steps.
        """
        # TensorFlow 2's variables break TensorFlow 1. A search path may hide upstream's package.
        inherited = {k: v for k, v in os.environ.items() if not k.startswith(("TF", "PYTHONPATH"))}
        started = time.monotonic()
        ends = dict[str, float]()
        output = []
        peak = 0
        used = dict[str, float]()
        with subprocess.Popen(
            [self.python, _DRIVERS / f"{self.driver}.py", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={**inherited, **self.environment},
        ) as process:
            for line in process.stdout or ():
                output.append(line)
                peak = max(peak, _peak_bytes(process.pid))
                if step := _STEP_LINE.match(line):
                    ends[step[1]] = time.monotonic() - started
                    used[step[1]] = sum(psutil.Process(process.pid).cpu_times()[:2])
                if len(ends) == steps:
                    process.kill()
                    break
        if len(ends) != steps and (steps or process.returncode):
            raise RuntimeError(f"{self.name} ended early:\n{''.join(output[-30:])}")
        return Timing([*ends.values()], [*used.values()], time.monotonic() - started, peak, output)


def _peak_bytes(pid: int) -> int:
    """Returns a process's peak resident memory in bytes, or 0 if the process has ended.

    The value is read from /proc, because the peak that the `wait4` system call reports for a child
    process would include its parent's memory.
    """
    found = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text())
    return 1024 * int(found[1]) if found else 0


OURS = Contender("ours", Path(sys.executable), "ours")


def pytorch(environments: Path, *, in_bfloat16: bool = False) -> Contender:
    name = "PyTorch"
    variables = {"HF_HUB_OFFLINE": "1"}  # Its networks start from random weights.
    if in_bfloat16:
        name = "PyTorch, bfloat16"
        variables["AUTOCAST"] = "bfloat16"
    return Contender(name, python_of("pytorch", environments), "torch_peers", variables)


def upstream(generation: str, environments: Path) -> list[Contender]:
    """Returns the configurations of upstream to time. `generation` is "tf1" or "tf2".

    TF1 has one configuration. TF2 has three: the default settings, oneDNN forced on, and oneDNN
    forced off. The reason is that TensorFlow 2.13 enables oneDNN only on some processors.
    """
    python = python_of(generation, environments)
    driver = f"upstream_{generation}"
    settings: dict[str, dict[str, str]] = {
        "upstream": {},
        "upstream, oneDNN on": {"TF_ENABLE_ONEDNN_OPTS": "1"},
        "upstream, oneDNN off": {"TF_ENABLE_ONEDNN_OPTS": "0"},
    }
    contenders = [Contender(name, python, driver, values) for name, values in settings.items()]
    return contenders if generation == "tf2" else contenders[:1]

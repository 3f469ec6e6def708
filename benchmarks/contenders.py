"""Runs one side's driver in a process of its own, and notes when each unit of its work ends."""

import os
import re
import signal
import subprocess
import sys
import time
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.upstream import upstream_python

_DRIVERS = Path(__file__).parent / "drivers"
_STEP_LINE = re.compile(r"(?:INFO:tensorflow:)?Step (\d+)")


@dataclass(frozen=True)
class Timing:
    ends: list[float]  # Of each step, in seconds from the start of the process.
    total: float
    peak_bytes: int


@dataclass(frozen=True)
class Contender:
    name: str
    python: Path
    driver: str
    environment: Mapping[str, str] = field(default_factory=dict)

    def run(self, *arguments: object, steps: int | None = None) -> Timing:
        """The process is stopped after so many steps, or else runs to its end."""
        # Importing TensorFlow 2 leaves variables behind that break TensorFlow 1.
        inherited = {name: value for name, value in os.environ.items() if not name.startswith("TF")}
        started, ends, output = time.monotonic(), dict[str, float](), []
        with subprocess.Popen(
            [self.python, _DRIVERS / f"{self.driver}.py", *map(str, arguments)],
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
            env={**inherited, **self.environment},
        ) as process:
            for line in process.stdout or ():
                output.append(line)
                if step := _STEP_LINE.match(line):
                    ends[step[1]] = time.monotonic() - started
                if len(ends) == steps:
                    os.kill(process.pid, signal.SIGKILL)
                    break
            _, status, usage = os.wait4(process.pid, 0)
        if len(ends) != steps and (steps or status):
            raise RuntimeError(f"{self.name} ended early:\n{''.join(output[-30:])}")
        return Timing(list(ends.values()), time.monotonic() - started, 1024 * usage.ru_maxrss)


OURS = Contender("ours", Path(sys.executable), "ours")


def upstream(generation: str, environments: Path) -> list[Contender]:
    """As installed, TensorFlow 2.13 turns oneDNN on for some processors only."""
    python, driver = upstream_python(generation, environments), f"upstream_{generation}"
    settings = {"upstream": {}, "upstream, oneDNN on": {"TF_ENABLE_ONEDNN_OPTS": "1"}}
    contenders = [Contender(name, python, driver, values) for name, values in settings.items()]
    return contenders if generation == "tf2" else contenders[:1]

"""Memory does not grow with the data. Times are printed: see docs/performance.md."""

import subprocess
import sys
import time

import numpy as np
import pytest

from tests.support import records

# A child's peak starts at its parent's size, so a small process stands between it and pytest.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run([sys.executable, "-m", *sys.argv[1:]], check=True, stdout=subprocess.DEVNULL)
print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)
"""
MIB = 2**20
# Pictures at once in the queues, the detections kept, and the allocator's slack.
ALLOWANCE = 200 * MIB


def photographs(count, size):
    """Grainy, so that they take as much room and time as real ones."""
    grain = np.random.default_rng(0).integers(0, 40, (*size, 3), np.uint8)
    return [records.example(size=size, encoded=[records.encoded(*size, grain=grain)])] * count


def measure(*arguments):
    started = time.monotonic()
    peak = int(subprocess.check_output([sys.executable, "-c", LAUNCHER, *map(str, arguments)]))
    return time.monotonic() - started, peak * (1 if sys.platform == "darwin" else 1024)


@pytest.mark.slow
@pytest.mark.parametrize(("size", "count"), [((3000, 4000), 24), ((480, 640), 400)])
def test_ten_times_the_data(size, count, project):
    project.edit("random_horizontal_flip", "ssd_random_crop")
    figures = {}
    for total in (count, 10 * count):
        project.write("train", photographs(total, size))
        project.write("eval", photographs(total, size))
        project.set(f"train_config {{ num_steps: {total // 4} }}")
        config, folder = project.flags()[0], f"run-{total}"
        commands = {
            "checking": ["object_detection", "check", project.config],
            "training": ["object_detection.legacy.train", config, f"--train_dir={folder}"],
            "evaluation": [
                "object_detection.model_main",
                *project.flags(folder),
                f"--checkpoint_dir={folder}",
            ],
        }
        for stage, command in commands.items():
            figures.setdefault(stage, []).append(measure(*command))
    for stage, ((seconds, peak), (more_seconds, more_peak)) in figures.items():
        print(
            f"\n{stage}, {count} then {10 * count} images of {size[1]}x{size[0]}: "
            f"{seconds:.0f} then {more_seconds:.0f} s, {peak // MIB} then {more_peak // MIB} MiB"
        )
    assert all(more_peak - peak < ALLOWANCE for (_, peak), (_, more_peak) in figures.values())

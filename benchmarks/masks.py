"""Measures the time and peak memory of tiled instance segmentation, at two image sizes.

The larger image has four times as many pixels and objects.
"""

import argparse
import contextlib
import io
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import object_detection
from benchmarks.generated_data import write_seeds
from object_detection._src.api.training.preparation import prepare
from object_detection._src.recipes.options import Preparation

_TILE = 320
_TRAINING_STEPS = 300
_MOST_RATIO = 5
_MOST_GIB = 2
_LEAST_FOUND = 0.9  # Of the objects. A model that finds fewer would flatter every figure.
_MASK_MAP = "DetectionMasks_Precision/mAP"


class Scene(NamedTuple):
    """The size of a synthetic test image, and the number of objects in it.

    The data set that is generated from a `Scene` has one training and one validation image.
    """

    width: int
    height: int
    objects: int

    def __str__(self) -> str:
        return f"{self.width}x{self.height} with {self.objects:,} objects"


_SMALL = Scene(2000, 1500, 500)
_LARGE = Scene(4000, 3000, 2000)


def run_verb(*arguments: object) -> float:
    """Runs a subcommand in a new process, and returns that process's peak memory in GiB."""
    command = [sys.executable, "-m", "object_detection", *map(str, arguments)]
    with tempfile.TemporaryFile("w+") as log:
        process = subprocess.Popen(command, stdout=log, stderr=log)
        _, status, usage = os.wait4(process.pid, 0)
        process.returncode = os.waitstatus_to_exitcode(status)
        if process.returncode:
            log.seek(0)
            raise SystemExit(f"{' '.join(command)} failed:\n{log.read()}")
    return usage.ru_maxrss / (2**30 if sys.platform == "darwin" else 2**20)


def train(scratch: Path) -> Path:
    """Trains `nano` from scratch on tiles of synthetic images, and returns the run folder."""
    data = write_seeds(scratch / "training", (8, 1), (1000, 750), 125)
    options = ["--model=nano", "--weights=none", "--task=masks", f"--tile={_TILE}", "--seed=0"]
    run = scratch / "run"
    run_verb("train", data, f"--model_dir={run}", f"--num_steps={_TRAINING_STEPS}", *options)
    return run


def measure_memory(run: Path, data: Path, scratch: Path) -> list[str]:
    """Prints the peak memory of `evaluate` and `predict` on the larger of the two test images.

    Returns a failure message for each command that took `_MOST_GIB` GiB or more, and another if the
    model found too few of the objects.
    """
    scored = scratch / "scored"
    found = scratch / "found"
    peaks = {
        "evaluate": run_verb("evaluate", run, "--data", data, "--out", scored),
        "predict": run_verb("predict", run, data / "val/val-0.jpg", "--out", found),
    }
    count = len(json.loads((found / "predictions.json").read_text()))
    precision = json.loads((scored / "metrics.json").read_text())[_MASK_MAP]
    print(f"{_LARGE}: {count:,} detections, mask mAP {precision:.3f}")
    misses = []
    if count < _LEAST_FOUND * _LARGE.objects:
        misses.append(f"The model found only {count:,} of {_LARGE.objects:,} objects.")
    for verb, peak in peaks.items():
        print(f"{verb}: peak memory {peak:.2f} GiB")
        if peak >= _MOST_GIB:
            misses.append(f"Target missed: {verb} took {_MOST_GIB} GiB of memory or more.")
    return misses


def measure_time(run: Path, small: Path, large: Path, rounds: int) -> list[str]:
    """Prints the CPU times of `prepare`, `evaluate` and `predict` on the small and large images.

    The times exclude start-up. Returns a failure message for each of the three operations that took
    more than `_MOST_RATIO` times as long on the large image as on the small one.
    """
    detector = object_detection.load(run)

    def prepare_tiles(data: Path) -> None:
        with tempfile.TemporaryDirectory() as out:
            prepare(str(data), out, Preparation(weights="none", task="masks", tile=_TILE))

    def predict(data: Path) -> None:
        found = detector.predict(data / "val/val-0.jpg")
        found.draw()
        found.to_json()

    stages: dict[str, Callable[[Path], object]] = {
        "prepare": prepare_tiles,
        "evaluate": detector.evaluate,
        "predict": predict,
    }
    misses = []
    for name, stage in stages.items():
        _seconds(stage, small)  # Imports, tracing and caches.
        times = [(_seconds(stage, small), _seconds(stage, large)) for _ in range(rounds)]
        for_small, for_large = map(statistics.median, zip(*times, strict=True))
        ratio = for_large / for_small
        print(f"{name}: {for_small:.2f} s, then {for_large:.2f} s. Ratio: {ratio:.1f}")
        if ratio > _MOST_RATIO:
            misses.append(
                f"Target missed: {name} took more than {_MOST_RATIO} times as long on the large "
                "image."
            )
    return misses


def _seconds(stage: Callable[[Path], object], data: Path) -> float:
    start = time.process_time()
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        stage(data)
    return time.process_time() - start


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--rounds", type=int, default=3)
    parser.add_argument(
        "--run",
        type=Path,
        help="an existing run with masks and tiles to measure, instead of training a new run",
    )
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        scratch = Path(folder)
        small, large = (
            write_seeds(scratch / name, (1, 1), (scene.width, scene.height), scene.objects)
            for name, scene in (("small", _SMALL), ("large", _LARGE))
        )
        run = arguments.run or train(scratch)
        # First, because a child's peak starts from its parent's, which loading the model raises.
        misses = measure_memory(run, large, scratch)
        print(f"Processor time for {_SMALL}, then for {_LARGE}:")
        misses += measure_time(run, small, large, arguments.rounds)
    if misses:
        raise SystemExit("\n".join(misses))


if __name__ == "__main__":
    main()

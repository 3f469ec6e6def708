"""Times this package's training, data loading, evaluation and inference against a baseline.

The baseline is upstream (the original TensorFlow Object Detection API) or the same network in
PyTorch. This package and the baseline are run in turn.
"""

import argparse
import dataclasses
import itertools
import os
import statistics
import sys
import tempfile
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from benchmarks.contenders import OURS, Contender, Timing, pytorch, upstream
from benchmarks.workloads import LARGE, WORKLOADS
from object_detection._src.base.runtime import has_fast_bfloat16
from object_detection._src.cli.process import run_command
from tools.environments import ROOT

_WARM_UP_STEPS = 3
_ENDLESS = 10_000  # Steps: no trainer gets as far as its last save.
_CHECKPOINT_STEPS = 5
_INPUT_BATCHES = 43
_INFERENCES = 43

_UNCACHED = Contender("ours, no cache", OURS.python, OURS.driver, {"CACHE_BYTES": "0"})

Timings = Mapping[str, Sequence[Timing]]


@dataclass(frozen=True)
class Bench:
    shared: Path
    environments: Path
    folder: Path
    steps: int
    rounds: int

    def training(self, workload: str) -> None:
        config = self._config(workload)
        spec = WORKLOADS[workload]

        def run(side: Contender) -> Timing:
            if side.driver == "torch_peers":
                return side.run(spec.peer, spec.batch_size, *spec.size or (), 1, self.steps)
            return side.run("train", config, self._fresh(), _ENDLESS, steps=self.steps)

        timings = self._race(self._contenders(workload), run)
        report(f"{workload} first step", timings, lambda timing: timing.ends[:1])
        report(f"{workload} step", timings, step_times)

    def input(self) -> None:
        config = self._config("W1")
        timings = self._race(
            [_UNCACHED, *self._contenders("W1")],
            lambda side: side.run("read", config, steps=2 * _INPUT_BATCHES),
        )
        # Batches come in bursts, so they are timed by the dozen, once buffers have filled.
        report(
            f"W1 input, {WORKLOADS['W1'].batch_size} images",
            timings,
            lambda timing: [gap / 12 for gap in gaps(timing.ends[13::12])],
        )

    def augmentation(self) -> None:
        config = LARGE.write_config(self.shared, self._fresh(), 1)
        images = 12 * LARGE.batch_size
        report(
            "`large`'s input, processor time for one image",
            self._race([_UNCACHED, OURS], lambda side: side.run("read", config, steps=62)),
            lambda timing: [gap / images for gap in gaps(timing.processor_seconds[13::12])],
        )

    def evaluation(self) -> None:
        config, run = self._trained("W2", num_classes=1)
        timings = self._race(
            self._contenders("W2"), lambda side: side.run("evaluate", config, run, self._fresh())
        )
        report("W2 evaluation", timings, lambda timing: [timing.total])

    def inference(self) -> None:
        config, run = self._trained("W2", num_classes=90)
        contenders = self._contenders("W2")
        exports = {}
        for side in contenders[:2]:
            exports[side.driver] = self._fresh()
            side.run("export", config, run, exports[side.driver])
        image = self.shared / "datasets" / "raccoon" / "images" / "raccoon-1.jpg"
        timings = self._race(
            contenders,
            lambda side: dataclasses.replace(side, driver="serve").run(
                exports[side.driver] / "saved_model", image, steps=_INFERENCES
            ),
        )
        report("W2 SavedModel, first image", timings, lambda timing: timing.ends[:1])
        report("W2 SavedModel, one image", timings, step_times)

    def _contenders(self, workload: str) -> list[Contender]:
        if (peer := WORKLOADS[workload].peer) in ("tf1", "tf2"):
            return [OURS, *upstream(peer, self.environments)]
        in_float32 = pytorch(self.environments)
        if not has_fast_bfloat16():
            return [OURS, in_float32]
        return [OURS, in_float32, pytorch(self.environments, in_bfloat16=True)]

    def _race(self, contenders: list[Contender], run: Callable[[Contender], Timing]) -> Timings:
        timings: dict[str, list[Timing]] = {side.name: [] for side in contenders}
        for side in contenders * self.rounds:
            timings[side.name].append(run(side))
        return timings

    def _fresh(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.folder))

    def _config(self, workload: str, num_classes: int = 1) -> Path:
        return WORKLOADS[workload].write_config(self.shared, self._fresh(), num_classes)

    def _trained(self, workload: str, num_classes: int) -> tuple[Path, Path]:
        """Trains for a few steps, to get a checkpoint that both this package and upstream load.

        Returns the path of the config, and the run folder that holds the checkpoint.
        """
        config = self._config(workload, num_classes)
        run = self._fresh()
        OURS.run("train", config, run, _CHECKPOINT_STEPS)
        return config, run


def gaps(moments: Sequence[float]) -> list[float]:
    return [end - start for start, end in itertools.pairwise(moments)]


def step_times(timing: Timing) -> list[float]:
    return gaps(timing.ends[_WARM_UP_STEPS - 1 :])


def report(title: str, timings: Timings, samples_of: Callable[[Timing], list[float]]) -> None:
    """Prints each implementation's median time, its ratio to ours, its range and peak memory."""
    samples = {name: [s for run in runs for s in samples_of(run)] for name, runs in timings.items()}
    ours = statistics.median(samples[OURS.name])
    print(title)
    for name, seconds in samples.items():
        median = statistics.median(seconds)
        peak = max(run.peak_bytes for run in timings[name])
        print(
            f"  {name:20} {median:8.3g} s {median / ours:6.2f} x   {len(seconds):3} from "
            f"{min(seconds):.3g} to {max(seconds):.3g}   peak memory {peak / 1e9:.2f} GB",
            flush=True,
        )


def main() -> None:
    parts: dict[str, Callable[[Bench], None]] = {
        **{name: partial(Bench.training, workload=name) for name in WORKLOADS},
        **{
            part.__name__: part
            for part in (Bench.input, Bench.augmentation, Bench.evaluation, Bench.inference)
        },
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", default=parts, help=", ".join(parts))
    shared = os.environ.get("OBJECT_DETECTION_SHARED")
    parser.add_argument("--shared", type=Path, default=shared, required=not shared)
    parser.add_argument("--environments", type=Path, default=ROOT)
    parser.add_argument("--steps", type=int, default=11)
    parser.add_argument("--rounds", type=int, default=2)
    given = parser.parse_args()
    if unknown := set(given.parts) - set(parts):
        parser.error(f"There is no benchmark {unknown.pop()}. Choose from {', '.join(parts)}.")
    places = given.shared.absolute(), given.environments.absolute()
    with tempfile.TemporaryDirectory() as folder:
        for name in given.parts:
            parts[name](Bench(*places, Path(folder), given.steps, given.rounds))


if __name__ == "__main__":
    sys.exit(run_command(main))

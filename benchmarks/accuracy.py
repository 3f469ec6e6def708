"""Measures mAP on real data sets: after a fixed time of training, or after none."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

import object_detection
from object_detection._src.base.findings import Findings
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.datasets.dataset import read_data
from object_detection._src.evaluation.coco_evaluation import MAP, MAP_AT_50
from object_detection._src.reporting.metrics_log import read_metrics

_FLAGS = {
    "raccoon": "--time_budget=5m",
    "bccd": "--time_budget=10m --train_split=trainval --eval_split=test",
    "strawberry": "--time_budget=5m",
}
_LABELLER, _WORD = "owlvit-base", "raccoon"
# DATA:MODEL trains that model. The last two use no label of the training images.
TASKS = (
    *(f"{data}:{model}" for data in ("raccoon", "bccd") for model in ("auto", "small", "nano")),
    "strawberry:small",
    "raccoon:no-training",
    "raccoon:model-labelled",
)


@dataclass(frozen=True)
class Task:
    name: str
    data: Path
    out: Path

    def measure(self, seed: int) -> dict[str, float]:
        data_name, model = self.name.split(":")
        if model == "no-training":
            return object_detection.load(_LABELLER, classes=[_WORD]).evaluate(self.data)
        run = self.out / f"{data_name}-{model}-{seed}"
        if run.exists():
            raise SystemExit(f"{run} exists, and would be resumed. Remove it.")
        flags = [f"--model_dir={run}", f"--seed={seed}", *_FLAGS[data_name].split()]
        if model == "model-labelled":
            _command("train", self._model_labels(), *flags)
            return object_detection.load(run).evaluate(self.data)
        _command("train", self.data, f"--model={model}", *flags)
        return read_metrics(RunFolder(str(run)))[-1]  # The last step's: the best was chosen on it.

    def _model_labels(self) -> Path:
        if not (folder := self.out / "model-labels").exists():
            training = read_data(str(self.data), Findings()).training
            images = [self.data / sample.path for sample in training]
            options = f"--classes={_WORD}", "--labels=coco", f"--out={folder}"
            _command("predict", _LABELLER, *images, *options)
        return folder


def _command(*arguments: object) -> None:
    command = [sys.executable, "-m", "object_detection", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=TASKS, help=", ".join(TASKS))
    shared = os.environ.get("OBJECT_DETECTION_SHARED")
    parser.add_argument("--shared", type=Path, default=shared, required=not shared)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default="runs/accuracy")
    given = parser.parse_args()
    for name in (task if ":" in task else f"{task}:small" for task in given.tasks):
        task, results = Task(name, given.shared / "datasets" / name.split(":")[0], given.out), []
        for seed in given.seeds[: 1 if name.endswith("no-training") else None]:
            started = time.monotonic()
            results.append(last := task.measure(seed))
            steps = f"{last['step']} steps in " if "step" in last else ""
            print(
                f"{name}, seed {seed}: {steps}{time.monotonic() - started:.0f} s, "
                f"mAP {last[MAP]:.3f}, at IoU 0.5 {last[MAP_AT_50]:.3f}",
                flush=True,
            )
        medians = (statistics.median(result[tag] for result in results) for tag in (MAP, MAP_AT_50))
        print("{}, median: mAP {:.3f}, at IoU 0.5 {:.3f}".format(name, *medians), flush=True)


if __name__ == "__main__":
    main()

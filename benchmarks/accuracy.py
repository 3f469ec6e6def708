"""Measures mAP on real and generated data sets: after a fixed time of training, or after none."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import object_detection
from benchmarks import added_class
from benchmarks.generated_data import write_figures, write_specks
from object_detection._src.base.findings import Findings
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.datasets.dataset import read_data
from object_detection._src.reporting.history import read_metrics
from object_detection._src.reporting.verdict import HEADLINES
from object_detection._src.weights.locate import prefixes_in

_FLAGS = {
    "raccoon": "--time_budget=5m",
    "bccd": "--time_budget=10m --train_split=trainval --eval_split=test",
    "strawberry": "--time_budget=10m --task=masks",
    "figures": "--time_budget=5m --task=keypoints",
    "specks": "--time_budget=10m --tile=320",
}
_GENERATED: dict[str, Callable[[Path], Path]] = {"figures": write_figures, "specks": write_specks}
_FRUIT = "DetectionMasks_PerformanceByCategory/mAP/R_strawberry"
_MASK_MAP = "DetectionMasks_Precision/mAP"
_SHOWN = {tag: name for tag, name in HEADLINES.items() if "mAP" in name} | {
    _FRUIT: "the fruit's mask mAP",
    "onnx": "the ONNX export's mask mAP",
    **added_class.FIGURES,
}
_LABELLER, _WORD = "owlvit-base", "raccoon"
# DATA:MODEL trains that model. The others are described in docs/performance.md.
TASKS = (
    *(f"{data}:{model}" for data in ("raccoon", "bccd") for model in ("auto", "small", "nano")),
    *(f"{data}:small" for data in ("strawberry", "figures", "specks")),
    "bccd:added-class",
    "bccd:added-photos",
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
        if model in ("added-class", "added-photos"):
            out = self.out / f"bccd-added-{seed}"
            return added_class.add_class(
                self.data, out, seed, in_other_photos=model == "added-photos"
            )
        run = self.out / f"{data_name}-{model}-{seed}"
        if run.exists():
            raise SystemExit(f"{run} exists, and would be resumed. Remove it.")
        flags = [f"--model_dir={run}", f"--seed={seed}", *_FLAGS[data_name].split()]
        if model == "model-labelled":
            _command("train", self._model_labels(), *flags)
            return object_detection.load(run).evaluate(self.data)
        _command("train", self.data, f"--model={model}", *flags)
        last = read_metrics(RunFolder(str(run)))[-1]  # The last step's: the best was chosen on it.
        if _MASK_MAP in last:
            detector = object_detection.load(prefixes_in(str(run))[-1])
            exported = object_detection.load(detector.export("onnx", run))
            last["onnx"] = exported.evaluate(run)[_MASK_MAP]
        return last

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
        data = given.shared / "datasets" / (data_name := name.split(":")[0])
        if data_name in _GENERATED and not (data := given.out / data_name).exists():
            _GENERATED[data_name](data)
        task, results = Task(name, data, given.out), []
        for seed in given.seeds[: 1 if name.endswith("no-training") else None]:
            started = time.monotonic()
            results.append(last := task.measure(seed))
            steps = f"{last['step']} steps in " if "step" in last else ""
            seconds = last.get("time", time.monotonic() - started)
            print(f"{name}, seed {seed}: {steps}{seconds:.0f} s, {_medians([last])}", flush=True)
        print(f"{name}, median: {_medians(results)}", flush=True)


def _medians(results: list[dict[str, float]]) -> str:
    tags = (tag for tag in _SHOWN if tag in results[0])
    return ", ".join(f"{_SHOWN[t]} {statistics.median(x[t] for x in results):.3f}" for t in tags)


if __name__ == "__main__":
    main()

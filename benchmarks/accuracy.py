"""Measures mAP on real and synthetic data sets, after a fixed training time or zero-shot."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

import object_detection
from benchmarks import added_class
from benchmarks.generated_data import write_specks
from benchmarks.glue_tubes import write_as_coco
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base.findings import Findings
from object_detection._src.data.ingest.split_data import read_data
from object_detection._src.evaluation.coco_evaluation import MAP
from object_detection._src.reporting.history import read_metrics
from object_detection._src.reporting.verdict import HEADLINES
from object_detection._src.weights.locate import prefixes_in

Metrics = dict[str, float]


@dataclass(frozen=True)
class DataSet:
    """A benchmark data set: its folder, and the flags for training on it and for evaluating it."""

    folder: str
    flags: str = ""
    time_budget: str = "5m"
    has_validation_split: bool = False  # Beside the test split. Only such sets are for tuning.


SUITE = {
    "raccoon": DataSet("raccoon"),
    "bccd": DataSet("bccd", "--train_split=trainval --eval_split=test", has_validation_split=True),
    "aquarium": DataSet("aquarium", "--eval_split=test", has_validation_split=True),
    "maritime": DataSet("maritime", "--eval_split=test", has_validation_split=True),
    "car_parts": DataSet("car_parts"),
}
DATA_SETS = SUITE | {
    "car_masks": DataSet("car_parts", "--task=masks"),
    "glue_tubes": DataSet("glue_tubes", "--task=keypoints"),
    "specks": DataSet("specks", "--tile=320", "10m"),
}
# DATA:MODEL trains that model. docs/performance.md describes these other measurements.
SPECIAL_TASKS = (
    "bccd:added-class",
    "bccd:added-photos",
    "raccoon:no-training",
    "raccoon:model-labelled",
)

_MASK_MAP = "DetectionMasks_Precision/mAP"
_SHOWN = {tag: name for tag, name in HEADLINES.items() if "mAP" in name} | {
    "onnx": "the ONNX export's mask mAP",
    **added_class.FIGURES,
}
_LABELLER = "owlvit-base"
_WORD = "raccoon"


@dataclass(frozen=True)
class Task:
    """One accuracy measurement of a model on one data set.

    `model` is either a model to train, or the name of an experiment in `SPECIAL_TASKS`, such as
    "no-training" for zero-shot detection.
    """

    data_name: str
    model: str
    data: Path
    out: Path
    on_validation: bool

    def measure(self, seed: int) -> Metrics:
        """Runs the measurement with one random seed, and returns its metrics.

        A plain training run is scored at its last step. Its best checkpoint would score too high,
        because that checkpoint is selected on the evaluation images.
        """
        if self.model == "no-training":
            return object_detection.load(_LABELLER, classes=[_WORD]).evaluate(self.data)
        if self.model in ("added-class", "added-photos"):
            out = self.out / f"bccd-added-{seed}"
            in_other_photos = self.model == "added-photos"
            return added_class.add_class(self.data, out, seed, in_other_photos=in_other_photos)
        run = self.out / f"{self.data_name}-{self.model}-{seed}"
        if run.exists():
            raise SystemExit(
                f"The run folder {run} already exists, so training would resume it. Remove the "
                "folder."
            )
        data_set = DATA_SETS[self.data_name]
        flags = [f"--model_dir={run}", f"--seed={seed}", f"--time_budget={data_set.time_budget}"]
        if not self.on_validation:
            flags += data_set.flags.split()
        if self.model == "model-labelled":
            _command("train", self._model_labels(), "--model=small", *flags)
            return object_detection.load(run).evaluate(self.data)
        _command("train", self.data, f"--model={self.model}", *flags)
        last = read_metrics(RunFolder(str(run)))[-1]
        if _MASK_MAP in last:
            detector = object_detection.load(prefixes_in(str(run))[-1])
            exported = object_detection.load(detector.export("onnx", run))
            last["onnx"] = exported.evaluate(run)[_MASK_MAP]
        return last

    def _model_labels(self) -> Path:
        """Auto-labels the training images with OWL-ViT, prompted with the word "raccoon".

        Returns the folder of the resulting COCO data set.
        """
        folder = self.out / "model-labels"
        if not folder.exists():
            training = read_data(str(self.data), Findings()).training
            images = [self.data / sample.path for sample in training]
            options = f"--classes={_WORD}", "--labels=coco", f"--out={folder}"
            _command("predict", _LABELLER, *images, *options)
        return folder


def _command(*arguments: object) -> None:
    command = [sys.executable, "-m", "object_detection", *map(str, arguments)]
    subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def find_data(name: str, places: Sequence[Path], out: Path) -> Path:
    """Returns a data set's folder, after generating or converting the data in `out` if needed."""
    folder = DATA_SETS[name].folder
    if (out / folder).exists():
        return out / folder
    if folder == "specks":
        return write_specks(out / folder)
    found = next((place / folder for place in places if (place / folder).exists()), None)
    if found is None:
        raise SystemExit(
            f"The data set {folder} is not in {places[-1]}. docs/performance.md says where to "
            "download it."
        )
    if folder == "glue_tubes":
        return write_as_coco(found, out / folder)
    return found


def table(scores: Mapping[tuple[str, str], float]) -> str:
    """Formats mAPs as a Markdown table, with a row per model and a column per data set.

    The keys of `scores` are (data set, model). The last column has a model's mean mAP, and is empty
    unless the model has a score for every data set.
    """
    data_names = list(dict.fromkeys(data_name for data_name, _ in scores))
    models = list(dict.fromkeys(model for _, model in scores))
    rows = [["Model", *data_names, "Mean"], ["---"] * (len(data_names) + 2)]
    for model in models:
        values = [scores.get((data_name, model)) for data_name in data_names]
        measured = [value for value in values if value is not None]
        values.append(statistics.fmean(measured) if len(measured) == len(values) else None)
        rows.append([model, *("" if value is None else f"{value:.3f}" for value in values)])
    return "\n".join(f"| {' | '.join(row)} |" for row in rows)


def _medians(results: Sequence[Metrics]) -> str:
    tags = (tag for tag in _SHOWN if tag in results[0])
    return ", ".join(f"{_SHOWN[t]} {statistics.median(x[t] for x in results):.3f}" for t in tags)


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "tasks",
        nargs="*",
        default=["suite:auto"],
        help="what to measure: either DATA:MODEL, where DATA is `suite` or one of "
        f"{', '.join(DATA_SETS)}, or one of {', '.join(SPECIAL_TASKS)}",
    )
    shared = os.environ.get("OBJECT_DETECTION_SHARED")
    parser.add_argument("--shared", type=Path, default=shared, required=not shared)
    parser.add_argument(
        "--data",
        type=Path,
        default="build/datasets",
        help="the folder that holds the additional data sets",
    )
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument(
        "--validation",
        action="store_true",
        help="evaluate on the validation split, and never on test images. Use this for tuning",
    )
    parser.add_argument("--out", type=Path, default="runs/accuracy")
    return parser.parse_args()


def _tasks(given: argparse.Namespace) -> list[Task]:
    tasks = []
    for text in given.tasks:
        data_name, _, model = text.partition(":")
        names = [data_name]
        if data_name == "suite":
            names = [x for x in SUITE if SUITE[x].has_validation_split or not given.validation]
        for name in names:
            if name not in DATA_SETS:
                raise SystemExit(
                    f"There is no data set {name}. Choose from {', '.join(DATA_SETS)}."
                )
            if given.validation and not DATA_SETS[name].has_validation_split:
                raise SystemExit(
                    f"The data set {name} has no separate validation split. Remove --validation."
                )
            data = find_data(name, [given.shared / "datasets", given.data], given.out)
            tasks.append(Task(name, model or "auto", data, given.out, given.validation))
    return tasks


def main() -> None:
    given = _parse_arguments()
    scores = {}
    for task in _tasks(given):
        title = f"{task.data_name}:{task.model}"
        seeds = given.seeds[:1] if task.model == "no-training" else given.seeds
        results = []
        for seed in seeds:
            started = time.monotonic()
            metrics = task.measure(seed)
            results.append(metrics)
            steps = f"{metrics['step']} steps in " if "step" in metrics else ""
            seconds = time.monotonic() - started
            print(
                f"{title}, seed {seed}: {steps}{seconds:.0f} s, {_medians([metrics])}", flush=True
            )
        print(f"{title}, median: {_medians(results)}", flush=True)
        if task.data_name in SUITE and MAP in results[0]:
            scores[task.data_name, task.model] = statistics.median(x[MAP] for x in results)
    if scores:
        print(table(scores))


if __name__ == "__main__":
    main()

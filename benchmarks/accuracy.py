"""Runs `train` with a time budget on real data sets, and prints the last step's mAP."""

import argparse
import os
import statistics
import subprocess
import sys
import time
from pathlib import Path

from object_detection._src.config.run_folder import RunFolder
from object_detection._src.evaluation.coco_evaluation import MAP, MAP_AT_50
from object_detection._src.reporting.metrics_log import read_metrics

TASKS = {
    "raccoon": "--time_budget=5m",
    "bccd": "--time_budget=10m --train_split=trainval --eval_split=test",
    "strawberry": "--time_budget=5m",
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=TASKS, help=", ".join(TASKS))
    shared = os.environ.get("OBJECT_DETECTION_SHARED")
    parser.add_argument("--shared", type=Path, default=shared, required=not shared)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0, 1, 2])
    parser.add_argument("--out", type=Path, default="runs/accuracy")
    given = parser.parse_args()
    for name in given.data:
        results = []
        for seed in given.seeds:
            folder, started = given.out / f"{name}-{seed}", time.monotonic()
            if folder.exists():
                parser.error(f"{folder} exists, and would be resumed. Remove it.")
            command = [sys.executable, "-m", "object_detection", "train"]
            flags = [f"--model_dir={folder}", f"--seed={seed}", *TASKS[name].split()]
            data = given.shared / "datasets" / name
            subprocess.run([*command, data, *flags], check=True, stdout=subprocess.DEVNULL)
            results.append(last := read_metrics(RunFolder(str(folder)))[-1])
            print(
                f"{name}, seed {seed}: {last['step']} steps in {time.monotonic() - started:.0f} s, "
                f"mAP {last[MAP]:.3f}, at IoU 0.5 {last[MAP_AT_50]:.3f}",
                flush=True,
            )
        medians = (statistics.median(result[tag] for result in results) for tag in (MAP, MAP_AT_50))
        print("{}, median: mAP {:.3f}, at IoU 0.5 {:.3f}".format(name, *medians), flush=True)


if __name__ == "__main__":
    main()

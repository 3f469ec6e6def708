"""Reads a run's `metrics.jsonl`, without TensorFlow."""

import contextlib
import json
import statistics
from collections.abc import Iterable, Mapping
from typing import Any

from object_detection._src.base import files
from object_detection._src.config.run_folder import RunFolder


def read_metrics(run: RunFolder) -> list[dict[str, Any]]:
    """Returns a run's lines, less any that a crash cut short."""
    lines = []
    paths = filter(files.exists, (run.metrics, run.evaluator_metrics))
    for text in dict.fromkeys(text for path in paths for text in files.read(path).splitlines()):
        with contextlib.suppress(ValueError):
            lines.append(json.loads(text))
    return [line for line in lines if isinstance(line, dict) and {"step", "split"} <= line.keys()]


def curve(lines: Iterable[Mapping[str, Any]], *, split: str, tag: str) -> list[tuple[int, float]]:
    """Returns one metric as (step, value). Of a step that a crash repeated, the last counts."""
    by_step = {line["step"]: line.get(tag) for line in lines if line["split"] == split}
    return sorted((step, value) for step, value in by_step.items() if value is not None)


def evaluations(run: RunFolder) -> dict[int, dict[str, Any]]:
    """Returns the lines of the first evaluation set, by step."""
    lines = [line for line in read_metrics(run) if line["split"] == "eval"]
    return {line["step"]: line for line in lines if line.get("name") == lines[0].get("name")}


def training_seconds(run: RunFolder) -> float:
    """Returns about how long a run's steps took, in all of its processes."""
    speeds = curve(read_metrics(run), split="train", tag="steps_per_sec")
    return speeds[-1][0] / statistics.median(speed for _, speed in speeds) if speeds else 0.0

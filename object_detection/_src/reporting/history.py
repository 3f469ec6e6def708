"""Reads a run's `metrics.jsonl`, without TensorFlow."""

import contextlib
import json
import math
import statistics
from collections.abc import Iterable, Mapping
from typing import Any

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files


def read_metrics(run: RunFolder) -> list[dict[str, Any]]:
    """Returns the entries of a run's `metrics.jsonl` as dicts.

    Entries that an evaluator process wrote to its own log file are included.

    Duplicate lines, and lines that a crash left incomplete, are skipped.
    """
    lines = []
    paths = filter(files.exists, (run.metrics, run.evaluator_metrics))
    for text in dict.fromkeys(text for path in paths for text in files.read(path).splitlines()):
        with contextlib.suppress(ValueError):
            lines.append(json.loads(text))
    return [line for line in lines if isinstance(line, dict) and {"step", "split"} <= line.keys()]


def last_evaluation(
    run: RunFolder, earlier_lines: list[dict[str, Any]]
) -> tuple[int, dict[str, float]] | None:
    """Returns the step and the metrics of the last evaluation that was newly logged, or None.

    An evaluation is new if its log entry is not in `earlier_lines`, which is what `read_metrics`
    returned before the evaluation began. This comparison is needed because a run can have two log
    files, so the last entry that `read_metrics` returns is not always the newest.

    A metric that was logged as null is returned as NaN.
    """
    for line in reversed(read_metrics(run)):
        if line["split"] == "eval" and line not in earlier_lines:
            metrics = {tag: value for tag, value in line.items() if "/" in tag}
            not_finite = {tag: math.nan for tag, value in metrics.items() if value is None}
            return line["step"], metrics | not_finite
    return None


def curve(lines: Iterable[Mapping[str, Any]], *, split: str, tag: str) -> list[tuple[int, float]]:
    """Returns the metric named `tag` as (step, value) points, sorted by step.

    `lines` are the entries of a run's `metrics.jsonl`, and `split` is "train" or "eval".

    If a step was logged twice, as after resuming from a crash, its last line is used.
    """
    by_step = {line["step"]: line.get(tag) for line in lines if line["split"] == split}
    return sorted((step, value) for step, value in by_step.items() if value is not None)


def evaluations(run: RunFolder) -> dict[int, dict[str, Any]]:
    """Returns the metrics that a run logged for its first evaluation set, by step."""
    lines = [line for line in read_metrics(run) if line["split"] == "eval"]
    return {line["step"]: line for line in lines if line.get("name") == lines[0].get("name")}


def training_seconds(run: RunFolder) -> float:
    """Estimates how many seconds a run has trained for, including the time before any restart.

    The estimate is the last logged step number divided by the median of the logged steps per
    second.
    """
    speeds = curve(read_metrics(run), split="train", tag="steps_per_sec")
    if not speeds:
        return 0.0
    last_step, _ = speeds[-1]
    return last_step / statistics.median(speed for _, speed in speeds)

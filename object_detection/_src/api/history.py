"""Turns a run's `metrics.jsonl` into the table that `Detector.history` returns."""

from typing import Any

from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.engine.callbacks.interface import LEARNING_RATE, TOTAL_LOSS
from object_detection._src.evaluation.metric_names import with_short_names
from object_detection._src.reporting.history import evaluations, read_metrics


def history_of(run: RunFolder) -> list[dict[str, float]]:
    """Returns one row for each logged step, in order, with its training and evaluation values.

    If a step was logged twice, as after resuming from a crash, its later values are used.
    """
    rows: dict[int, dict[str, Any]] = {}
    for line in read_metrics(run):
        if line["split"] == "train":
            rows[line["step"]] = {
                "step": line["step"],
                "epoch": line.get("epoch"),
                "loss": line.get(TOTAL_LOSS),
                "learning_rate": line.get(LEARNING_RATE),
            }
    for step, line in evaluations(run).items():
        row = rows.setdefault(step, {"step": step, "epoch": line.get("epoch")})
        row |= _evaluation_values(line)
    return [
        {name: value for name, value in rows[step].items() if value is not None}
        for step in sorted(rows)
    ]


def _evaluation_values(line: dict[str, Any]) -> dict[str, float]:
    """Returns an evaluation's main metrics by their short names, with its loss as `val_loss`."""
    values = {}
    for name, value in with_short_names(line).items():
        is_main_metric = name not in line and "/" not in name
        # A metric is null or -1 if the evaluation set has no objects that it applies to.
        if is_main_metric and value is not None and value >= 0:
            values[name] = value
    if "loss" in values:
        values["val_loss"] = values.pop("loss")
    return values

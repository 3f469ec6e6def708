"""Puts runs side by side: their results, and what differs in their settings."""

import itertools
import logging
import os
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from object_detection._src.base import files, paths
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import duration
from object_detection._src.config.description import all_settings, differences
from object_detection._src.config.pipeline import read_pipeline
from object_detection._src.config.prepared import read_manifest
from object_detection._src.config.run_folder import RunFolder
from object_detection._src.evaluation.analysis import OPERATING_POINT
from object_detection._src.evaluation.evaluator_builder import main_metric
from object_detection._src.reporting.history import evaluations, training_seconds
from object_detection._src.reporting.verdict import HEADLINES, precision_by_class
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)

_FIGURES = {tag: name for tag, name in HEADLINES.items() if "mAP" in name} | {
    f"{OPERATING_POINT}/{name}": name for name in ("precision", "recall", "threshold")
}
_LABEL_WIDTH, _COLUMN_WIDTH = 44, 30


def compare(*runs: str | os.PathLike[str]) -> dict[str, dict[str, Any]]:
    """Prints a table of runs: each one's best evaluation, and the settings that differ.

    Args:
        *runs: The runs' folders.

    Returns:
        Each run's column of the table, by its folder. `pandas.DataFrame` takes it as it is.

    Example:
        object_detection.compare("runs/first", "runs/larger")["runs/larger"]["mAP"]
    """
    if not (folders := [RunFolder(path) for path in dict.fromkeys(os.fspath(run) for run in runs)]):
        raise UserError("Name the folders of the runs to compare.")
    configs = list(map(_config_of, folders))
    results = list(map(_results, folders, configs))
    settings = [_data(run, x) | all_settings(x) for run, x in zip(folders, configs, strict=True)]
    names = dict.fromkeys(name for each in results for name in each)
    rows: dict[str, Sequence[Any]] = {name: [each.get(name) for each in results] for name in names}
    changes = differences(settings)
    with console():
        logger.info("%s", _table([run.path for run in folders], [rows, changes]))
        if "data" in changes:
            logger.warning("The runs have different data, so their figures may not compare.")
    return {
        run.path: {name: values[column] for name, values in (rows | changes).items()}
        for column, run in enumerate(folders)
    }


def _config_of(run: RunFolder) -> TrainEvalPipelineConfig:
    paths.refuse_unusable(run.path)
    if not files.exists(run.path):
        raise paths.not_found(run.path)
    if not files.exists(run.config):
        raise UserError(f"{run} is no run: it holds no pipeline.config. Name a --model_dir.")
    return read_pipeline(run.best_config, Findings()).config


def _results(run: RunFolder, config: TrainEvalPipelineConfig) -> dict[str, Any]:
    metric, lines = main_metric(config.eval_config), reversed(evaluations(run).values())
    best = max(lines, key=lambda line: line.get(metric) or 0, default={})
    figures = {name: best[tag] for tag, name in _FIGURES.items() if tag in best}
    if len(classes := precision_by_class(best)) > 1:
        figures |= {f"AP of {name}": value for name, value in classes.items()}
    return figures | {"best at step": best.get("step"), "training": duration(training_seconds(run))}


def _data(run: RunFolder, config: TrainEvalPipelineConfig) -> dict[str, str]:
    """A run's own records lie in its folder, so they go by what they were made from."""
    if manifest := read_manifest(run.data):
        return {"data": f"{os.path.basename(manifest.source)} ({manifest.fingerprint[:6]})"}
    readers = config.train_input_reader, *config.eval_input_reader
    return {
        "data": ", ".join(p for each in readers for p in each.tf_record_input_reader.input_path)
    }


def _table(titles: Sequence[str], sections: Sequence[Mapping[str, Sequence[Any]]]) -> str:
    """Long cells are wrapped. An empty line parts the sections."""
    rows = [["", *titles]]
    for section in filter(None, sections):
        rows += [[name, *map(_cell, values)] for name, values in section.items()]
        rows.append([""] * len(rows[0]))
    limits = [_LABEL_WIDTH] + [_COLUMN_WIDTH] * len(titles)
    widths = [min(max(map(len, column)), most) for *column, most in zip(*rows, limits, strict=True)]
    lines = []
    for row in rows[:-1]:
        cells = [
            textwrap.wrap(text, width) or [""] for text, width in zip(row, widths, strict=True)
        ]
        for parts in itertools.zip_longest(*cells, fillvalue=""):
            lines.append("  ".join(map(str.ljust, parts, widths)).rstrip())
    return "\n".join(lines)


def _cell(value: Any) -> str:
    if isinstance(value, float):
        return f"{value:.3f}" if value >= 0 else "-"
    return "-" if value is None else f"{value:,}" if isinstance(value, int) else value

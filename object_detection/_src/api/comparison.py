"""Compares runs in a table of their best metrics and the settings that differ."""

import itertools
import logging
import os
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

from object_detection._src.artifacts.pipeline_files import read_pipeline
from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.artifacts.run_folder import RunFolder
from object_detection._src.base import files, paths
from object_detection._src.base.console import console
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.progress import duration
from object_detection._src.base.wording import flag
from object_detection._src.config.description import all_settings, differences
from object_detection._src.evaluation.evaluator_builder import main_metric
from object_detection._src.evaluation.operating_point import OPERATING_POINT
from object_detection._src.reporting.history import evaluations, training_seconds
from object_detection._src.reporting.verdict import HEADLINES, precision_by_class
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

logger = logging.getLogger(__name__)

# The label of each metric's row in the table, by the metric's tag.
_METRIC_LABELS = {tag: name for tag, name in HEADLINES.items() if "mAP" in name} | {
    f"{OPERATING_POINT}/{name}": name for name in ("precision", "recall", "threshold")
}
_LABEL_WIDTH = 44
_COLUMN_WIDTH = 30


def compare(*runs: str | os.PathLike[str], verbose: bool = True) -> dict[str, dict[str, Any]]:
    """Prints a table that compares runs: their best evaluations, and the settings that differ.

    Args:
        *runs: The runs' folders.
        verbose: Whether to print the table. If False, only warnings are printed.

    Returns:
        A dict from each run's folder to its column of the table, which is a dict by row name. The
        result can be passed directly to `pandas.DataFrame`.

    Example:
        object_detection.compare("runs/first", "runs/larger")["runs/larger"]["mAP"]
    """
    unique_paths = dict.fromkeys(os.fspath(run) for run in runs)
    folders = [RunFolder(path) for path in unique_paths]
    if not folders:
        raise UserError("No runs were given. Give the folders of the runs to compare.")
    configs = list(map(_config_of, folders))
    results = list(map(_best_results, folders, configs))
    settings = [
        _describe_data(run, config) | all_settings(config)
        for run, config in zip(folders, configs, strict=True)
    ]
    names = dict.fromkeys(name for each in results for name in each)
    rows: dict[str, Sequence[Any]] = {name: [each.get(name) for each in results] for name in names}
    changes = differences(settings)
    with console(verbose=verbose):
        logger.info("%s", _table([run.path for run in folders], [rows, changes]))
        if "data" in changes:
            logger.warning("The runs used different data, so their metrics may not be comparable.")
    return {
        run.path: {name: values[column] for name, values in (rows | changes).items()}
        for column, run in enumerate(folders)
    }


def _config_of(run: RunFolder) -> TrainEvalPipelineConfig:
    """Returns the config of a run's best checkpoint. Raises `UserError` if `run` is not a run."""
    paths.refuse_unusable(run.path)
    if not files.exists(run.path):
        raise paths.not_found(run.path)
    if not files.exists(run.config):
        raise UserError(
            f"{run} is not a run folder: it has no pipeline.config. Give the {flag('model_dir')} "
            "of a training run."
        )
    return read_pipeline(run.best_config, Findings()).config


def _best_results(run: RunFolder, config: TrainEvalPipelineConfig) -> dict[str, Any]:
    """Returns the metrics and step of a run's best evaluation, and the run's training time."""
    metric = main_metric(config.eval_config)
    newest_first = reversed(evaluations(run).values())
    best = max(newest_first, key=lambda line: line.get(metric) or 0, default={})
    figures = {name: best[tag] for tag, name in _METRIC_LABELS.items() if tag in best}
    classes = precision_by_class(best)
    if len(classes) > 1:
        figures |= {f"AP of {name}": value for name, value in classes.items()}
    return figures | {"best at step": best.get("step"), "training": duration(training_seconds(run))}


def _describe_data(run: RunFolder, config: TrainEvalPipelineConfig) -> dict[str, str]:
    """Returns {"data": description} for a run, to show whether runs were trained on the same data.

    If the run's folder holds TFRecords that were generated from labelled images, the description is
    the original data set's name and a short hash. The TFRecords' paths would not do, because they
    differ in every run. Otherwise the description lists the TFRecord paths in `config`.
    """
    manifest = read_manifest(run.data)
    if manifest:
        names = " + ".join(map(os.path.basename, manifest.sources))
        return {"data": f"{names} ({manifest.fingerprint[:6]})"}
    readers = config.train_input_reader, *config.eval_input_reader
    patterns = [path for reader in readers for path in reader.tf_record_input_reader.input_path]
    return {"data": ", ".join(patterns)}


def _table(titles: Sequence[str], sections: Sequence[Mapping[str, Sequence[Any]]]) -> str:
    """Formats a text table, with long cells wrapped and an empty line between sections.

    Args:
        titles: The heading of each column.
        sections: Groups of rows. Each maps a row's label to its values, one for each column.
    """
    rows = [["", *titles]]
    for section in filter(None, sections):
        rows += [[name, *map(_cell, values)] for name, values in section.items()]
        rows.append([""] * len(rows[0]))
    limits = [_LABEL_WIDTH] + [_COLUMN_WIDTH] * len(titles)
    widths = [
        min(max(map(len, column)), limit) for *column, limit in zip(*rows, limits, strict=True)
    ]
    lines = []
    for row in rows[:-1]:
        cells = [
            textwrap.wrap(text, width) or [""] for text, width in zip(row, widths, strict=True)
        ]
        for parts in itertools.zip_longest(*cells, fillvalue=""):
            lines.append("  ".join(map(str.ljust, parts, widths)).rstrip())
    return "\n".join(lines)


def _cell(value: Any) -> str:
    """Formats a table cell. None, and a negative or NaN metric, are shown as "-"."""
    if isinstance(value, float):
        if value >= 0:
            return f"{value:.3f}"
        return "-"
    if value is None:
        return "-"
    if isinstance(value, int):
        return f"{value:,}"
    return value

"""Reads a pipeline config file, and updates its paths if the folder that holds it has moved."""

import os

from object_detection._src.artifacts.prepared import read_manifest
from object_detection._src.artifacts.run_info import read_run_info
from object_detection._src.base import files
from object_detection._src.base.findings import Findings
from object_detection._src.config.pipeline import Pipeline, override_config, parse_pipeline_file
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def read_pipeline(path: str, findings: Findings, override: str | None = None) -> Pipeline:
    """Reads a pipeline config file, and applies an override to it.

    Args:
        path: The config file.
        findings: Receives a warning for each mistake in the config's text that the parser repairs.
        override: Config text whose fields replace the file's, as from `--config_override`.

    Raises:
        UserError: If the text cannot be parsed, or `findings` already holds errors.
    """
    pipeline = parse_pipeline_file(path, findings)
    _follow_move(pipeline.config, path)
    pipeline.places |= override_config(pipeline.config, override, findings)
    findings.raise_errors()
    return pipeline


def _follow_move(config: TrainEvalPipelineConfig, config_path: str) -> None:
    """Updates the paths in `config`, in place, if the folder that holds the config has moved.

    This applies if `config_path` is in a run folder, or in a data folder that `prepare` wrote.
    Paths under the folder's former locations are rewritten to its present location. That happens
    even if the old paths still exist, because they may hold different data by now.
    """
    folder = os.path.dirname(files.absolute(config_path))
    manifest = read_manifest(folder)
    if manifest:
        _move_from([manifest.folder], folder, config)
    if os.path.basename(folder) in ("best", "data"):  # The folders of a run that hold configs.
        folder = os.path.dirname(folder)
    _move_from(read_run_info(folder).folders, folder, config)


def _move_from(former_folders: list[str], folder: str, config: TrainEvalPipelineConfig) -> None:
    """Rewrites the config's paths that are under any of `former_folders` to be under `folder`.

    The former folder with the longest path is handled first, in case one lies inside another.
    """
    for former in sorted(former_folders, key=len, reverse=True):
        if former != folder:
            _move_paths(config, former, folder)


def _move_paths(config: TrainEvalPipelineConfig, former: str, folder: str) -> None:
    """Rewrites the config's input and output paths that are under `former` to be under `folder`.

    An input path is rewritten only if the file exists in the new place.
    """
    prefix = former.replace("\\", "/").rstrip("/") + "/"  # It may be from Windows.

    def moved(path: str) -> str:
        plain = path.replace("\\", "/")
        if not plain.startswith(prefix) or path.startswith(files.join(folder, "")):
            return path
        return files.join(folder, *plain.removeprefix(prefix).split("/"))

    def moved_input(path: str) -> str:
        new_path = moved(path)
        if new_path == path or files.exists(new_path) or files.glob(new_path):
            return new_path
        return path

    for reader in (config.train_input_reader, *config.eval_input_reader):
        patterns = reader.tf_record_input_reader.input_path
        if patterns:
            patterns[:] = list(map(moved_input, patterns))
        if reader.label_map_path:
            reader.label_map_path = moved_input(reader.label_map_path)
    for name in ("export_path", "visualization_export_dir"):
        path = getattr(config.eval_config, name)
        if path:
            setattr(config.eval_config, name, moved(path))

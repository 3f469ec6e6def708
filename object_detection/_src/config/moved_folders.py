"""Updates the paths in the config of a run folder or a prepared folder that has been moved."""

import os

from object_detection._src.base import files
from object_detection._src.config.prepared import read_manifest
from object_detection._src.config.run_info import read_run_info
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def follow_move(config: TrainEvalPipelineConfig, config_path: str) -> None:
    """Rewrites paths under the folder's former locations to its present location, in place.

    The folder is the run folder or prepared folder that holds `config_path`. Its own files are
    preferred even if the old paths still exist, because other data may have been prepared there
    since.
    """
    folder = os.path.dirname(files.absolute(config_path))
    manifest = read_manifest(folder)
    if manifest:
        _move_from([manifest.folder], folder, config)
    if os.path.basename(folder) in ("best", "data"):  # The folders of a run that hold configs.
        folder = os.path.dirname(folder)
    _move_from(read_run_info(folder).folders, folder, config)


def _move_from(former_folders: list[str], folder: str, config: TrainEvalPipelineConfig) -> None:
    """Rewrites the config's paths from each former folder to `folder`, longest path first."""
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

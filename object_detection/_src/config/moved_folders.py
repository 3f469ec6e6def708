"""Points the config of a run or a prepared folder at that folder's own files after a move."""

import os

from object_detection._src.base import files
from object_detection._src.config.prepared import read_manifest
from object_detection._src.config.run_info import read_run_info
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


def follow_move(config: TrainEvalPipelineConfig, config_path: str) -> None:
    """Changes the paths within the folder's former places, in place.

    The folder's own files come first even if the old paths exist, because other data may have been
    prepared there since.
    """
    folder = os.path.dirname(files.absolute(config_path))
    if manifest := read_manifest(folder):
        _move_from([manifest.folder], folder, config)
    if os.path.basename(folder) in ("best", "data"):  # The folders of a run that hold configs.
        folder = os.path.dirname(folder)
    _move_from(read_run_info(folder).folders, folder, config)


def _move_from(former_folders: list[str], folder: str, config: TrainEvalPipelineConfig) -> None:
    for former in sorted(former_folders, key=len, reverse=True):
        if former != folder:
            _move_paths(config, former, folder)


def _move_paths(config: TrainEvalPipelineConfig, former: str, folder: str) -> None:
    prefix = former.replace("\\", "/").rstrip("/") + "/"  # It may be from Windows.

    def moved(path: str) -> str:
        plain = path.replace("\\", "/")
        if not plain.startswith(prefix) or path.startswith(files.join(folder, "")):
            return path
        return files.join(folder, *plain.removeprefix(prefix).split("/"))

    def moved_input(path: str) -> str:
        own = moved(path)
        return own if own == path or files.exists(own) or files.glob(own) else path

    for reader in (config.train_input_reader, *config.eval_input_reader):
        if patterns := reader.tf_record_input_reader.input_path:
            patterns[:] = list(map(moved_input, patterns))
        if reader.label_map_path:
            reader.label_map_path = moved_input(reader.label_map_path)
    for name in ("export_path", "visualization_export_dir"):
        if path := getattr(config.eval_config, name):
            setattr(config.eval_config, name, moved(path))

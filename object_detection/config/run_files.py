"""Keeps the config and label map that a run used in its folder, without harming the user's own."""

import itertools
import os

from google.protobuf import text_format
from google.protobuf.message import Message

from object_detection.config.label_map import LabelMap
from object_detection.config.pipeline import Pipeline
from object_detection.core import files
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

DATA = "data"  # Where `train` prepares its records, within a run folder.
_MARK = b"# Written by object_detection: what this run used.\n"
_CONFIG = ("pipeline.config", "pipeline.used.config")
_LABEL_MAP = ("label_map.pbtxt", "label_map.used.pbtxt")


def config_in(folder: str) -> str:
    usual, other = (files.join(folder, name) for name in _CONFIG)
    return other if files.exists(other) else usual


def label_map_in(folder: str) -> str:
    usual, other = (files.join(folder, name) for name in _LABEL_MAP)
    return other if files.exists(other) else usual


def point_at(config: TrainEvalPipelineConfig, data: str) -> None:
    """Finds a run's own records again after its folder was moved or copied."""

    def moved(path: str) -> str:
        folder, name = os.path.split(path)
        is_own = os.path.basename(folder) == DATA and files.exists(files.join(data, name))
        is_lost = is_own and not files.scheme(path) and not files.exists(path)
        return files.absolute(files.join(data, name)) if is_lost else path

    for reader in (config.train_input_reader, *config.eval_input_reader):
        if patterns := reader.tf_record_input_reader.input_path:
            patterns[:] = list(map(moved, patterns))
        if reader.label_map_path:
            reader.label_map_path = moved(reader.label_map_path)


def back_up(path: str) -> str:
    """Copies a file to a name that is free, and returns that."""
    names = (f"{path}.orig{number or ''}" for number in itertools.count())
    backup = next(name for name in names if not files.exists(name))
    files.write(backup, files.read(path))
    return backup


def record_run(folder: str, pipeline: Pipeline, label_map: LabelMap | None) -> None:
    _record(folder, _CONFIG, pipeline.config, pipeline.path)
    if label_map is not None:
        _record(folder, _LABEL_MAP, label_map.message, label_map.path)


def _record(folder: str, names: tuple[str, str], message: Message, read_from: str) -> None:
    usual, other = (files.join(folder, name) for name in names)
    content = _MARK + text_format.MessageToString(message, as_utf8=True).encode()
    if files.same(read_from, other):
        return
    if files.same(read_from, usual):  # People often keep the file that they edit in model_dir.
        if files.read(usual) == content:
            files.remove(other)
        else:
            files.write(other, content)
        return
    if files.exists(usual) and files.read(usual, len(_MARK)) != _MARK:
        back_up(usual)
    files.write(usual, content)
    files.remove(other)

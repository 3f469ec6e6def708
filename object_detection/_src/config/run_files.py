"""Keeps the config and label map that a run used in its folder, without harming the user's own."""

import os
import re

from google.protobuf import text_format
from google.protobuf.message import Message

from object_detection._src.base import files
from object_detection._src.base.signatures import is_foreign
from object_detection._src.config.label_map import LabelMap, read_label_map
from object_detection._src.config.pipeline import Pipeline
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

DATA = "data"  # Where `train` prepares its records, within a run folder.
_MARK = b"# Written by object_detection: what this run used.\n"
_CONFIG = ("pipeline.config", "pipeline.used.config")
_LABEL_MAP = ("label_map.pbtxt", "label_map.used.pbtxt")
_SIGNATURE = re.compile(re.escape(_MARK.strip()))
# Readers prefer these names, so nothing but our copies may stand under them.
RESERVED = dict.fromkeys((_CONFIG[1], _LABEL_MAP[1]), _SIGNATURE)


def config_in(folder: str) -> str:
    usual, other = (files.join(folder, name) for name in _CONFIG)
    return other if files.exists(other) else usual


def config_to_resume(folder: str) -> str:
    """Returns the run's copy with any edits, and never a user's own file that has its name."""
    usual = files.join(folder, _CONFIG[0])
    return config_in(folder) if is_foreign(usual, _SIGNATURE) else usual


def is_copy(path: str) -> bool:
    """Whether a file is a run's copy of its config or label map."""
    try:
        return not is_foreign(path, _SIGNATURE)
    except OSError:
        return False


def label_map_in(folder: str) -> str:
    usual, other = (files.join(folder, name) for name in _LABEL_MAP)
    return other if files.exists(other) else usual


def recorded_label_map(folder: str) -> LabelMap | None:
    """Returns the label map that a run of ours was trained with, if it had one."""
    path = label_map_in(folder)
    return read_label_map(path) if files.exists(path) and not is_foreign(path, _SIGNATURE) else None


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


def record_run(folder: str, pipeline: Pipeline, label_map: LabelMap | None) -> None:
    _record(folder, _CONFIG, pipeline.config, pipeline.path)
    if label_map is not None:
        _record(folder, _LABEL_MAP, label_map.message, label_map.path)


def _record(folder: str, names: tuple[str, str], message: Message, read_from: str) -> None:
    usual, other = (files.join(folder, name) for name in names)
    content = _MARK + text_format.MessageToString(message, as_utf8=True).encode()
    if files.same(read_from, other):
        return
    # People often keep the file that they edit in model_dir.
    is_edited = files.same(read_from, usual) and files.read(usual) != content
    if is_edited or is_foreign(usual, _SIGNATURE):
        files.write(other, content)
    else:
        files.write(usual, content)
        files.remove(other)

"""Keeps the config and label map that a run used in its folder, without harming the user's own."""

import itertools

from google.protobuf import text_format
from google.protobuf.message import Message

from object_detection.config.label_map import LabelMap
from object_detection.config.pipeline import Pipeline
from object_detection.core import files

_MARK = b"# Written by object_detection: what this run used.\n"
_CONFIG = ("pipeline.config", "pipeline.used.config")
_LABEL_MAP = ("label_map.pbtxt", "label_map.used.pbtxt")


def config_in(folder: str) -> str:
    usual, other = (files.join(folder, name) for name in _CONFIG)
    return other if files.exists(other) else usual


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
        backups = (f"{usual}.orig{number or ''}" for number in itertools.count())
        files.write(next(path for path in backups if not files.exists(path)), files.read(usual))
    files.write(usual, content)
    files.remove(other)

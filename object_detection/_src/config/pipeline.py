"""Reads and overrides a pipeline config, and remembers where each field was written."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message

from object_detection._src.base.errors import SettingError, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.config import text_proto
from object_detection._src.config.label_map import is_label_map
from object_detection._src.config.moved_folders import follow_move
from object_detection._src.config.text_file import read_text
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


@dataclass
class Pipeline:
    """A parsed pipeline config, with the file and line of each field, for messages."""

    config: TrainEvalPipelineConfig
    path: str
    places: dict[str, str] = field(default_factory=dict)  # "FILE:LINE" by field path.
    is_runs_own: bool = False  # It was read to resume from, and not named by the user.

    def describe(self, field_path: str, problem: str) -> str:
        """Leads a message with file, line and field. The end of a field's path is enough."""
        return f"{self._place(field_path)}: {field_path}: {problem}"

    @contextlib.contextmanager
    def locating_errors(self, field_path: str | None = None) -> Iterator[None]:
        """Adds the place to a `SettingError`, and, given a field, to any `UserError`."""
        try:
            yield
        except SettingError as error:
            raise UserError(self.describe(error.field, error.problem)) from None
        except UserError as error:
            if field_path is None:
                raise
            raise UserError(self.describe(field_path, str(error))) from None

    def _place(self, field_path: str) -> str:
        while field_path:
            for known, place in self.places.items():
                spellings = (f".{known}", "." + re.sub(r"\[\d+\]", "", known))
                if any(spelling.endswith(f".{field_path}") for spelling in spellings):
                    return place
            field_path = field_path.rpartition(".")[0]
        return self.path


def read_pipeline(path: str, findings: Findings, override: str | None = None) -> Pipeline:
    """Repairs are noted in `findings`. Text that cannot be parsed raises at once."""
    text = read_text(path, "pipeline config")
    if not text.strip():
        raise UserError(f"{path} is empty. Write or copy the pipeline config again.")
    if is_label_map(text):
        raise UserError(f"{path} is a label map, not a pipeline config. Name the .config file.")
    pipeline = Pipeline(TrainEvalPipelineConfig(), path)
    pipeline.places = _parse(text, pipeline.config, path, findings)
    follow_move(pipeline.config, path)
    pipeline.places |= override_config(pipeline.config, override, findings)
    findings.raise_errors()
    return pipeline


def override_config(
    config: TrainEvalPipelineConfig, override: str | None, findings: Findings
) -> dict[str, str]:
    """Lays `--config_override` over a config, and returns the places of its fields."""
    if not override:
        return {}
    changes = TrainEvalPipelineConfig()
    lines = text_proto.parse(override, changes, "--config_override", findings, laid_over=config)
    _overlay(config, changes)
    return {path: f"--config_override:{line}" for path, line in lines.items()}


def read_parts(paths: Mapping[str, str], findings: Findings) -> Pipeline:
    """Reads a config that is split over files, given by top-level field, such as "model"."""
    pipeline = Pipeline(TrainEvalPipelineConfig(), paths.get("model", ""))
    for name, path in paths.items():
        part = getattr(pipeline.config, name)
        if name == "eval_input_reader":
            name, part = f"{name}[0]", part.add()
        places = _parse(read_text(path, "config"), part, path, findings)
        pipeline.places |= {name: path} | {f"{name}.{key}": at for key, at in places.items()}
    findings.raise_errors()
    return pipeline


def _parse(text: str, message: Message, source: str, findings: Findings) -> dict[str, str]:
    lines = text_proto.parse(text, message, source, findings)
    return {path: f"{source}:{line}" for path, line in lines.items()}


def _overlay(target: Any, changes: Any) -> None:
    """As `MergeFrom`, but a list replaces the old one, and evaluation readers pair up."""
    for descriptor, value in changes.ListFields():
        old = getattr(target, descriptor.name)
        if descriptor.name == "eval_input_reader":
            for index, reader in enumerate(value):
                _overlay(old[index] if index < len(old) else old.add(), reader)
        elif text_proto.is_repeated(descriptor):
            target.ClearField(descriptor.name)
            getattr(target, descriptor.name).MergeFrom(value)
        elif descriptor.message_type:
            old.SetInParent()
            _overlay(old, value)
        else:
            setattr(target, descriptor.name, value)

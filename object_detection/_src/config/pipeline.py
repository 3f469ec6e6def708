"""Parses a pipeline config, applies overrides, and tracks each field's file and line number."""

import contextlib
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any

from google.protobuf.message import Message

from object_detection._src.base.errors import SettingError, UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.wording import flag
from object_detection._src.config import text_proto
from object_detection._src.config.label_map import is_label_map
from object_detection._src.config.text_file import read_text
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig


@dataclass
class Pipeline:
    """A parsed pipeline config, with the file and line of each field for error messages."""

    config: TrainEvalPipelineConfig
    path: str
    places: dict[str, str] = field(default_factory=dict)  # "FILE:LINE" by field path.
    # Whether this is the run folder's own copy, read to resume, and not a file that the user named.
    is_runs_own: bool = False

    def describe(self, field_path: str, problem: str) -> str:
        """Returns the message "FILE:LINE: FIELD: PROBLEM" for a problem with a config field.

        `field_path` is the field's dotted path, such as "train_config.batch_size". Leading parts of
        the path may be left out, as in "batch_size".
        """
        return f"{self._place(field_path)}: {field_path}: {problem}"

    @contextlib.contextmanager
    def locating_errors(self, field_path: str | None = None) -> Iterator[None]:
        """Re-raises a `SettingError` as a `UserError` that names the config's file and line.

        If `field_path` is given, any other `UserError` is attributed to that field.
        """
        try:
            yield
        except SettingError as error:
            raise UserError(self.describe(error.field, error.problem)) from None
        except UserError as error:
            if field_path is None:
                raise
            raise UserError(self.describe(field_path, str(error))) from None

    def _place(self, field_path: str) -> str:
        """Returns where a config field was written, as "FILE:LINE".

        If the field is not in the text, the line of its nearest enclosing block is used. If no such
        block is in the text either, the result is only "FILE".
        """
        while field_path:
            for known, place in self.places.items():
                spellings = (f".{known}", "." + re.sub(r"\[\d+\]", "", known))
                if any(spelling.endswith(f".{field_path}") for spelling in spellings):
                    return place
            field_path = field_path.rpartition(".")[0]
        return self.path


def parse_pipeline_file(path: str, findings: Findings) -> Pipeline:
    """Parses a pipeline config file as it is written, and adds its mistakes to `findings`.

    To train or evaluate with a config, use `artifacts.pipeline_files.read_pipeline` instead. That
    function also updates the config's paths if its run folder or data folder has moved.
    """
    text = read_text(path, "pipeline config")
    if not text.strip():
        raise UserError(f"The pipeline config {path} is empty. Write or copy the file again.")
    if is_label_map(text):
        raise UserError(
            f"{path} is a label map, not a pipeline config. Pass the .config file instead."
        )
    pipeline = Pipeline(TrainEvalPipelineConfig(), path)
    pipeline.places = _parse(text, pipeline.config, path, findings)
    return pipeline


def override_config(
    config: TrainEvalPipelineConfig, override: str | None, findings: Findings
) -> dict[str, str]:
    """Applies `--config_override` text to a config, in place.

    Returns where each overridden field was set, for error messages. The result maps a field's
    dotted path to a place such as "--config_override:LINE".
    """
    if not override:
        return {}
    changes = TrainEvalPipelineConfig()
    source = flag("config_override")
    lines = text_proto.parse(override, changes, source, findings, base_config=config)
    _overlay(config, changes)
    return {path: f"{source}:{line}" for path, line in lines.items()}


def read_parts(paths: Mapping[str, str], findings: Findings) -> Pipeline:
    """Reads a config that is split over several files.

    `paths` maps the name of a top-level field, such as "model", to the file with its contents.
    """
    pipeline = Pipeline(TrainEvalPipelineConfig(), paths.get("model", ""))
    for name, path in paths.items():
        part = getattr(pipeline.config, name)
        if name == "eval_input_reader":
            name = f"{name}[0]"
            part = part.add()
        places = _parse(read_text(path, "config"), part, path, findings)
        pipeline.places[name] = path
        pipeline.places |= {f"{name}.{key}": place for key, place in places.items()}
    findings.raise_errors()
    return pipeline


def _parse(text: str, message: Message, source: str, findings: Findings) -> dict[str, str]:
    """Parses `text` into `message`, and returns a dict from each field's path to "SOURCE:LINE"."""
    lines = text_proto.parse(text, message, source, findings)
    return {path: f"{source}:{line}" for path, line in lines.items()}


def _overlay(target: Any, changes: Any) -> None:
    """Merges the message `changes` into the message `target`, in place.

    Unlike in `MergeFrom`, a repeated field replaces the old list. The exception is
    `eval_input_reader`, whose items are merged by position.
    """
    for descriptor, value in changes.ListFields():
        old = getattr(target, descriptor.name)
        if descriptor.name == "eval_input_reader":
            for index, reader in enumerate(value):
                if index >= len(old):
                    old.add()
                _overlay(old[index], reader)
        elif text_proto.is_repeated(descriptor):
            target.ClearField(descriptor.name)
            getattr(target, descriptor.name).MergeFrom(value)
        elif descriptor.message_type:
            old.SetInParent()
            _overlay(old, value)
        else:
            setattr(target, descriptor.name, value)

"""What travels with a model: its config and its class names."""

import json
from collections.abc import Mapping
from dataclasses import dataclass

from google.protobuf import text_format

from object_detection.config.pipeline import Pipeline
from object_detection.core.errors import UserError
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

KEY = "object_detection.json"
_VERSION = 1


@dataclass(frozen=True)
class Card:
    pipeline: Pipeline | None  # None for another program's export.
    names: Mapping[int, str]  # For display. Empty without a label map.

    def name_of(self, class_id: int) -> str:
        return self.names.get(class_id, str(class_id))

    def to_json(self) -> str:
        assert self.pipeline is not None
        config = TrainEvalPipelineConfig()
        config.CopyFrom(self.pipeline.config)
        for block in ("train_config", "train_input_reader"):
            config.ClearField(block)
        text = text_format.MessageToString(config, as_utf8=True)
        return json.dumps({"version": _VERSION, "names": self.names, "config": text}, indent=1)

    @classmethod
    def from_json(cls, content: str | bytes, path: str) -> "Card":
        try:
            values = json.loads(content)
            if values["version"] > _VERSION:
                raise UserError(f"{path} was exported by a later version. Upgrade this package.")
            config = text_format.Parse(values["config"], TrainEvalPipelineConfig())
            names = {int(id_): str(name) for id_, name in values["names"].items()}
        except (ValueError, LookupError, TypeError, AttributeError, text_format.ParseError):
            raise UserError(
                f"{path} is damaged: its {KEY} is not whole. Export it again."
            ) from None
        return cls(Pipeline(config, path), names)

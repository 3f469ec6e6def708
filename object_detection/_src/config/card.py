"""What travels with a model: its config and its class names."""

import json
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import dataclass

from google.protobuf import text_format

from object_detection._src.base.errors import UserError
from object_detection._src.config.local_paths import without_local_paths
from object_detection._src.config.migrations import FORMAT_VERSION, current_card
from object_detection._src.config.model_block import keypoint_names
from object_detection._src.config.pipeline import Pipeline
from object_detection._src.config.training_images import TrainingImages
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

KEY = "object_detection.json"


@dataclass(frozen=True)
class Suppression:
    """The non-maximum suppression that an export leaves to whoever runs it."""

    score_threshold: float
    iou_threshold: float
    max_per_class: int
    max_total: int


@dataclass(frozen=True)
class ModelCard:
    """Stored as `object_detection.json` in every export, so that it needs no other file."""

    pipeline: Pipeline | None  # None for another program's export.
    names: Mapping[int, str]  # For display. Empty without a label map.
    # The label map's `name`, which records hold, for each class that is displayed otherwise.
    # None if unknown.
    record_names: Mapping[int, str] | None = None
    suppression: Suppression | None = None  # Only in an export without NMS.
    best_threshold: float | None = None  # The score of the highest F1 in the run's evaluation.
    # Returns the images that the model was trained on. Only evaluating and exporting need them.
    training_images: Callable[[], TrainingImages] = TrainingImages

    @property
    def tile_size(self) -> int:
        """The side of the tiles that the model takes images in, or 0 if it takes them whole."""
        return self.pipeline.config.eval_config.tile_size if self.pipeline else 0

    @property
    def keypoint_names(self) -> list[str]:
        return keypoint_names(self.pipeline.config) if self.pipeline else []

    @property
    def keypoint_edges(self) -> list[tuple[int, int]]:
        """The lines to draw between keypoints, by their indices."""
        edges = self.pipeline.config.eval_config.keypoint_edge if self.pipeline else ()
        return [(edge.start, edge.end) for edge in edges]

    def ids_by_text(self) -> dict[str, int]:
        """Returns the id for each text that data may call a class by."""
        pairs = sorted([*self.names.items(), *(self.record_names or {}).items()])
        return {unicodedata.normalize("NFC", text): id_ for id_, text in pairs}

    def name_of(self, class_id: int) -> str:
        return self.names.get(class_id, str(class_id))

    def category_id(self, class_id: int) -> int:
        """Returns the id that the user's own COCO file has for a class, or else `class_id`."""
        if self.pipeline is None:
            return class_id
        return self.pipeline.config.eval_config.category_ids.get(class_id, class_id)

    def to_json(self) -> str:
        """Returns the card as an export stores it, without the training settings and any path."""
        assert self.pipeline is not None
        config = without_local_paths(self.pipeline.config)
        for block in ("train_config", "train_input_reader"):
            config.ClearField(block)
        for reader in config.eval_input_reader:
            reader.ClearField("tf_record_input_reader")
            reader.ClearField("label_map_path")
        values = {
            "format_version": FORMAT_VERSION,
            "names": self.names,
            "record_names": self.record_names,
            "config": text_format.MessageToString(config, as_utf8=True),
            "training_images": self.training_images().keys_as_text(),
        }
        if self.suppression:
            values["suppression"] = vars(self.suppression)
        if self.best_threshold is not None:
            values["best_threshold"] = self.best_threshold
        return json.dumps(values, indent=1)

    @classmethod
    def from_json(cls, content: str | bytes, path: str) -> "ModelCard":
        try:
            values = current_card(json.loads(content), path)
            config = text_format.Parse(values["config"], TrainEvalPipelineConfig())
            record_names = values["record_names"]
            images = TrainingImages.from_keys_text(values["training_images"])
            return cls(
                pipeline=Pipeline(config, path),
                names=_by_id(values["names"]),
                record_names=None if record_names is None else _by_id(record_names),
                suppression=Suppression(**values["suppression"])
                if "suppression" in values
                else None,
                best_threshold=float(values["best_threshold"])
                if "best_threshold" in values
                else None,
                training_images=lambda: images,
            )
        except (ValueError, LookupError, TypeError, AttributeError, text_format.ParseError):
            raise UserError(
                f"{path} is damaged: its {KEY} is not whole. Export it again."
            ) from None


def _by_id(names: Mapping[str, object]) -> dict[int, str]:
    return {int(id_): str(name) for id_, name in names.items()}

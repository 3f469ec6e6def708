"""Defines `ModelCard`: the config, class names and other metadata that are stored with a model."""

import json
import unicodedata
from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field

from google.protobuf import text_format

from object_detection._src.artifacts.local_paths import without_local_paths
from object_detection._src.artifacts.migrations import FORMAT_VERSION, current_card
from object_detection._src.artifacts.training_images import TrainingImages
from object_detection._src.base.errors import UserError
from object_detection._src.config.model_block import keypoint_names
from object_detection._src.config.pipeline import Pipeline
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

KEY = "object_detection.json"


@dataclass(frozen=True)
class Suppression:
    """The settings for non-maximum suppression (NMS), for an export that does not include NMS."""

    score_threshold: float
    iou_threshold: float
    max_per_class: int
    max_total: int
    # If set, only these classes take part. It is chosen for a prediction, and never stored.
    class_ids: tuple[int, ...] | None = None


@dataclass(frozen=True)
class ModelCard:
    """A model's config, class names and other metadata, apart from its weights.

    Every exported model embeds this metadata as `object_detection.json`, so that it can be loaded
    without a separate config or label map.
    """

    pipeline: Pipeline | None  # None for another program's export.
    names: Mapping[int, str]  # Display names by class id. Empty without a label map.
    # The label map's `name`, which records store, for each class whose display name differs.
    # None if unknown.
    record_names: Mapping[int, str] | None = None
    suppression: Suppression | None = None  # Only in an export without NMS.
    best_threshold: float | None = None  # The score threshold with the highest F1 in evaluation.
    # The same by class id, for the classes with enough objects that did better at another one.
    class_thresholds: Mapping[int, float] = field(default_factory=dict)
    # Whether the evaluation data is known to give each box one class. Predictions then do too.
    is_single_label: bool = False
    # Returns the images that the model was trained on. Only evaluating and exporting need them.
    training_images: Callable[[], TrainingImages] = TrainingImages

    @property
    def tile_size(self) -> int:
        """The side in pixels of the tiles that images are cut into, or 0 for no tiling."""
        if self.pipeline is None:
            return 0
        return self.pipeline.config.eval_config.tile_size

    @property
    def keypoint_names(self) -> list[str]:
        if self.pipeline is None:
            return []
        return keypoint_names(self.pipeline.config)

    @property
    def keypoint_edges(self) -> list[tuple[int, int]]:
        """The skeleton: pairs of keypoint indices to join with a line in drawings."""
        if self.pipeline is None:
            return []
        edges = self.pipeline.config.eval_config.keypoint_edge
        return [(edge.start, edge.end) for edge in edges]

    def ids_by_text(self) -> dict[str, int]:
        """Returns a dict from class name to class id, with the names in Unicode NFC form.

        A class appears under its display name, and also under its name in the TFRecords if that
        differs.
        """
        pairs = sorted([*self.names.items(), *(self.record_names or {}).items()])
        return {unicodedata.normalize("NFC", text): id_ for id_, text in pairs}

    def name_of(self, class_id: int) -> str:
        """Returns a class's display name, or its id as text if it has no name."""
        return self.names.get(class_id, str(class_id))

    def best_thresholds_by_name(self) -> dict[str, float]:
        """Returns the score threshold with the best F1 for each class name, or {} if unknown.

        A class without a threshold of its own gets the threshold over all classes.
        """
        if self.best_threshold is None:
            return {}
        return {
            name: self.class_thresholds.get(class_id, self.best_threshold)
            for class_id, name in self.names.items()
        }

    def category_id(self, class_id: int) -> int:
        """Returns a class's `category_id` in the user's COCO file, or else `class_id` itself."""
        if self.pipeline is None:
            return class_id
        return self.pipeline.config.eval_config.category_ids.get(class_id, class_id)

    def to_json(self) -> str:
        """Returns this metadata as the JSON text that is embedded in an exported model.

        The config's training settings and file paths are left out.
        """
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
            limits = asdict(self.suppression)
            del limits["class_ids"]
            values["suppression"] = limits
        if self.best_threshold is not None:
            values["best_threshold"] = self.best_threshold
        if self.class_thresholds:
            values["class_thresholds"] = self.class_thresholds
        if self.is_single_label:
            values["single_label"] = True
        return json.dumps(values, indent=1)

    @classmethod
    def from_json(cls, content: str | bytes, path: str) -> "ModelCard":
        """Parses the JSON that `to_json` wrote. `path` names the exported model in errors."""
        try:
            values = current_card(json.loads(content), path)
            config = text_format.Parse(values["config"], TrainEvalPipelineConfig())
            record_names = values["record_names"]
            images = TrainingImages.from_keys_text(values["training_images"])
            if record_names is not None:
                record_names = _by_id(record_names)
            suppression = None
            if "suppression" in values:
                suppression = Suppression(**values["suppression"])
            best_threshold = None
            if "best_threshold" in values:
                best_threshold = float(values["best_threshold"])
            class_thresholds = {
                int(class_id): float(threshold)
                for class_id, threshold in values.get("class_thresholds", {}).items()
            }
            return cls(
                pipeline=Pipeline(config, path),
                names=_by_id(values["names"]),
                record_names=record_names,
                suppression=suppression,
                best_threshold=best_threshold,
                class_thresholds=class_thresholds,
                is_single_label=bool(values.get("single_label")),
                training_images=lambda: images,
            )
        except UserError:
            raise  # The format is newer than this release.
        except (ValueError, LookupError, TypeError, AttributeError, text_format.ParseError):
            raise UserError(
                f"{path} is damaged: its {KEY} metadata is incomplete or invalid. Export the "
                "model again."
            ) from None


def _by_id(names: Mapping[str, object]) -> dict[int, str]:
    """Converts the keys of a JSON object, which are always strings, back to class ids."""
    return {int(id_): str(name) for id_, name in names.items()}

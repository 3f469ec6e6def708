"""What the rest of the package may ask of a detector family.

`prepare` uses families without TensorFlow, so they import their networks only when asked for one.
"""

from __future__ import annotations

import abc
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from object_detection._src.base.findings import Findings
from object_detection._src.config.support import FieldSupport
from object_detection._src.datasets.samples import CheckedSample
from object_detection._src.models.budget import Budget

if TYPE_CHECKING:
    from object_detection._src.models.builders.feature_types import FeatureType
    from object_detection._src.models.network import DetectionNetwork
    from object_detection._src.models.prediction_dicts import DictAdapter
    from object_detection._src.weights.class_weights import ClassWeights
    from object_detection._src.weights.conversion import Converter
    from object_detection._src.weights.layout import Layout
    from object_detection._src.weights.reader import Checkpoint


class Family(abc.ABC):
    """One alternative of a config's `model` block. `block` is always that alternative's message."""

    name: str  # Its field in `model.proto`.
    one_stage_models: tuple[str, ...] = ()  # What messages call those that TFLite and ONNX take.
    meta_arch = ""  # The name of upstream's class, if `model_builder.build` must return one.
    support = FieldSupport()
    learns_merged_labels = False  # Whether one object may have several classes.
    gains_from_bfloat16 = False  # On a CPU. Set only where that has been measured.
    min_batch_on_gpu = 1  # For `prepare`.
    # The height and width for TFLite and ONNX, if a config's resizer may leave that open.
    export_size: tuple[int, int] | None = None

    @abc.abstractmethod
    def feature_types(self) -> dict[str, FeatureType]:
        """Returns what `feature_extractor.type` may be."""

    @abc.abstractmethod
    def build(self, block: Any, channels: int) -> tuple[DetectionNetwork[Any], Layout]:
        """Returns the network for images of `channels`, and its weights' names in checkpoints."""

    def settle(self, block: Any, keys: Collection[str] | None, findings: Findings) -> None:  # noqa: B027
        """Completes a block from the files that it names, in place, ahead of `build`.

        `keys` are those of the checkpoint that the model is resumed or opened from, if it is.
        """

    def quantize(self, network: Any, layout: Layout, channels: int) -> Layout | None:
        """Makes a network quantization-aware. Returns its ranges' layout, or None if it cannot."""
        return None

    def dict_adapter(self) -> type[DictAdapter[Any, Any]]:
        """Returns the class that puts the network's outputs under upstream's keys."""
        from object_detection._src.models.prediction_dicts import DictAdapter

        return DictAdapter

    def converter(self) -> Converter | None:
        """Returns what reads the weights of whole detectors of this family from a hub."""
        return None

    def class_weights(
        self, checkpoint: Checkpoint, layout: Layout, names: Mapping[int, str]
    ) -> ClassWeights | None:
        """Returns what the classes in `names` start from, if the checkpoint can tell."""
        from object_detection._src.weights.class_weights import by_name

        return by_name(checkpoint, layout, names)

    def has_mask_head(self, keys: Collection[str]) -> bool:
        """Looks among a checkpoint's keys for this family's mask head."""
        return False

    def adapt_config(  # noqa: B027
        self, config: Any, images: Sequence[CheckedSample], budget: Budget, findings: Findings
    ) -> None:
        """Fits a whole pipeline config to the training images and the budget, in place."""

    def drop_pretraining(self, block: Any) -> None:  # noqa: B027
        """Clears the settings that make sense only with pretrained weights."""

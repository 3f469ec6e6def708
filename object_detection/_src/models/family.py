"""Defines the interface between a detector family and the rest of the package.

The `prepare` command uses families without loading TensorFlow, so a family imports its network's
modules only inside the methods that need them.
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
    """A detector architecture that a config's `model` block can select, such as SSD or DETR.

    In every method, `block` is the family's own message in the config, such as `model.ssd`.
    """

    name: str  # The family's field name in `model.proto`.
    # The family's models that export to TFLite and ONNX, as messages name them.
    one_stage_models: tuple[str, ...] = ()
    meta_arch = ""  # The name of upstream's class, if `model_builder.build` must return that class.
    support = FieldSupport()  # The config fields that the family refuses or ignores.
    learns_merged_labels = False  # Whether one object may have several classes.
    # Whether training on a CPU is faster in bfloat16. Set only where that has been measured.
    gains_from_bfloat16 = False
    min_batch_on_gpu = 1  # The smallest batch size that `prepare` chooses for a GPU.
    # The input height and width of TFLite and ONNX exports, if the config's resizer fixes no size.
    export_size: tuple[int, int] | None = None

    @abc.abstractmethod
    def feature_types(self) -> dict[str, FeatureType]:
        """Returns the family's feature extractor types, by their `feature_extractor.type` names."""

    @abc.abstractmethod
    def build(self, block: Any, channels: int) -> tuple[DetectionNetwork[Any], Layout]:
        """Builds the network and its checkpoint layout, for images with `channels` channels."""

    def settle(self, block: Any, keys: Collection[str] | None, findings: Findings) -> None:  # noqa: B027
        """Completes `block` in place before `build`, from its checkpoint and the files it names.

        Args:
            block: The family's block of the config.
            keys: The keys of the checkpoint that the model is resumed or loaded from, or None.
            findings: Receives any warnings.
        """

    def quantize(self, network: Any, layout: Layout, channels: int) -> Layout | None:
        """Prepares a network for quantization-aware training, in place.

        Returns:
            The checkpoint layout of the quantization ranges, or None if the network does not
            support quantization-aware training.
        """
        return None

    def dict_adapter(self) -> type[DictAdapter[Any, Any]]:
        """Returns the class that converts the network's outputs to dicts with upstream's keys."""
        from object_detection._src.models.prediction_dicts import DictAdapter

        return DictAdapter

    def converter(self) -> Converter | None:
        """Returns the converter for this family's Hugging Face hub weights, if it has any."""
        return None

    def class_weights(
        self, checkpoint: Checkpoint, layout: Layout, names: Mapping[int, str]
    ) -> ClassWeights | None:
        """Returns initial values for the model's per-class weights, derived from a checkpoint.

        By default, a class starts from the checkpoint's class of the same name.

        Args:
            checkpoint: The checkpoint to fine-tune from.
            layout: The model's layers.
            names: The model's class names by id.

        Returns:
            The values to assign, or None if the classes cannot be initialized by their names.
        """
        from object_detection._src.weights.class_weights import by_name

        return by_name(checkpoint, layout, names)

    def has_mask_head(self, keys: Collection[str]) -> bool:
        """Returns whether a checkpoint's keys include this family's mask head."""
        return False

    def adapt_config(  # noqa: B027
        self, config: Any, images: Sequence[CheckedSample], budget: Budget, findings: Findings
    ) -> None:
        """Adapts a whole pipeline config to the training images and the budget, in place."""

    def drop_pretraining(self, block: Any) -> None:  # noqa: B027
        """Clears the settings in `block` that need pretrained weights, such as frozen stages."""

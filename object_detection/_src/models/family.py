"""Defines `Family`, the interface that each detector architecture, such as SSD, implements.

A subclass imports its network's modules only inside the methods that need them, so that the
`prepare` command can use the subclass without loading TensorFlow.
"""

from __future__ import annotations

import abc
from collections.abc import Collection, Mapping, Sequence
from typing import TYPE_CHECKING, Any

from object_detection._src.base.findings import Findings
from object_detection._src.config.support import FieldSupport
from object_detection._src.data.ingest.samples import CheckedSample
from object_detection._src.models.fitting.budget import Budget

if TYPE_CHECKING:
    from object_detection._src.models.builders.feature_types import FeatureType
    from object_detection._src.models.network import DetectionNetwork
    from object_detection._src.models.prediction_dicts import DictAdapter
    from object_detection._src.weights.class_weights import ClassWeights
    from object_detection._src.weights.conversion import Converter
    from object_detection._src.weights.layout import Layout
    from object_detection._src.weights.reader import Checkpoint

PER_CLASS_LIMIT = "max_detections_per_class"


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
    # Whether training on a CPU may default to bfloat16. Set only where that is measurably faster.
    trains_in_bfloat16 = False
    # Whether prediction on a CPU may default to bfloat16. Set only where the mAP is known to hold.
    predicts_in_bfloat16 = False
    min_batch_on_gpu = 1  # The smallest batch size that `prepare` chooses for a GPU.
    # The input height and width of TFLite and ONNX exports, if the config's resizer fixes no size.
    export_size: tuple[int, int] | None = None
    has_choice_of_task = False  # Whether `set_task` can add a head for masks or for keypoints.
    has_adjustable_input = False  # Whether trained weights also suit another input size.
    takes_registered_backbones = False  # Whether a user's own backbone can replace the model's.
    # The fields of `detection_limits` that cannot be raised, because pretrained weights fix them.
    fixed_limits: tuple[str, ...] = ()

    @abc.abstractmethod
    def feature_types(self) -> dict[str, FeatureType]:
        """Returns this architecture's `FeatureType`s, keyed by `feature_extractor.type` name."""

    @abc.abstractmethod
    def build(self, block: Any, channels: int) -> tuple[DetectionNetwork[Any], Layout]:
        """Returns a new network, and the mapping of its layers to checkpoint keys.

        `block` is the architecture's message in the config, such as `model.ssd`. `channels` is the
        number of channels in an input image.
        """

    def settle(self, block: Any, keys: Collection[str] | None, findings: Findings) -> None:  # noqa: B027
        """Updates the model's config in place, to match its checkpoint and label map.

        This runs before `build`. For example, CenterNet removes the settings of heads that the
        checkpoint lacks, and copies in the classes of its keypoint label map. The default does
        nothing.

        Args:
            block: The architecture's message in the config, such as `model.center_net`.
            keys: The keys of the checkpoint that the model is resumed or loaded from, or None if
                there is no such checkpoint.
            findings: Collects any warnings for the user.
        """

    def quantize(self, network: Any, layout: Layout, channels: int) -> Layout | None:
        """Prepares a network for quantization-aware training, in place.

        Returns:
            The new variables that hold the min/max quantization ranges, with their checkpoint keys.
            None if the network does not support quantization-aware training.
        """
        return None

    def dict_adapter(self) -> type[DictAdapter[Any, Any]]:
        """Returns the class that converts the network's outputs to dicts with upstream's keys."""
        from object_detection._src.models.prediction_dicts import DictAdapter

        return DictAdapter

    def converter(self) -> Converter | None:
        """Returns the function that converts this architecture's Hugging Face weights, or None."""
        return None

    def class_weights(
        self, checkpoint: Checkpoint, layout: Layout, names: Mapping[int, str]
    ) -> ClassWeights | None:
        """Returns initial values for the model's per-class weights, such as its classifier's.

        By default, if the checkpoint was trained on a class of the same name as one of the model's
        classes, the checkpoint's weights for that class are copied.

        Args:
            checkpoint: The checkpoint to fine-tune from.
            layout: The model's layers, with their checkpoint keys.
            names: The model's class names by id.

        Returns:
            The values to assign, or None if the classes cannot be initialized by their names.
        """
        from object_detection._src.weights.class_weights import by_name

        return by_name(checkpoint, layout, names)

    def has_mask_head(self, keys: Collection[str]) -> bool:
        """Returns whether a checkpoint's keys include this architecture's mask head."""
        return False

    def detection_limits(self, block: Any) -> list[tuple[Any, str]]:
        """Returns (config message, field name) for each field that caps an image's detections."""
        return nms_limits(block)

    def set_task(self, block: Any, task: str, keypoint_names: Sequence[str]) -> None:
        """Edits the model's config, `block`, so that it has only the heads that `task` needs.

        `task` says what the model should predict: "boxes" alone, or boxes together with "masks" or
        "keypoints". `keypoint_names` is used only for "keypoints". A subclass has to implement this
        method only if it sets `has_choice_of_task` to True.
        """
        raise NotImplementedError

    def adapt_config(  # noqa: B027
        self, config: Any, images: Sequence[CheckedSample], budget: Budget, findings: Findings
    ) -> None:
        """Adjusts a pipeline config, in place, to the training images and the time budget.

        Depending on the architecture, this sets the input size, the anchors' aspect ratios or the
        frozen layers. Notes for the user are added to `findings`.
        """

    def drop_pretraining(self, block: Any) -> None:  # noqa: B027
        """Changes the model's config, `block`, for training from scratch.

        Settings that make sense only with pretrained weights, such as frozen layers, are cleared.
        """


def nms_limits(message: Any) -> list[tuple[Any, str]]:
    """Returns (NMS message, field name) for the total and the per-class limit on detections.

    `message` is a config message that has a `batch_non_max_suppression` field.
    """
    nms = message.batch_non_max_suppression
    return [(nms, "max_total_detections"), (nms, PER_CLASS_LIMIT)]

"""Reads and sets values in a config's `model` block, for any model family."""

from typing import Any

from object_detection._src.config.keypoint_tasks import keypoint_labels
from object_detection._src.config.settings import chosen
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

TASKS = "boxes", "masks", "keypoints"
_FIRST_OWN_FIELD = 100  # The proto fields that this project adds are numbered from here.


def block_of(config: TrainEvalPipelineConfig) -> Any:
    """Returns the architecture-specific message in `config.model`, such as `config.model.ssd`."""
    return chosen(config.model, "model")[1]


def is_upstream_family(config: TrainEvalPipelineConfig) -> bool:
    """Returns whether the model's family comes from the original TensorFlow Object Detection API.

    These families, such as SSD and Faster R-CNN, must keep that API's settings and numerical
    results.
    """
    return any(field.number < _FIRST_OWN_FIELD for field, _ in config.model.ListFields())


def keypoint_names(config: TrainEvalPipelineConfig) -> list[str]:
    """Returns the names of the model's keypoints in order, or [] if it predicts none."""
    block = getattr(config.model, config.model.WhichOneof("model") or "", None)
    if config.model.HasField("center_net"):
        return keypoint_labels(block)
    if block is not None and hasattr(block, "keypoint_head"):
        return list(block.keypoint_head.names)
    return []


def task_of(config: TrainEvalPipelineConfig) -> str:
    """Returns what the model predicts: "masks", "keypoints", or "boxes" for boxes alone."""
    block = block_of(config)
    set_fields = {field.name for field, _ in block.ListFields()}
    has_mask_head = "mask_head" in set_fields or "mask_estimation_task" in set_fields
    if has_mask_head or getattr(block, "number_of_stages", 0) == 3:
        return "masks"
    if keypoint_names(config):
        return "keypoints"
    return "boxes"


def fixed_input_size(config: TrainEvalPipelineConfig) -> tuple[int, int] | None:
    """Returns the height and width of a `fixed_shape_resizer`, or None for any other resizer."""
    resizer = block_of(config).image_resizer
    if not resizer.HasField("fixed_shape_resizer"):
        return None
    return resizer.fixed_shape_resizer.height, resizer.fixed_shape_resizer.width


def set_input_size(config: TrainEvalPipelineConfig, height: int, width: int) -> None:
    """Gives the model a `fixed_shape_resizer` of this size, in place.

    The previous resizer's `resize_method` and `convert_to_grayscale` are kept.
    """
    resizer = block_of(config).image_resizer
    kept = {}
    kind = resizer.WhichOneof(resizer.DESCRIPTOR.oneofs[0].name)
    if kind:
        kept = {
            field.name: value
            for field, value in getattr(resizer, kind).ListFields()
            if field.name in ("resize_method", "convert_to_grayscale")
        }
    fixed = resizer.fixed_shape_resizer
    fixed.MergeFrom(type(fixed)(height=height, width=width, **kept))

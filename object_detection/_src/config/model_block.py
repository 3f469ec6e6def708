"""What can be read from a config's `model` block, and set in it, whatever its family."""

from typing import Any

from object_detection._src.config.keypoint_tasks import keypoint_labels
from object_detection._src.config.settings import chosen
from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

TASKS = "boxes", "masks", "keypoints"


def block_of(config: TrainEvalPipelineConfig) -> Any:
    return chosen(config.model, "model")[1]


def keypoint_names(config: TrainEvalPipelineConfig) -> list[str]:
    block = getattr(config.model, config.model.WhichOneof("model") or "ssd")
    if config.model.HasField("center_net"):
        return keypoint_labels(block)
    return list(block.keypoint_head.names) if hasattr(block, "keypoint_head") else []


def task_of(config: TrainEvalPipelineConfig) -> str:
    """Returns one of `TASKS`."""
    block = block_of(config)
    has_head = {"mask_head", "mask_estimation_task"} & {
        field.name for field, _ in block.ListFields()
    }
    if has_head or getattr(block, "number_of_stages", 0) == 3:
        return "masks"
    return "keypoints" if keypoint_names(config) else "boxes"


def fixed_input_size(config: TrainEvalPipelineConfig) -> tuple[int, int] | None:
    """Returns the height and width that images are stretched to, if they are."""
    resizer = block_of(config).image_resizer
    fixed = resizer.fixed_shape_resizer
    return (fixed.height, fixed.width) if resizer.HasField("fixed_shape_resizer") else None


def set_input_size(config: TrainEvalPipelineConfig, height: int, width: int) -> None:
    """Stretches images to a size. The method of resizing and any conversion to gray are kept."""
    resizer = block_of(config).image_resizer
    kept = {}
    if kind := resizer.WhichOneof(resizer.DESCRIPTOR.oneofs[0].name):
        kept = {
            field.name: value
            for field, value in getattr(resizer, kind).ListFields()
            if field.name in ("resize_method", "convert_to_grayscale")
        }
    fixed = resizer.fixed_shape_resizer
    fixed.MergeFrom(type(fixed)(height=height, width=width, **kept))

"""The settings that bound a model's detections in one image, whatever its family."""

import math
from collections.abc import Iterator
from typing import Any

from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

PER_CLASS_LIMIT = "max_detections_per_class"
_UPSTREAMS_FAMILIES = ("ssd", "faster_rcnn", "center_net")
_DETECTIONS_PER_OBJECT = 2  # False positives must not push the faintest objects out.
_QUERIES_PER_OBJECT = 1.25  # Fewer, because attention takes their square.
_MAX_QUERIES = 8192  # The most that a config may have.


def is_upstreams(config: TrainEvalPipelineConfig) -> bool:
    """Whether the model is of one of upstream's families, whose settings and numbers are kept."""
    return config.model.WhichOneof("model") in _UPSTREAMS_FAMILIES


def detection_limits(config: TrainEvalPipelineConfig) -> dict[str, int]:
    """Returns each limit by its field's name. All but `PER_CLASS_LIMIT` count all classes."""
    return {name: getattr(message, name) for message, name in _limit_fields(config)}


def raise_detection_limits(config: TrainEvalPipelineConfig, most_objects: int) -> None:
    """Makes room in a preset's config, in place, for images with so many objects."""
    if is_upstreams(config):
        return
    for message, name in _limit_fields(config):
        if name != "num_queries":
            needed = _DETECTIONS_PER_OBJECT * most_objects
        elif config.model.HasField("d_fine"):
            needed = min(math.ceil(_QUERIES_PER_OBJECT * most_objects), _MAX_QUERIES)
        else:
            continue  # DETR's queries are pretrained weights.
        if needed > getattr(message, name):
            setattr(message, name, needed)


def _limit_fields(config: TrainEvalPipelineConfig) -> Iterator[tuple[Any, str]]:
    """Yields each limit as a message and the name of its field."""
    family = config.model.WhichOneof("model")
    if family is None:
        return
    block = getattr(config.model, family)
    if family == "center_net":
        yield block.object_center_params, "max_box_predictions"
        return
    post_processing = block
    if family == "ssd":
        post_processing = block.post_processing
    elif family == "faster_rcnn":
        yield block, "first_stage_max_proposals"
        post_processing = block.second_stage_post_processing
    if hasattr(block, "num_queries"):
        yield block, "num_queries"
    if hasattr(post_processing, "batch_non_max_suppression"):
        yield post_processing.batch_non_max_suppression, "max_total_detections"
        yield post_processing.batch_non_max_suppression, PER_CLASS_LIMIT

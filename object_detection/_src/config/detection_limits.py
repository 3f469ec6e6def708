"""Reads and increases the config fields that limit the number of detections per image."""

import math
from collections.abc import Iterator
from typing import Any

from object_detection.protos.pipeline_pb2 import TrainEvalPipelineConfig

PER_CLASS_LIMIT = "max_detections_per_class"
_UPSTREAMS_FAMILIES = ("ssd", "faster_rcnn", "center_net")
_DETECTIONS_PER_OBJECT = 2  # Headroom, so false positives do not displace low-scoring objects.
_QUERIES_PER_OBJECT = 1.25  # Less headroom, because attention's cost is quadratic in queries.
_MAX_QUERIES = 8192  # The largest `num_queries` that `bounds` accepts.


def is_upstreams(config: TrainEvalPipelineConfig) -> bool:
    """Returns whether the model is an SSD, a Faster R-CNN or a CenterNet.

    These architectures come from the original TensorFlow Object Detection API ("upstream"), and
    must keep its settings and numerical results.
    """
    return config.model.WhichOneof("model") in _UPSTREAMS_FAMILIES


def detection_limits(config: TrainEvalPipelineConfig) -> dict[str, int]:
    """Returns the model's limits on detections per image, by field name.

    `max_detections_per_class` applies to each class separately. Every other limit applies to all
    classes together.
    """
    return {name: getattr(message, name) for message, name in _limit_fields(config)}


def raise_detection_limits(config: TrainEvalPipelineConfig, most_objects: int) -> None:
    """Increases the config's maximum detections per image to suit `most_objects` objects.

    The config is changed in place, and no limit is lowered. SSD, Faster R-CNN and CenterNet configs
    are left unchanged.
    """
    if is_upstreams(config):
        return
    for message, name in _limit_fields(config):
        if name != "num_queries":
            needed = _DETECTIONS_PER_OBJECT * most_objects
        elif config.model.HasField("d_fine"):
            needed = min(math.ceil(_QUERIES_PER_OBJECT * most_objects), _MAX_QUERIES)
        else:
            continue  # DETR's queries are pretrained embeddings, so their number is fixed.
        if needed > getattr(message, name):
            setattr(message, name, needed)


def _limit_fields(config: TrainEvalPipelineConfig) -> Iterator[tuple[Any, str]]:
    """Yields (config message, field name) for each field that caps the detections per image."""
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

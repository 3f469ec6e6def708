"""Reads and increases the config fields that limit the number of detections per image."""

import math
from typing import Any

from object_detection._src.config.model_block import is_upstream_family
from object_detection._src.models.families import family_of

_DETECTIONS_PER_OBJECT = 2  # Headroom, so false positives do not displace low-scoring objects.
_QUERIES_PER_OBJECT = 1.25  # Less headroom, because attention's cost is quadratic in queries.
_MAX_QUERIES = 8192  # The largest `num_queries` that `bounds` accepts.


def detection_limits(config: Any) -> dict[str, int]:
    """Returns the config fields that cap the number of detections per image, as {name: value}.

    Examples are `max_total_detections` and `num_queries`. The value of `max_detections_per_class`
    applies to each class separately. Every other value applies to all classes together.
    """
    family, block = family_of(config.model)
    return {name: getattr(message, name) for message, name in family.detection_limits(block)}


def raise_detection_limits(config: Any, most_objects: int) -> None:
    """Increases the maximum number of detections per image in `config`, to suit crowded images.

    `most_objects` is the largest number of objects in one image. NMS's `max_total_detections` and
    `max_detections_per_class` are raised, in place, to twice that number. D-FINE's `num_queries` is
    raised to 1.25 times that number, but to at most 8192. A value that is already higher is kept.

    DETR's `num_queries` is never changed, because its queries are pretrained. Configs for the
    original Object Detection API's architectures, such as SSD, are not changed at all, so that they
    give the same results as with that API.
    """
    if is_upstream_family(config):
        return
    family, block = family_of(config.model)
    for message, name in family.detection_limits(block):
        needed = _DETECTIONS_PER_OBJECT * most_objects
        if name == "num_queries":
            needed = min(math.ceil(_QUERIES_PER_OBJECT * most_objects), _MAX_QUERIES)
        if name not in family.fixed_limits and needed > getattr(message, name):
            setattr(message, name, needed)

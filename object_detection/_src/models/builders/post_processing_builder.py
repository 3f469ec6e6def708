"""Builds the score converter and non-maximum suppression (NMS) from a `PostProcessing` message."""

from collections.abc import Callable

import tensorflow as tf

from object_detection._src.config.settings import enum_name
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection.protos.post_processing_pb2 import BatchNonMaxSuppression, PostProcessing

_CONVERTERS = {"IDENTITY": tf.identity, "SIGMOID": tf.sigmoid, "SOFTMAX": tf.nn.softmax}


def build_score_converter(config: PostProcessing) -> Callable[[tf.Tensor], tf.Tensor]:
    """Returns a function that divides logits by `logit_scale` and converts them to scores."""
    convert = _CONVERTERS[enum_name(config, "score_converter")]
    scale = config.logit_scale
    return lambda logits: convert(logits / scale)


def build_nms(config: BatchNonMaxSuppression) -> NonMaxSuppression:
    """Builds the configured NMS, which is per class unless `use_class_agnostic_nms` is set."""
    classes_per_box = None
    if config.use_class_agnostic_nms:
        classes_per_box = config.max_classes_per_detection
    return NonMaxSuppression(
        score_threshold=config.score_threshold,
        iou_threshold=config.iou_threshold,
        max_per_class=config.max_detections_per_class,
        max_total=config.max_total_detections,
        soft_sigma=config.soft_nms_sigma,
        classes_per_box=classes_per_box,
        relative_to_window=config.change_coordinate_frame,
    )

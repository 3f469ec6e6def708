"""Builds the parts of a target assigner: the matcher, box coder and similarity function."""

from collections.abc import Callable

import tensorflow as tf

from object_detection._src.config.settings import chosen
from object_detection._src.ops import boxes
from object_detection._src.ops.box_coder import BoxCoder
from object_detection._src.ops.matching import Matcher
from object_detection.protos import box_coder_pb2, matcher_pb2
from object_detection.protos.region_similarity_calculator_pb2 import RegionSimilarityCalculator

_SIMILARITIES = {
    "iou_similarity": boxes.iou,
    "ioa_similarity": boxes.ioa,
    "neg_sq_dist_similarity": boxes.negative_squared_distance,
}


def build_matcher(config: matcher_pb2.Matcher) -> Matcher:
    """Builds the argmax matcher, which pairs anchors with ground-truth boxes."""
    _, options = chosen(config, "matcher")
    # The thresholds are read even if they are ignored, so that they are not reported as unread.
    thresholds = (options.unmatched_threshold, options.matched_threshold)
    return Matcher(
        thresholds=None if options.ignore_thresholds else thresholds,
        swap_negative_and_ignored=not options.negatives_lower_than_unmatched,
        force_match_for_each_box=options.force_match_for_each_row,
    )


def build_box_coder(config: box_coder_pb2.BoxCoder) -> BoxCoder:
    """Builds the Faster R-CNN box coder with the configured scale factors."""
    _, options = chosen(config, "box_coder")
    return BoxCoder((options.y_scale, options.x_scale), (options.height_scale, options.width_scale))


def build_similarity(
    config: RegionSimilarityCalculator,
) -> Callable[[tf.Tensor, tf.Tensor], tf.Tensor]:
    """Returns the function, such as IoU, that compares ground-truth boxes with anchors."""
    name, _ = chosen(config, "similarity_calculator")
    return _SIMILARITIES[name]

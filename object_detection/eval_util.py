"""Builds evaluators and their inputs, for custom evaluation loops."""

from collections.abc import Iterable, Mapping
from typing import Any

import tensorflow as tf

from object_detection._src.base.standard_fields import DetectionResultFields as Found
from object_detection._src.base.standard_fields import InputDataFields as Truth
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.evaluation.evaluator import DetectionEvaluator
from object_detection._src.evaluation.evaluator_builder import COCO, build_evaluators
from object_detection.protos.eval_pb2 import EvalConfig
from object_detection.utils.ops import reframe_box_masks_to_image_masks

__getattr__ = other_names(__name__, "To evaluate checkpoints, use model_lib_v2.eval_continuously.")


def evaluator_options_from_eval_config(eval_config: EvalConfig) -> dict[str, dict[str, Any]]:
    """Returns the config's evaluator options for each COCO metric set in `metrics_set`."""
    options = {"include_metrics_per_category": eval_config.include_metrics_per_category}
    return {name: dict(options) for name in eval_config.metrics_set if name.startswith("coco_")}


def get_evaluators(
    eval_config: EvalConfig,
    categories: Iterable[Mapping[str, Any]],
    evaluator_options: Mapping[str, Mapping[str, Any]] | None = None,
) -> list[DetectionEvaluator]:
    """Returns an evaluator for each name in `eval_config.metrics_set`.

    COCO evaluators always report per-class metrics.

    Args:
        eval_config: The `eval_config` block of a pipeline config.
        categories: A dict with an `id` and a `name` for each class.
        evaluator_options: Options by metric set. Only `all_metrics_per_category` of the COCO
            detection metrics is read.
    """
    config = EvalConfig()
    config.CopyFrom(eval_config)
    options = (evaluator_options or {}).get(COCO, {})
    config.all_metrics_per_category |= options.get("all_metrics_per_category", False)
    return build_evaluators(config, {each["id"]: each["name"] for each in categories})


def result_dict_for_single_example(
    image: tf.Tensor,
    key: Any,
    detections: Mapping[str, tf.Tensor],
    groundtruth: Mapping[str, tf.Tensor] | None = None,
    class_agnostic: bool = False,
    scale_to_absolute: bool = False,
) -> dict[str, Any]:
    """Combines one image's detections and ground truth into the dict that evaluators take.

    Args:
        image: uint8 [1, H, W, 3].
        key: The image's id.
        detections: The result of the model's `postprocess`. In the returned dict, the classes start
            at 1, and the masks cover the whole image.
        groundtruth: Boxes [N, 4] in normalized ymin, xmin, ymax, xmax, classes [N] that start at 1,
            and any other fields.
        class_agnostic: Whether to set every class to 1.
        scale_to_absolute: Whether to convert boxes and keypoints to pixels.
    """
    size = tf.shape(image)[1:3]
    count = tf.cast(detections[Found.num_detections][0], tf.int32)
    if scale_to_absolute:
        scale = tf.cast(size, tf.float32)
    else:
        scale = tf.ones(2)
    keys = Found.detection_boxes, Found.detection_scores, Found.detection_classes
    optional = Found.detection_masks, Found.detection_keypoints, Found.detection_keypoint_scores
    result = {
        name: detections[name][0, :count] for name in (*keys, *optional) if name in detections
    }
    result[Found.detection_classes] = tf.cast(result[Found.detection_classes], tf.int64) + 1
    if Found.detection_masks in result:
        image_masks = reframe_box_masks_to_image_masks(
            result[Found.detection_masks], result[Found.detection_boxes], size[0], size[1]
        )
        result[Found.detection_masks] = tf.cast(image_masks > 0.5, tf.uint8)
    result |= groundtruth or {}
    for name in result.keys() & {Found.detection_boxes, Truth.groundtruth_boxes}:
        result[name] = result[name] * tf.tile(scale, [2])
    for name in result.keys() & {Found.detection_keypoints, Truth.groundtruth_keypoints}:
        result[name] = result[name] * scale
    for name in result.keys() & {Found.detection_classes, Truth.groundtruth_classes}:
        if class_agnostic:
            result[name] = tf.ones_like(result[name])
    return result | {Truth.original_image: image, Truth.key: key, Found.num_detections: count}

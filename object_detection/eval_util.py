"""Builds evaluators and their inputs, for custom evaluation loops."""

from collections.abc import Callable, Mapping
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.base.upstream_paths import other_names
from object_detection._src.compat.evaluation.metric_sets import (
    EVAL_DEFAULT_METRIC,
    EVAL_METRICS_CLASS_DICT,
    evaluator_options_from_eval_config,
    get_evaluators,
)
from object_detection._src.structures.standard_fields import DetectionResultFields as Found
from object_detection._src.structures.standard_fields import InputDataFields as Truth
from object_detection.utils.ops import reframe_box_masks_to_image_masks

__all__ = [
    "EVAL_DEFAULT_METRIC",
    "EVAL_METRICS_CLASS_DICT",
    "evaluator_options_from_eval_config",
    "get_evaluators",
    "result_dict_for_batched_example",
    "result_dict_for_single_example",
]
__getattr__ = other_names(__name__, "To evaluate checkpoints, use model_lib_v2.eval_continuously.")

Tensors = Mapping[str, tf.Tensor]


def result_dict_for_single_example(
    image: tf.Tensor,
    key: Any,
    detections: Tensors,
    groundtruth: Tensors | None = None,
    class_agnostic: bool = False,
    scale_to_absolute: bool = False,
) -> dict[str, Any]:
    """Combines one image's detections and ground truth into the dict that evaluators take.

    Args:
        image: uint8 [1, H, W, 3].
        key: The image's id.
        detections: The result of the model's `postprocess`. Its classes are shifted to start at 1,
            and its box-relative masks are converted to masks of the whole image.
        groundtruth: Boxes [N, 4] in normalized ymin, xmin, ymax, xmax, classes [N] that start at 1,
            and any other fields.
        class_agnostic: Whether to set every class to 1.
        scale_to_absolute: Whether to convert boxes and keypoints to pixels.
    """
    batched_truth = {name: tf.expand_dims(value, 0) for name, value in (groundtruth or {}).items()}
    num_boxes = None
    if groundtruth:
        num_boxes = tf.shape(groundtruth[Truth.groundtruth_boxes])[:1]
    result = result_dict_for_batched_example(
        image,
        [key],
        detections,
        batched_truth,
        class_agnostic,
        scale_to_absolute,
        max_gt_boxes=num_boxes,
    )
    unbatched = {name: value[0] for name, value in result.items()}
    return unbatched | {Truth.original_image: image, Truth.key: key}


def result_dict_for_batched_example(
    images: tf.Tensor,
    keys: Any,
    detections: Tensors,
    groundtruth: Tensors | None = None,
    class_agnostic: bool = False,
    scale_to_absolute: bool = False,
    original_image_spatial_shapes: tf.Tensor | None = None,
    true_image_shapes: tf.Tensor | None = None,
    max_gt_boxes: Any = None,
    label_id_offset: int = 1,
) -> dict[str, Any]:
    """Combines a batch's detections and ground truth into the dict that `add_eval_dict` takes.

    In the result, coordinates and masks refer to the original images, without padding. The masks
    are then padded to the size of the batch's largest original image.

    Args:
        images: [B, H, W, 3], resized and padded.
        keys: [B]: the images' ids.
        detections: The result of the model's `postprocess`.
        groundtruth: Boxes [B, N, 4] as ymin, xmin, ymax, xmax in fractions of the padded image,
            classes [B, N] that start at 1, and any other fields.
        class_agnostic: Whether to set every class to 1.
        scale_to_absolute: Whether to convert boxes and keypoints to pixels of the original images.
        original_image_spatial_shapes: int32 [B, 2]: the sizes before resizing. The default is H, W.
        true_image_shapes: int32 [B, 3]: the shapes before padding. The default is H, W, 3.
        max_gt_boxes: Each image's number of ground-truth boxes, before padding. The default is the
            ground truth's `num_groundtruth_boxes`.
        label_id_offset: The offset that is added to the detections' class ids.
    """
    shape = tf.shape(images)
    padded_shapes = tf.tile(shape[tf.newaxis, 1:], [shape[0], 1])
    sizes = _shapes(
        original_image_spatial_shapes, "original_image_spatial_shapes", padded_shapes[:, :2]
    )
    true_shapes = _shapes(true_image_shapes, "true_image_shapes", padded_shapes)
    result = {
        Truth.original_image: images,
        Truth.key: keys,
        Truth.original_image_spatial_shape: sizes,
        Truth.true_image_shape: true_shapes,
    }
    result |= _detection_fields(detections, sizes, label_id_offset)
    if groundtruth:
        result |= _ground_truth_fields(groundtruth, shape[1:3], true_shapes[:, :2], sizes)
        if max_gt_boxes is not None:
            result[Truth.num_groundtruth_boxes] = max_gt_boxes
        if Truth.num_groundtruth_boxes not in result:
            raise UserError(
                "The number of ground-truth boxes in each image is unknown. Pass max_gt_boxes, "
                "or add num_groundtruth_boxes to groundtruth."
            )
    if scale_to_absolute:
        scale = tf.cast(sizes, tf.float32)
        for name in result.keys() & {Found.detection_boxes, Truth.groundtruth_boxes}:
            result[name] = result[name] * tf.tile(scale, [1, 2])[:, tf.newaxis]
        for name in result.keys() & {Found.detection_keypoints, Truth.groundtruth_keypoints}:
            result[name] = result[name] * _per_keypoint(scale, result[name])
    if class_agnostic:
        for name in result.keys() & {Found.detection_classes, Truth.groundtruth_classes}:
            result[name] = tf.ones_like(result[name], tf.int64)
    return result


def _shapes(given: tf.Tensor | None, name: str, default: tf.Tensor) -> tf.Tensor:
    """Validates an argument that holds each image's shape, and returns it as int32.

    `given` is the argument's value, and `name` is its name for the error message. If `given` is
    None, `default` is returned. If `given` does not have as many columns as `default`, `UserError`
    is raised.
    """
    if given is None:
        return default
    shapes = tf.cast(given, tf.int32)
    if not shapes.shape.is_compatible_with([None, default.shape[1]]):
        raise UserError(f"{name} must have shape [batch, {default.shape[1]}], not {shapes.shape}.")
    return shapes


def _detection_fields(detections: Tensors, sizes: tf.Tensor, class_offset: int) -> dict[str, Any]:
    """Converts a model's detections to the fields that evaluators read.

    `class_offset` is added to the classes. Box-relative masks are pasted into full-image masks, for
    images whose heights and widths are `sizes` [B, 2].
    """
    copied = (
        Found.detection_boxes,
        Found.detection_scores,
        Found.detection_keypoints,
        Found.detection_keypoint_scores,
    )
    result = {name: detections[name] for name in copied if name in detections}
    classes = tf.cast(detections[Found.detection_classes], tf.int64)
    result[Found.detection_classes] = classes + class_offset
    result[Found.num_detections] = tf.cast(detections[Found.num_detections], tf.int32)

    def pasted_masks(index: tf.Tensor) -> tf.Tensor:
        masks = reframe_box_masks_to_image_masks(
            tf.gather(detections[Found.detection_masks], index),
            tf.gather(detections[Found.detection_boxes], index),
            sizes[index, 0],
            sizes[index, 1],
        )
        if masks.dtype == tf.uint8:  # Such masks may hold part labels.
            return masks
        return masks > 0.5

    if Found.detection_masks in detections:
        result[Found.detection_masks] = _stacked_masks(pasted_masks, sizes)
    return result


def _ground_truth_fields(
    groundtruth: Tensors, padded_size: tf.Tensor, true_sizes: tf.Tensor, sizes: tf.Tensor
) -> dict[str, Any]:
    """Returns the ground truth with the images' padding removed from coordinates and masks.

    Args:
        groundtruth: The batch's fields.
        padded_size: [2]: the height and width of the batch.
        true_sizes: [B, 2]: each image's size before padding.
        sizes: [B, 2]: each image's original size, to which its masks are resized.
    """
    result = dict(groundtruth)
    fractions = tf.cast(true_sizes, tf.float32) / tf.cast(padded_size, tf.float32)
    boxes = tf.cast(groundtruth[Truth.groundtruth_boxes], tf.float32)
    result[Truth.groundtruth_boxes] = boxes / tf.tile(fractions, [1, 2])[:, tf.newaxis]
    if Truth.groundtruth_keypoints in groundtruth:
        keypoints = tf.cast(groundtruth[Truth.groundtruth_keypoints], tf.float32)
        result[Truth.groundtruth_keypoints] = keypoints / _per_keypoint(fractions, keypoints)

    def resized_masks(index: tf.Tensor) -> tf.Tensor:
        masks = tf.gather(groundtruth[Truth.groundtruth_instance_masks], index)
        masks = masks[:, : true_sizes[index, 0], : true_sizes[index, 1], tf.newaxis]
        return tf.raw_ops.ResizeNearestNeighbor(
            images=masks, size=sizes[index], align_corners=True
        )[..., 0]

    if Truth.groundtruth_instance_masks in groundtruth:
        result[Truth.groundtruth_instance_masks] = _stacked_masks(resized_masks, sizes)
    return result


def _per_keypoint(factors: tf.Tensor, keypoints: tf.Tensor) -> tf.Tensor:
    """Reshapes each image's y and x factors [B, 2] to broadcast against keypoints [B, ..., 2]."""
    return tf.reshape(factors, [-1, *[1] * (len(keypoints.shape) - 2), 2])


def _stacked_masks(masks_of: Callable[[tf.Tensor], tf.Tensor], sizes: tf.Tensor) -> tf.Tensor:
    """Pads each image's masks to the largest of `sizes` [B, 2], and stacks them as uint8.

    `masks_of` returns the masks [N, height, width] of the image at an index.
    """
    margins = tf.reduce_max(sizes, axis=0) - sizes

    def padded_masks(index: tf.Tensor) -> tf.Tensor:
        masks = tf.cast(masks_of(index), tf.uint8)
        return tf.pad(masks, [[0, 0], [0, margins[index, 0]], [0, margins[index, 1]]])

    return tf.map_fn(padded_masks, tf.range(tf.shape(sizes)[0]), fn_output_signature=tf.uint8)

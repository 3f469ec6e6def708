"""Applies NumPy drawing functions to batches of image tensors, eagerly or inside a graph."""

from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.structures.standard_fields import DetectionResultFields, InputDataFields

# The key in an evaluation dict for each argument of `draw_bounding_boxes_on_image_tensors`.
_IMAGE_KEYS = {
    "images": InputDataFields.original_image,
    "original_image_spatial_shape": InputDataFields.original_image_spatial_shape,
    "true_image_shape": InputDataFields.true_image_shape,
}
_DETECTION_KEYS = {
    "boxes": DetectionResultFields.detection_boxes,
    "classes": DetectionResultFields.detection_classes,
    "scores": DetectionResultFields.detection_scores,
    "instance_masks": DetectionResultFields.detection_masks,
    "keypoints": DetectionResultFields.detection_keypoints,
    "keypoint_scores": DetectionResultFields.detection_keypoint_scores,
}
_GROUNDTRUTH_KEYS = {
    "boxes": InputDataFields.groundtruth_boxes,
    "classes": InputDataFields.groundtruth_classes,
    "instance_masks": InputDataFields.groundtruth_instance_masks,
    "keypoints": InputDataFields.groundtruth_keypoints,
    "keypoint_scores": InputDataFields.groundtruth_keypoint_visibilities,
}


def draw_on_batch(
    draw: Callable[..., NDArray[np.uint8]],
    images: tf.Tensor,
    arguments: Mapping[str, tf.Tensor | None],
    *,
    true_shapes: tf.Tensor | None = None,
    original_shapes: tf.Tensor | None = None,
) -> tf.Tensor:
    """Calls `draw(image, **arguments)` with each image's arrays, and returns uint8 [B, H, W, 3].

    Args:
        draw: Returns the drawn RGB array. It may change the image that it is given.
        images: [B, H, W, C]. Grayscale is converted to RGB, and channels after the third are
            dropped.
        arguments: Batched tensors, keyed by `draw`'s argument names. None values are not passed.
        true_shapes: [B, 2 or 3]: each image's size without padding. Each image is cropped to this
            size before it is resized. It is ignored if `original_shapes` is None.
        original_shapes: [B, 2]: the size to resize each image to. None keeps the images' size.
    """
    images = tf.cast(images, tf.uint8)[..., :3]
    images = tf.tile(images, [1, 1, 1, 3 // tf.shape(images)[3]])
    tensors = {
        name: tf.convert_to_tensor(value) for name, value in arguments.items() if value is not None
    }

    def draw_arrays(image: NDArray[np.uint8], *arrays: NDArray[Any]) -> NDArray[np.uint8]:
        # The copy protects the input tensor, whose memory the array shares.
        return draw(image.copy(), **dict(zip(tensors, arrays, strict=True)))

    def draw_image(index: tf.Tensor) -> tf.Tensor:
        image = images[index]
        if original_shapes is not None:
            if true_shapes is not None:
                true_shape = tf.cast(tf.gather(true_shapes, index), tf.int32)
                image = image[: true_shape[0], : true_shape[1]]
            size = tf.cast(tf.gather(original_shapes, index), tf.int32)
            image = tf.compat.v1.image.resize_nearest_neighbor([image], size, align_corners=True)[0]
        rows = [tensor[index] for tensor in tensors.values()]
        drawn = tf.numpy_function(draw_arrays, [image, *rows], tf.uint8)
        return tf.ensure_shape(drawn, [None, None, 3])

    return tf.map_fn(draw_image, tf.range(tf.shape(images)[0]), fn_output_signature=tf.uint8)


def split_evaluation_dict(
    eval_dict: Mapping[str, Any],
) -> list[tuple[dict[str, tf.Tensor], dict[str, tf.Tensor]]]:
    """Splits an `eval_util` result dict into a (detections, ground truth) pair for each image.

    `eval_dict` may hold a batch or one image. Both items of a pair are keyword arguments for
    `draw_bounding_boxes_on_image_tensors`, with a batch size of 1. The ground truth has its padding
    removed, and gets scores of 1.
    """
    is_batched = len(eval_dict[DetectionResultFields.detection_classes].shape) == 2
    images = eval_dict[InputDataFields.original_image]

    def arguments(keys: Mapping[str, str], index: int) -> dict[str, tf.Tensor]:
        found = {}
        for name, key in keys.items():
            if key not in eval_dict:
                continue
            tensor = tf.convert_to_tensor(eval_dict[key])
            if is_batched or name == "images":  # A single image has a batch axis too.
                tensor = tensor[index]
            found[name] = tensor[tf.newaxis]
        return found

    pairs = []
    for index in range(images.shape[0]):
        groundtruth = arguments(_GROUNDTRUTH_KEYS, index)
        if InputDataFields.num_groundtruth_boxes in eval_dict:
            count = tf.reshape(eval_dict[InputDataFields.num_groundtruth_boxes], [-1])[index]
            groundtruth = {name: tensor[:, :count] for name, tensor in groundtruth.items()}
        groundtruth["scores"] = tf.ones_like(groundtruth["classes"], tf.float32)
        image = arguments(_IMAGE_KEYS, index)
        pairs.append((image | arguments(_DETECTION_KEYS, index), image | groundtruth))
    return pairs


def add_plot_summary(name: str, plot: Callable[..., None], *tensors: Any) -> None:
    """Adds a TF1 image summary of the chart that `plot(axes, *arrays)` draws."""

    def render(*arrays: NDArray[Any]) -> NDArray[np.uint8]:
        from matplotlib.backends.backend_agg import FigureCanvasAgg
        from matplotlib.figure import Figure

        figure = Figure()
        plot(figure.add_subplot(), *arrays)
        canvas: Any = FigureCanvasAgg(figure)
        canvas.draw()
        return np.array(canvas.buffer_rgba())[np.newaxis, ..., :3]

    image = tf.numpy_function(render, [tf.convert_to_tensor(each) for each in tensors], tf.uint8)
    tf.compat.v1.summary.image(name, tf.ensure_shape(image, [1, None, None, 3]))

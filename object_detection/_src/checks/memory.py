"""Estimates how much memory a training step needs."""

import math

import tensorflow as tf

from object_detection._src.data.records.summary import Summary
from object_detection._src.loader.resizers import KeepAspectRatio
from object_detection._src.models.builders.detector_builder import Model
from slim.mode import INFERENCE

_MOST_BYTES_PER_PIXEL = 16 * 2**10  # Ten times what a MobileNet takes.
# Backpropagation keeps each convolution's output, and another copy after batch norm and activation.
_COPIES_KEPT = 2
_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")


def bytes_per_image(
    model: Model, summary: Summary | None, *, dtype: tf.DType, available: int
) -> int:
    """Returns a lower bound on the bytes of backbone activations for one training image.

    The estimate needs a `tf.function` trace of the backbone, which is slow. The trace is skipped,
    and 0 is returned, if the input is so small that any model would fit into memory.

    Args:
        model: The model to train.
        summary: The training data's statistics. They supply the image size if the model does not
            resize its input.
        dtype: The type of the activations.
        available: The bytes of device memory that are available for each image in the batch.
    """
    resizer = model.resizer
    size = resizer.output_size
    if size is None:
        if isinstance(resizer, KeepAspectRatio):
            side = resizer.min_dimension
        elif summary and summary.most_pixels:
            side = math.isqrt(summary.most_pixels)
        else:
            side = 300
        size = (side, side)
    if math.prod(size) * _MOST_BYTES_PER_PIXEL <= available:
        return 0
    forward = tf.function(
        lambda images: model.detector.backbone(images, INFERENCE), autograph=False
    )
    graph = forward.get_concrete_function(tf.TensorSpec([1, *size, resizer.channels])).graph
    results = [op.outputs[0] for op in graph.get_operations() if op.type in _CONVOLUTIONS]
    return dtype.size * _COPIES_KEPT * sum(result.shape.num_elements() for result in results)

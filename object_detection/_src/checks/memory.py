"""Estimates how much memory a training step needs."""

import math

import tensorflow as tf

from object_detection._src.checks.records import Summary
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.pipeline.resizers import KeepAspectRatio
from slim.mode import INFERENCE

_MOST_BYTES_PER_PIXEL = 16 * 2**10  # Ten times what a MobileNet takes.
# The gradient needs each convolution's result, and again after batch norm and activation.
_COPIES_KEPT = 2
_CONVOLUTIONS = ("Conv2D", "DepthwiseConv2dNative")


def bytes_per_image(
    model: Model, summary: Summary | None, *, dtype: tf.DType, available: int
) -> int:
    """Returns a lower bound on what an image's activations take, in `dtype`.

    Finding out takes a trace, so the answer is 0 where any model would fit into `available`.
    """
    resizer, size = model.resizer, model.resizer.output_size
    if size is None:
        side = math.isqrt(summary.most_pixels if summary else 0)
        size = (resizer.min_dimension if isinstance(resizer, KeepAspectRatio) else side or 300,) * 2
    if math.prod(size) * _MOST_BYTES_PER_PIXEL <= available:
        return 0
    forward = tf.function(
        lambda images: model.detector.backbone(images, INFERENCE), autograph=False
    )
    graph = forward.get_concrete_function(tf.TensorSpec([1, *size, resizer.channels])).graph
    results = [op.outputs[0] for op in graph.get_operations() if op.type in _CONVOLUTIONS]
    return dtype.size * _COPIES_KEPT * sum(result.shape.num_elements() for result in results)

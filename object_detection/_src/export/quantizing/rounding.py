"""Reduces 8-bit quantization error, by bias correction and by clipping activation ranges."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from object_detection._src.export.formats import Calibration
from object_detection._src.export.freezing import Frozen
from object_detection._src.export.quantizing import clipping, graphs

_MIN_LOGIT = -7.0  # A score of 0.001.


def with_corrected_biases(frozen: Frozen, images: Calibration) -> Frozen:
    """Applies bias correction: adjusts each bias to cancel the error of quantizing its kernel.

    Rounding a kernel to 8 bits shifts the mean of each output channel. The shift is estimated from
    the layer's mean input on the calibration `images`.
    """
    with graphs.imported(frozen).as_default() as graph:
        bias_adds = list(filter(graphs.is_biased_convolution, graph.get_operations()))
        means = [tf.reduce_mean(op.inputs[0].op.inputs[0], [0, 1, 2]) for op in bias_adds]
    biases = {}
    means_by_layer = zip(*graphs.measured(graph, means, images), strict=True)
    for op, input_means in zip(bias_adds, means_by_layer, strict=True):
        convolution = op.inputs[0].op
        kernel = graphs.weights_of(convolution)
        summed_axes = (0, 1) if convolution.type == graphs.DEPTHWISE else (0, 1, 2)
        steps = np.maximum(np.abs(kernel).max(summed_axes, keepdims=True) / 127, 1e-20)
        errors = np.rint(kernel / steps) * steps - kernel
        shift = (errors * np.mean(input_means, axis=0)[:, np.newaxis]).sum(summed_axes)
        biases[op.name] = graphs.weights_of(op) - shift.ravel()
    return graphs.with_weights(frozen, biases, "corrected")


def with_ranges(frozen: Frozen, images: Calibration, sigmoid_outputs: Sequence[str]) -> Frozen:
    """Inserts fake quantization ops that set the 8-bit range of each layer's output.

    These ranges clip outliers. They replace the TFLite converter's own min/max calibration, because
    that would stretch each range to its most extreme outlier.

    Args:
        frozen: The network.
        images: The calibration inputs on which the ranges are measured.
        sigmoid_outputs: The names of the outputs that are logits for a sigmoid.
    """
    with graphs.imported(frozen).as_default() as graph:
        ranges = list(_hidden_ranges(graph, images))
        for name in sigmoid_outputs:
            logits = graph.get_tensor_by_name(f"{name}:0")
            peaks = list(graphs.measured(graph, [tf.reduce_max(logits)], images))
            max_logit = max(float(np.max(peaks)), 0)
            # A range that covered the background's very low logits would be so coarse that the best
            # boxes of an object would tie.
            ranges += [(head, _MIN_LOGIT, max_logit) for head in _heads_of(logits)]
        fake_quant_names = {
            tensor.op.name: tf.quantization.fake_quant_with_min_max_args(tensor, low, high).op.name
            for tensor, low, high in ranges
        }
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        if node.op != "FakeQuantWithMinMaxArgs":
            node.input[:] = [fake_quant_names.get(name, name) for name in node.input]
    return graphs.edited(frozen, graph_def)


def _heads_of(output: tf.Tensor) -> Iterator[tf.Tensor]:
    """Yields the outputs of the convolutions that are reshaped and concatenated into `output`."""
    if graphs.is_biased_convolution(output.op):
        yield output
    elif output.op.type in ("Identity", "Reshape", "ConcatV2"):
        for part in output.op.inputs:
            yield from _heads_of(part)


def _hidden_ranges(
    graph: tf.Graph, images: Calibration
) -> Iterator[tuple[tf.Tensor, float, float]]:
    """Yields (tensor, low, high) for each hidden layer's output: its range for quantization.

    The range is chosen to minimize the 8-bit quantization error. The calibration images are run
    twice: first for each tensor's minimum and maximum, then for a histogram of its values.
    """
    tensors = [op.outputs[0] for op in graph.get_operations() if _is_hidden_layer(op)]
    if not tensors:
        return
    # This comes first, because the measuring ops below add consumers to the tensors.
    is_gated = list(map(_feeds_hard_swish, tensors))
    extremes = [[tf.reduce_min(x), tf.reduce_max(x)] for x in tensors]
    measured_extremes = np.array(list(graphs.measured(graph, extremes, images)))
    lows = measured_extremes.min(axis=(0, 2), initial=0)
    highs = measured_extremes.max(axis=(0, 2), initial=1e-3)
    spans = np.stack([lows, highs], 1)
    histograms = [
        # Zero is always exact.
        tf.histogram_fixed_width(x[tf.not_equal(x, 0.0)], span, clipping.BINS)
        for x, span in zip(tensors, spans, strict=True)
    ]
    counts = np.array(list(graphs.measured(graph, histograms, images)), np.float32).sum(axis=0)
    for tensor, span, bin_counts, gated in zip(tensors, spans, counts, is_gated, strict=True):
        floor = clipping.HARD_SWISH_FLOOR if gated else -np.inf
        values = np.maximum(clipping.bin_centers(span), floor)
        yield tensor, *clipping.best_range(values, bin_counts)


def _is_hidden_layer(op: tf.Operation) -> bool:
    """Returns whether an op's output is a hidden feature map, whose range may be clipped.

    The image and the heads' outputs keep their full range, because their extreme values matter.
    """
    is_layer = graphs.is_biased_convolution(op) or op.type in ("Relu", "AddV2")
    if not is_layer or op.outputs[0].dtype != tf.float32 or op.outputs[0].shape.rank != 4:
        return False
    is_output = any(user.type in ("Reshape", "Identity") for user in op.outputs[0].consumers())
    return graphs.is_stored(op.outputs[0]) and not is_output and op.outputs[0].shape[3] > 4


def _feeds_hard_swish(tensor: tf.Tensor) -> bool:
    """Returns whether a tensor's only consumer is a hard swish activation."""
    users = sorted(tensor.consumers(), key=lambda op: op.type)
    if [op.type for op in users] != ["AddV2", "Mul"]:
        return False
    return [op.type for op in users[0].outputs[0].consumers()] == ["Relu6"]

"""Lessens the error of rounding weights and activations to 8 bits."""

from collections.abc import Iterator, Sequence

import numpy as np
import tensorflow as tf

from object_detection._src.export.formats import Calibration
from object_detection._src.export.freezing import Frozen
from object_detection._src.export.quantizing import graphs
from object_detection._src.export.quantizing.graphs import Floats

_BINS = 512
_SHARES = np.linspace(0.2, 1, 17)  # Of an extreme value, at which its end of a range is tried.
_LEAST_LOGIT = -7.0  # A score of 0.001.
_HARD_SWISH_FLOOR = -3.0  # Whatever is lower becomes 0.


def with_corrected_biases(frozen: Frozen, images: Calibration) -> Frozen:
    """Rounding a kernel shifts each output's mean. Its bias takes that back."""
    with graphs.imported(frozen).as_default() as graph:
        biased = list(filter(graphs.is_biased_convolution, graph.get_operations()))
        means = [tf.reduce_mean(op.inputs[0].op.inputs[0], [0, 1, 2]) for op in biased]
    biases = {}
    for op, seen in zip(
        biased, zip(*graphs.measured(graph, means, images), strict=True), strict=True
    ):
        convolution = op.inputs[0].op
        kernel = graphs.weights_of(convolution)
        summed = (0, 1) if convolution.type == graphs.DEPTHWISE else (0, 1, 2)
        steps = np.maximum(np.abs(kernel).max(summed, keepdims=True) / 127, 1e-20)
        errors = np.rint(kernel / steps) * steps - kernel
        shift = (errors * np.mean(seen, axis=0)[:, np.newaxis]).sum(summed)
        biases[op.name] = graphs.weights_of(op) - shift.ravel()
    return graphs.with_weights(frozen, biases, "corrected")


def with_ranges(frozen: Frozen, images: Calibration, sigmoid_outputs: Sequence[str]) -> Frozen:
    """States the layers' ranges. The converter's own would stretch to the last outlier."""
    with graphs.imported(frozen).as_default() as graph:
        ranges = list(_hidden_ranges(graph, images))
        for name in sigmoid_outputs:
            logits = graph.get_tensor_by_name(f"{name}:0")
            peaks = list(graphs.measured(graph, [tf.reduce_max(logits)], images))
            # With the background's logits in the range, the best boxes of an object would tie.
            ranges += [(x, _LEAST_LOGIT, max(float(np.max(peaks)), 0)) for x in _heads_of(logits)]
        names = {
            tensor.op.name: tf.quantization.fake_quant_with_min_max_args(tensor, low, high).op.name
            for tensor, low, high in ranges
        }
    graph_def = graph.as_graph_def()
    for node in graph_def.node:
        if node.op != "FakeQuantWithMinMaxArgs":
            node.input[:] = [names.get(name, name) for name in node.input]
    return graphs.edited(frozen, graph_def)


def _heads_of(output: tf.Tensor) -> Iterator[tf.Tensor]:
    if graphs.is_biased_convolution(output.op):
        yield output
    elif output.op.type in ("Identity", "Reshape", "ConcatV2"):
        for part in output.op.inputs:
            yield from _heads_of(part)


def _hidden_ranges(
    graph: tf.Graph, images: Calibration
) -> Iterator[tuple[tf.Tensor, float, float]]:
    tensors = [op.outputs[0] for op in graph.get_operations() if _is_hidden_layer(op)]
    if not tensors:
        return
    is_gated = list(map(_is_gated, tensors))  # Before measuring gives them more consumers.
    extremes = [[tf.reduce_min(x), tf.reduce_max(x)] for x in tensors]
    seen = np.array(list(graphs.measured(graph, extremes, images)))
    spans = np.stack([seen.min(axis=(0, 2), initial=0), seen.max(axis=(0, 2), initial=1e-3)], 1)
    histograms = [
        tf.histogram_fixed_width(x[tf.not_equal(x, 0.0)], span, _BINS)  # Zero is always exact.
        for x, span in zip(tensors, spans, strict=True)
    ]
    counts = np.array(list(graphs.measured(graph, histograms, images)), np.float32).sum(axis=0)
    for tensor, span, own, gated in zip(tensors, spans, counts, is_gated, strict=True):
        values = np.maximum(_centers(span), _HARD_SWISH_FLOOR if gated else -np.inf)
        yield tensor, *_best_range(values, own)


def _is_hidden_layer(op: tf.Operation) -> bool:
    """The image and the heads' outputs keep their whole range: their extremes are what counts."""
    is_layer = graphs.is_biased_convolution(op) or op.type in ("Relu", "AddV2")
    if not is_layer or op.outputs[0].dtype != tf.float32 or op.outputs[0].shape.rank != 4:
        return False
    is_output = any(user.type in ("Reshape", "Identity") for user in op.outputs[0].consumers())
    return graphs.is_stored(op.outputs[0]) and not is_output and op.outputs[0].shape[3] > 4


def _is_gated(tensor: tf.Tensor) -> bool:
    """Whether it goes into a hard swish, and nowhere else."""
    users = sorted(tensor.consumers(), key=lambda op: op.type)
    if [op.type for op in users] != ["AddV2", "Mul"]:
        return False
    return [op.type for op in users[0].outputs[0].consumers()] == ["Relu6"]


def _centers(span: Floats) -> Floats:
    return span[0] + (np.arange(_BINS, dtype=np.float32) + 0.5) * (span[1] - span[0]) / _BINS


def _best_range(values: Floats, counts: Floats) -> tuple[float, float]:
    """Returns the range with the least squared error, from rounding and clipping together."""
    lows, highs = (
        x.ravel() for x in np.meshgrid(_SHARES * min(values[0], 0), _SHARES * values[-1])
    )
    clipped = values - values.clip(lows[:, np.newaxis], highs[:, np.newaxis])
    best = np.argmin(clipped**2 @ counts + counts.sum() * ((highs - lows) / 255) ** 2 / 12)
    return float(lows[best]), max(float(highs[best]), 1e-3)

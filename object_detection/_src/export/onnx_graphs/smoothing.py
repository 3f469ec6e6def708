"""Equalizes the input channels of a transformer's dense layers (SmoothQuant, Xiao et al. 2023).

A few channels of such a layer's input are many times larger than the rest, so the other channels
use few of the 256 quantization levels. Each channel is therefore scaled, and after a layer norm
also centred. The layer's weights and biases are changed to match, so that its float32 output stays
the same. ONNX Runtime's own SmoothQuant option is not used, because it needs Intel's Neural
Compressor.
"""

import numpy as np

from object_detection._src.export.onnx_graphs.editing import Graph, Node
from object_detection._src.export.onnx_graphs.statistics import Floats, LayerGroup

_MIN_RANGE_FRACTION = 1e-2  # Of the largest range. A quiet channel may be larger on other images.


def smooth(graph: Graph, group: LayerGroup) -> None:
    """Rescales the input channels that a group of dense layers shares, and adjusts their weights.

    The group's input statistics are updated to match.
    """
    name = group.layers[0].input[0]
    is_centered = _follows_layer_norm(graph, name)
    statistics = group.statistics
    kernels = [graph.constant(layer.input[1]) for layer in group.layers]
    shifts = np.zeros_like(statistics.total)
    if is_centered:
        shifts = statistics.total / statistics.count
    peaks = np.maximum(statistics.highest - shifts, shifts - statistics.lowest)
    kernel_peaks = np.abs(np.concatenate(kernels, axis=1)).max(axis=1)
    scales = np.sqrt(_floored(peaks) / _floored(kernel_peaks))
    statistics.standardize(shifts, scales)

    norm = _private_layer_norm(graph, group)
    if norm is None:
        if is_centered:
            name = graph.add_node("Sub", [name, graph.add_constant(shifts)])
        name = graph.add_node("Mul", [name, graph.add_constant(1 / scales)])
    else:
        gamma, beta = map(graph.constant, norm.input[1:])
        norm.input[1] = graph.add_constant(gamma / scales)
        norm.input[2] = graph.add_constant((beta - shifts) / scales)
    for layer, kernel in zip(group.layers, kernels, strict=True):
        layer.input[0] = name
        graph.set_input(layer, 1, kernel * scales[:, np.newaxis])
        if is_centered:
            _add_bias(graph, layer, shifts @ kernel)


def _follows_layer_norm(graph: Graph, name: str) -> bool:
    """Returns whether a tensor is a layer norm's output.

    The output may have been reshaped, or had position encodings added to it.
    """
    node = graph.producer(name)
    while node is not None and node.op_type in ("Reshape", "Add", "Transpose"):
        node = graph.producer(node.input[0])
    return node is not None and node.op_type == "LayerNormalization"


def _private_layer_norm(graph: Graph, group: LayerGroup) -> Node | None:
    """Returns the layer norm that feeds these dense layers and no other node, or else None."""
    name = group.layers[0].input[0]
    channels = len(group.statistics.total)
    num_readers = len(group.layers)
    while True:
        readers = [node for node in graph.consumers(name) if node.op_type != "Shape"]
        node = graph.producer(name)
        if node is None or len(readers) != num_readers or name in graph.output_names:
            return None
        if node.op_type == "LayerNormalization" and len(graph.constant(node.input[1])) == channels:
            return node
        if node.op_type != "Reshape":
            return None
        name = node.input[0]
        num_readers = 1


def _add_bias(graph: Graph, layer: Node, bias: Floats) -> None:
    """Adds a constant [N] to a dense layer's output."""
    if len(layer.input) > 2:
        graph.set_input(layer, 2, graph.constant(layer.input[2]) + bias)
        return
    output = layer.output[0]
    layer.output[0] = f"{output}/unbiased"
    graph.add_node("Add", [layer.output[0], graph.add_constant(bias)], output)


def _floored(ranges: Floats) -> Floats:
    return np.maximum(ranges, max(_MIN_RANGE_FRACTION * ranges.max(), 1e-12))

"""Fuses sequences of elementwise ops into single ONNX ops, such as LayerNormalization.

The fusion is done here because neither tf2onnx nor ONNX Runtime recognizes these sequences in the
form that TensorFlow produces.
"""

from typing import Any

import numpy as np

from object_detection._src.export.onnx_graphs.editing import (
    Graph,
    Node,
    Types,
    attribute,
    tensor_types,
)

_MEAN = ("GlobalAveragePool", "ReduceMean")  # tf2onnx uses the first for tokens [B, T, C].
# The ops of 1 / sqrt(mean((x - mean(x))**2) + epsilon), the last one first.
_RECIPROCAL_DEVIATION = (["Reciprocal"], ["Sqrt"], ["Add"], _MEAN, ["Mul"], ["Sub"], _MEAN)


def fuse(model: Any) -> None:
    """Fuses an ONNX model's layer norms and hard sigmoids into single ops, in place.

    The 1x1 convolution that normalizes the input, "image" [B, H, W, C], is also replaced with a Mul
    and an Add where possible.
    """
    graph = Graph(model.graph)
    types = tensor_types(model)
    width = types["image"].shape.dim[2].dim_value
    for node in graph.nodes:
        _fuse_layer_norm(graph, node, types)
        _fuse_hard_sigmoid(graph, node)
        _normalize_without_convolution(graph, node, width)
    graph.tidy()


def _fuse_layer_norm(graph: Graph, node: Node, types: Types) -> None:
    """Fuses a layer norm's ops into one LayerNormalization, if `node` is the norm's final Add.

    Fusing also prevents overflow in a float16 model, because the fused op sums the squares in
    float32.
    """
    ending = graph.chain_to(node, [["Add"], ["Mul"]])
    if ending is None:
        return
    # TensorFlow's optimizer may multiply the three factors in any order.
    factors = _factors(graph, ending[1])
    constants = [graph.constant(name) for name in factors if graph.is_constant(name)]
    producers = {each.op_type: each for each in map(graph.producer, factors) if each is not None}
    if len(factors) != 3 or len(constants) != 1 or producers.keys() != {"Sub", "Reciprocal"}:
        return
    chain = graph.chain_to(producers["Reciprocal"], _RECIPROCAL_DEVIATION)
    if chain is None:
        return
    _, _, stabilize, variance, square, center, mean = chain
    (gamma,) = constants
    beta = graph.operand(node)
    epsilon = graph.operand(stabilize)
    if beta is None or epsilon is None:
        return
    is_standardized = (
        center.input[0] == mean.input[0]
        and {producers["Sub"].output[0], *square.input} == {center.output[0]}
        and _is_over_last_axis(mean, types)
        and _is_over_last_axis(variance, types)
    )
    if is_standardized and beta.ndim == gamma.ndim == 1 and epsilon.size == 1:
        weights = [graph.add_constant(gamma), graph.add_constant(beta)]
        graph.replace(node, "LayerNormalization", [mean.input[0], *weights], epsilon=epsilon.item())


def _factors(graph: Graph, product: Node) -> list[str]:
    """Returns the inputs of a Mul node. An input that is itself a Mul is replaced by its inputs."""
    factors = []
    for name in product.input:
        inner = graph.producer(name)
        if inner is not None and inner.op_type == "Mul":
            factors += inner.input
        else:
            factors.append(name)
    return factors


def _is_over_last_axis(mean: Node, types: Types) -> bool:
    """Returns whether a node averages over its input's last axis alone, and keeps that axis."""
    if mean.input[0] not in types:
        return False
    rank = len(types[mean.input[0]].shape.dim)
    if mean.op_type == "GlobalAveragePool":
        return rank == 3
    return attribute(mean, "axes", None) in ([-1], [rank - 1]) and attribute(mean, "keepdims", 1)


def _fuse_hard_sigmoid(graph: Graph, node: Node) -> None:
    """Fuses the ops of `relu6(x + 3) / 6` into one HardSigmoid, if `node` is their final Mul."""
    chain = graph.chain_to(node, [["Mul"], ["Clip"], ["Add"]])
    if chain is None:
        return
    scale, clip, shift = chain
    limits = [graph.constant(name) for name in clip.input[1:] if graph.is_constant(name)]
    constants = [graph.operand(shift), *limits, graph.operand(scale)]
    values = [x.item() for x in constants if x is not None and x.size == 1]
    if len(values) == 4 and np.allclose(values, [3, 0, 6, 1 / 6]):
        graph.replace(node, "HardSigmoid", graph.variable_inputs(shift), alpha=1 / 6, beta=0.5)


def _normalize_without_convolution(graph: Graph, node: Node, width: int) -> None:
    """Replaces `node` with a Mul and an Add, if it is the 1x1 convolution that normalizes images.

    This is faster, because ONNX Runtime would pad the image to 16 channels for the convolution. A
    convolution that mixes the channels, such as from RGB to BGR, is kept. `width` is the input
    image's width in pixels.
    """
    chain = graph.chain_to(node, [["Conv"], ["Transpose"]])
    if chain is None or chain[1].input[0] != "image" or len(node.input) < 3:
        return
    kernel = graph.constant(node.input[1])
    scales = np.diagonal(kernel[:, :, 0, 0])
    if not np.array_equal(kernel, np.diag(scales)[..., np.newaxis, np.newaxis]):
        return
    # The constants cover a row of pixels, because broadcasting three values at a time is slow.
    row_scales = graph.add_constant(np.tile(scales, [width, 1]))
    row_shifts = graph.add_constant(np.tile(graph.constant(node.input[2]), [width, 1]))
    scaled = graph.add_node("Mul", ["image", row_scales])
    normalized = graph.add_node("Add", [scaled, row_shifts])
    graph.replace(node, "Transpose", [normalized], perm=[0, 3, 1, 2])

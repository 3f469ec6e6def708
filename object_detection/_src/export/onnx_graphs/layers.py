"""Decides which nodes of a network may compute in fewer than 32 bits."""

from typing import Any

from object_detection._src.export.onnx_graphs.editing import Graph, Node, onnx, tensor_types

# The ops with which a network ranks its own proposals, and samples features at their boxes.
_SELECTING_OPS = ("TopK", "GridSample", "Gather", "GatherND", "GatherElements")


def precise_nodes(model: Any) -> set[str]:
    """Returns the names of a network's nodes that must compute in float32.

    These are the nodes that compute on boxes and scores, as opposed to features. The search for
    them starts at the network's outputs and at the ops that select proposals. It follows float
    tensors in both directions, and stops at convolutions and dense layers. Such a layer is itself
    included if the search reaches its output, because the layer then predicts boxes or scores.
    """
    graph = Graph(model.graph)
    types = tensor_types(model)
    floats = {name for name, kind in types.items() if kind.elem_type == onnx.TensorProto.FLOAT}
    pending = graph.output_names
    for node in graph.nodes:
        if _selects(graph, node):
            pending += [*node.input, *node.output]
    precise = set()
    while pending:
        name = pending.pop()
        if name not in floats:
            continue
        floats.remove(name)
        neighbours = [node for node in graph.consumers(name) if not graph.is_layer(node)]
        neighbours += filter(None, [graph.producer(name)])
        for node in neighbours:
            precise.add(node.name)
            if not graph.is_layer(node):
                pending += [*node.input, *node.output]
    return precise


def _selects(graph: Graph, node: Node) -> bool:
    """Returns whether a node, such as TopK or Gather, selects values by data-dependent indices."""
    if node.op_type == "TopK":
        return True
    return node.op_type in _SELECTING_OPS and not graph.is_constant(node.input[1])

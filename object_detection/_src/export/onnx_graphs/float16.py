"""Converts a network to float16, with ONNX Runtime's converter."""

from typing import Any

from object_detection._src.base.runtime import optional_module
from object_detection._src.export.onnx_graphs.editing import Graph, Node, onnx
from object_detection._src.export.onnx_graphs.layers import precise_nodes

_ROUND_TRIP = [onnx.TensorProto.FLOAT, onnx.TensorProto.FLOAT16]  # The last cast first.


def in_float16(model: Any) -> Any:
    """Returns a network that computes its features in float16.

    The input and the outputs stay in float32, and so does all arithmetic on boxes and scores.
    """
    converter = optional_module("onnxruntime.transformers.float16", "onnx")
    model = converter.convert_float_to_float16(
        model, keep_io_types=True, node_block_list=precise_nodes(model)
    )
    graph = Graph(model.graph)
    # The converter casts to float16 and back between every two nodes that stay in float32.
    for node in graph.nodes:
        chain = graph.chain_to(node, [["Cast"], ["Cast"]])
        if chain and list(map(_target_type, chain)) == _ROUND_TRIP:
            graph.replace(node, "Cast", chain[1].input, to=onnx.TensorProto.FLOAT)
    graph.tidy()
    return model


def _target_type(cast: Node) -> int:
    return onnx.helper.get_node_attr_value(cast, "to")

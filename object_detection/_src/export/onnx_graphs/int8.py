"""Quantizes a network to 8 bits, with ONNX Runtime's quantizer.

Convolutions get static activation ranges from calibration. Dense layers measure their input's range
on each run, because a transformer's activations vary too much between images for a static range.
"""

import os
import tempfile
from collections.abc import Iterable
from typing import Any

import numpy as np

from object_detection._src.base.runtime import optional_module
from object_detection._src.export.formats import Calibration
from object_detection._src.export.onnx_graphs.editing import DENSE_OPS, Graph, Node, attribute, onnx
from object_detection._src.export.onnx_graphs.layers import precise_nodes
from object_detection._src.export.onnx_graphs.ranges import activation_ranges
from object_detection._src.export.onnx_graphs.rounding import rounded
from object_detection._src.export.onnx_graphs.smoothing import smooth
from object_detection._src.export.onnx_graphs.statistics import Floats, LayerGroup, measure

_SHAPING_OPS = ("Pad", "Reshape", "Resize")  # Only their first input holds features.
# The ops that stay in 8 bits where they lie between convolutions.
_LINKING_OPS = (
    *_SHAPING_OPS,
    "Add",
    "Clip",
    "Concat",
    "GlobalAveragePool",
    "HardSigmoid",
    "MaxPool",
    "Mul",
    "Relu",
)
_DEAD_CHANNEL_SHARE = 1e-4  # Of a layer's largest weight.


def in_int8(model: Any, images: Calibration) -> Any:
    """Returns a network whose convolutions and dense layers compute on 8-bit integers.

    The layers that predict boxes and scores stay in float32, and so does a vision transformer's
    patch embedding. `images` yields the calibration inputs. The ONNX `model` that is passed in is
    also modified, so do not reuse it.
    """
    graph = Graph(model.graph)
    precise = precise_nodes(model) | _patch_embeddings(graph)
    layers = [node for node in graph.nodes if graph.is_layer(node) and node.name not in precise]
    dense_layers = [node.name for node in layers if node.op_type in DENSE_OPS]
    convolutions = {node.name for node in layers if node.op_type == "Conv"}
    convolutional_nodes = _with_linking_nodes(graph, convolutions)
    # A depthwise filter has too few weights for their errors to cancel.
    full_layers = [node for node in layers if attribute(node, "group", 1) == 1]
    for group in measure(model, full_layers, images):
        if group.layers[0].op_type in DENSE_OPS:
            smooth(graph, group)
        _round_kernels(graph, group)
    graph.tidy()
    ranges = {}
    if convolutions:
        ranges = activation_ranges(model, convolutional_nodes, images)

    if dense_layers:
        # The quantizer turns a Gemm into a MatMul with this suffix.
        names = [*dense_layers, *(f"{name}_MatMul" for name in dense_layers)]
        model = _quantized("quantize_dynamic", model, names, op_types_to_quantize=["MatMul"])
    if convolutions:
        overrides = {
            name: [{"rmin": np.float32(low), "rmax": np.float32(high)}]
            for name, (low, high) in ranges.items()
        }
        model = _quantized(
            "quantize_static",
            model,
            convolutional_nodes,
            calibration_data_reader=_Reader(images()),
            op_types_to_quantize=["Conv", *_LINKING_OPS],
            activation_type=_tools().QuantType.QUInt8,
            extra_options={"TensorQuantOverrides": overrides},
        )
    return model


def _patch_embeddings(graph: Graph) -> set[str]:
    """Returns the names of the patch embeddings: the dense layers that read the image's pixels.

    The caller keeps them in float32, because quantizing OWL-ViT's patch embedding causes more error
    than quantizing all of its other layers.
    """
    pixels = {"image"}
    names = set()
    for node in graph.nodes:
        if pixels.isdisjoint(node.input) or node.op_type == "Shape":
            continue
        if not graph.is_layer(node):
            pixels.update(node.output)
        elif node.op_type in DENSE_OPS:
            names.add(node.name)
    return names


def _round_kernels(graph: Graph, group: LayerGroup) -> None:
    """Uses GPTQ to round the kernel of each layer in `group` to values that quantize exactly.

    The kernels stay in float32. When ONNX Runtime's quantizer later converts them to integers,
    their values do not change.
    """
    for layer in group.layers:
        kernel = graph.constant(layer.input[1])
        if layer.op_type == "Conv":
            matrix = _without_dead_channels(kernel.reshape(len(kernel), -1).T)
            kernel = rounded(matrix, group.statistics.products).T.reshape(kernel.shape)
        else:
            kernel = rounded(kernel, group.statistics.products)
        graph.set_input(layer, 1, kernel)


def _without_dead_channels(kernel: Floats) -> Floats:
    """Returns a kernel [K, N] with zeros for the output channels whose weights are all tiny.

    These channels are zeroed so that their quantized biases do not overflow: a bias is stored as an
    int32, in units that are proportional to its channel's largest weight.
    """
    peaks = np.abs(kernel).max(axis=0)
    return kernel * (peaks > _DEAD_CHANNEL_SHARE * peaks.max())


def _with_linking_nodes(graph: Graph, convolutions: set[str]) -> list[str]:
    """Returns the names of the nodes to quantize: `convolutions`, and the nodes between them.

    A ReLU or a Clip that follows these nodes is included too.
    """
    following: dict[str, Node] = {}  # The nodes that the convolutions alone feed, by output.
    for node in graph.nodes:
        features = graph.variable_inputs(node)
        if node.op_type in _SHAPING_OPS:
            features = node.input[:1]
        is_link = node.op_type in _LINKING_OPS and all(name in following for name in features)
        if is_link or node.name in convolutions:
            following[node.output[0]] = node
    names = set(convolutions)
    for output, node in reversed(following.items()):
        is_free = node.op_type in ("Relu", "Clip")  # It becomes the end of its input's range.
        if is_free or any(reader.name in names for reader in graph.consumers(output)):
            names.add(node.name)
    return sorted(names)


def _quantized(function: str, model: Any, nodes: list[str], **options: Any) -> Any:
    """Quantizes the named `nodes` with ONNX Runtime, and returns the new model.

    `function` is "quantize_static" or "quantize_dynamic", and is called with `options`.
    """
    tools = _tools()
    # Without this mark, the quantizer logs advice to simplify the graph, which tf2onnx has done.
    tools.quant_utils.add_pre_process_metadata(model)
    with tempfile.TemporaryDirectory() as folder:
        path = os.path.join(folder, "model.onnx")
        onnx.save(model, path)
        getattr(tools, function)(
            path,
            path,
            nodes_to_quantize=nodes,
            weight_type=tools.QuantType.QInt8,
            per_channel=True,
            reduce_range=True,
            **options,
        )
        return onnx.load(path)


def _tools() -> Any:
    return optional_module("onnxruntime.quantization", "onnx")


class _Reader:
    """Feeds images to the quantizer, as its `CalibrationDataReader`."""

    def __init__(self, images: Iterable[Any]) -> None:
        self._feeds = ({"image": image} for image in images)

    def get_next(self) -> dict[str, Any] | None:
        return next(self._feeds, None)

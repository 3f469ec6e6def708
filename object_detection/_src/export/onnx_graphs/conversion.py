"""Converts a frozen TensorFlow graph to ONNX, with tf2onnx."""

import functools
import gc
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.base.errors import UserError
from object_detection._src.base.runtime import optional_module
from object_detection._src.export.freezing import Frozen

_OPSET = 17
# Garbage is collected between tf2onnx's passes only for a graph above this size, because all the
# collections together can take ten seconds.
_LARGE_GRAPH_BYTES = 2**23


def to_onnx(frozen: Frozen, input_names: Sequence[str]) -> Any:
    """Converts a frozen graph to an ONNX ModelProto, whose inputs are named `input_names`.

    This follows the same conversion steps as tf2onnx's `from_graph_def`.
    """
    tf2onnx = optional_module("tf2onnx", "onnx")
    inputs = [f"{spec.name}:0" for spec in frozen.inputs]
    outputs = [f"{name}:0" for name in frozen.outputs]
    _allow_inlining(frozen.graph_def)
    with tf.Graph().as_default():
        simplified = tf2onnx.tf_loader.tf_optimize(inputs, outputs, frozen.graph_def)
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(simplified, name="")
        converted = tf2onnx.tfonnx.process_tf_graph(
            graph,
            opset=_OPSET,
            custom_op_handlers={"CropAndResize": (_as_grid_sample, []), "Erfc": (_as_erf, [])},
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=dict(
                zip(inputs + outputs, [*input_names, *frozen.outputs], strict=True)
            ),
        )
    passes = tf2onnx.optimizer._get_optimizers()
    if simplified.ByteSize() > _LARGE_GRAPH_BYTES:
        passes = {name: functools.partial(_after_collecting, make) for name, make in passes.items()}
    model = tf2onnx.optimizer.optimize_graph(converted, optimizers=passes).make_model("detector")
    _check_converted(model)
    return model


def _allow_inlining(graph_def: Any) -> None:
    """Removes the XLA compilation flag from a graph's functions, so that they can be inlined.

    tf2onnx converts only inlined functions. Keras wraps each grouped convolution, as in ConvNeXt,
    in a function with this flag. The graph is changed in place.
    """
    functions = graph_def.library.function
    bodies = [function.node_def for function in functions]
    for holder in itertools.chain(graph_def.node, functions, *bodies):
        if "_XlaMustCompile" in holder.attr:
            del holder.attr["_XlaMustCompile"]
            holder.attr.pop("_noinline", None)


def _check_converted(model: Any) -> None:
    """Raises `UserError` if tf2onnx left an op unconverted, as it may for a user's backbone."""
    definitions = optional_module("onnx.defs", "onnx")
    for node in model.graph.node:
        if not definitions.has(node.op_type, node.domain):
            raise UserError(
                f"The model's op {node.name} is a {node.op_type}, which ONNX lacks. "
                "Replace the layer that uses it, or export a SavedModel."
            )


def _as_erf(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """Converts an Erfc node, as in TensorFlow's GELU, to 1 - Erf. This is a tf2onnx op handler."""
    error_function = graph.make_node("Erf", node.input[:])
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], error_function.output[0]])


def _as_grid_sample(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """Converts a CropAndResize node to one GridSample that crops all regions of a single image.

    This is a tf2onnx op handler. tf2onnx's own handler loops over the regions, with an op that
    OpenVINO lacks.
    """
    features, boxes, _, _ = node.input
    height, width = node.inputs[3].get_tensor_value()
    y_fractions, x_fractions = np.meshgrid(
        *(np.linspace(0, 1, n) if n > 1 else [0.5] for n in (height, width)), indexing="ij"
    )
    # Each sampling point's x and y are weighted sums of its box's ymin, xmin, ymax and xmax.
    edge_weights = np.zeros((4, height, width, 2), np.float32)
    edge_weights[[1, 3], ..., 0] = (1 - x_fractions, x_fractions)
    edge_weights[[0, 2], ..., 1] = (1 - y_fractions, y_fractions)

    numbers = itertools.count()

    def add(kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Adds a node, and returns its output's name. An input is a tensor name or a constant."""
        names = []
        for value in inputs:
            if isinstance(value, str):
                names.append(value)
            else:
                names.append(graph.make_const(f"{name}/{next(numbers)}", value).output[0])
        return graph.make_node(kind, names, attr=attributes).output[0]

    # GridSample's coordinates run from -1 to 1, and the boxes' from 0 to 1.
    doubled = add("MatMul", boxes, 2 * edge_weights.reshape(4, -1))
    points = add("Sub", doubled, np.ones(1, np.float32))
    grid = add("Reshape", points, np.array([1, -1, width, 2], np.int64))
    channels_first = add("Transpose", features, perm=[0, 3, 1, 2])
    crops = add("GridSample", channels_first, grid, align_corners=1)
    shape = np.array([-1, height, width, graph.get_shape(features)[3]], np.int64)
    channels_last = add("Transpose", crops, perm=[0, 2, 3, 1])
    result = add("Reshape", channels_last, shape)
    node.type = "Identity"
    node.attr.clear()
    graph.replace_inputs(node, [result])


def _after_collecting(make_pass: Callable[[], Any]) -> Any:
    """Runs the garbage collector, and then creates a tf2onnx optimizer pass.

    Each of tf2onnx's two dozen passes leaves behind a copy of the graph, which contains two copies
    of the weights. Reference cycles keep these graphs alive until the garbage collector runs.
    Python's collector counts objects and not bytes, so on its own it would let gigabytes of copies
    pile up.
    """
    gc.collect()
    return make_pass()

"""Graph helpers for quantization: finding convolutions, measuring tensors, replacing weights."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.export.formats import Calibration
from object_detection._src.export.freezing import Frozen, pruned
from object_detection._src.ops.graph_defs import constant_node

Floats = NDArray[np.float32]

DEPTHWISE = "DepthwiseConv2dNative"
CONVOLUTIONS = ("Conv2D", DEPTHWISE)


def imported(frozen: Frozen) -> tf.Graph:
    """Imports a frozen graph into a new `tf.Graph`."""
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(frozen.graph_def, name="")
    return graph


def measured(graph: tf.Graph, tensors: Sequence[Any], images: Calibration) -> Iterator[list[Any]]:
    """Runs the graph on each calibration image, and yields the values of `tensors` each time."""
    with tf.compat.v1.Session(graph=graph) as session:
        for image in images():
            yield session.run(list(tensors), {"image:0": image})


def is_biased_convolution(op: tf.Operation) -> bool:
    """Returns whether `op` is the BiasAdd of a convolution with a constant kernel and bias.

    No other op may read the convolution's output.
    """
    if op.type != "BiasAdd":
        return False
    convolution = op.inputs[0].op
    if convolution.type not in CONVOLUTIONS:
        return False
    is_constant = op.inputs[1].op.type == "Const" and convolution.inputs[1].op.type == "Const"
    return is_constant and len(op.inputs[0].consumers()) == 1


def is_stored(tensor: tf.Tensor) -> bool:
    """Returns whether a tensor will exist in the TFLite model, and so will be quantized.

    TFLite fuses a ReLU, and the addition of a constant before it, into the preceding op. The
    tensors between the fused ops disappear, so the result for them is False.
    """
    consumers = tensor.consumers()
    if len(consumers) != 1:
        return True
    if consumers[0].type == "AddV2" and any(x.op.type == "Const" for x in consumers[0].inputs):
        return is_stored(consumers[0].outputs[0])
    return consumers[0].type not in ("Relu", "Relu6")


def weights_of(op: tf.Operation) -> Floats:
    """Returns a convolution's kernel [h, w, in, out], or a `BiasAdd`'s bias."""
    return tf.get_static_value(op.inputs[1])


def edited(frozen: Frozen, graph_def: Any) -> Frozen:
    """Returns `frozen` with a new GraphDef, pruned to the nodes that the outputs need."""
    return dataclasses.replace(frozen, graph_def=pruned(graph_def, frozen.outputs))


def with_weights(frozen: Frozen, weights: Mapping[str, Floats], suffix: str) -> Frozen:
    """Returns the graph with new kernels or biases for some ops.

    Each op gets its own new constant, because several ops may have shared the old constant.

    Args:
        frozen: The graph.
        weights: The new value of each op's second input, by the op's name.
        suffix: An op's new constant is named "<op name>/<suffix>".
    """
    graph_def = tf.compat.v1.GraphDef()
    graph_def.CopyFrom(frozen.graph_def)
    for node in graph_def.node:
        if node.name in weights:
            node.input[1] = f"{node.name}/{suffix}"
    graph_def.node.extend(constant_node(f"{name}/{suffix}", x) for name, x in weights.items())
    return edited(frozen, graph_def)

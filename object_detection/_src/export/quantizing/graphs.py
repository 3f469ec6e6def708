"""What the steps share: finding convolutions, measuring tensors and replacing weights."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.export.formats import Calibration
from object_detection._src.export.freezing import Frozen, constant_node

Floats = NDArray[np.float32]

DEPTHWISE = "DepthwiseConv2dNative"
CONVOLUTIONS = ("Conv2D", DEPTHWISE)


def imported(frozen: Frozen) -> tf.Graph:
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(frozen.graph_def, name="")
    return graph


def measured(graph: tf.Graph, tensors: Sequence[Any], images: Calibration) -> Iterator[list[Any]]:
    """Yields the tensors' values for each image."""
    with tf.compat.v1.Session(graph=graph) as session:
        for image in images():
            yield session.run(list(tensors), {"image:0": image})


def is_biased_convolution(op: tf.Operation) -> bool:
    if op.type != "BiasAdd" or (convolution := op.inputs[0].op).type not in CONVOLUTIONS:
        return False
    is_constant = op.inputs[1].op.type == convolution.inputs[1].op.type == "Const"
    return is_constant and len(op.inputs[0].consumers()) == 1


def is_stored(tensor: tf.Tensor) -> bool:
    """TFLite adds a constant and applies a ReLU within the op before, without 8 bits between."""
    if len(users := tensor.consumers()) != 1:
        return True
    if users[0].type == "AddV2" and any(x.op.type == "Const" for x in users[0].inputs):
        return is_stored(users[0].outputs[0])
    return users[0].type not in ("Relu", "Relu6")


def weights_of(op: tf.Operation) -> Floats:
    """Returns a convolution's kernel [h, w, in, out], or a `BiasAdd`'s bias."""
    return tf.get_static_value(op.inputs[1])


def edited(frozen: Frozen, graph_def: Any) -> Frozen:
    pruned = tf.compat.v1.graph_util.extract_sub_graph(graph_def, list(frozen.outputs))
    return dataclasses.replace(frozen, graph_def=pruned)


def with_weights(frozen: Frozen, weights: Mapping[str, Floats], suffix: str) -> Frozen:
    """Gives each named op weights of its own, as several may have shared the old ones."""
    graph_def = tf.compat.v1.GraphDef()
    graph_def.CopyFrom(frozen.graph_def)
    for node in graph_def.node:
        if node.name in weights:
            node.input[1] = f"{node.name}/{suffix}"
    graph_def.node.extend(constant_node(f"{name}/{suffix}", x) for name, x in weights.items())
    return edited(frozen, graph_def)

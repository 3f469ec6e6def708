"""Evens out the ranges of a tensor's channels, so that one scale of 8 bits suits them all.

In a trained network a few channels are tens of times larger than the rest, which then get only a
few of the 256 values. Dividing a channel where it is made, and multiplying it where it is read,
changes nothing in float32 (Nagel et al. 2019; with measured ranges, Xiao et al. 2023).
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from object_detection._src.export.formats import Calibration
from object_detection._src.export.freezing import Frozen
from object_detection._src.export.quantizing import graphs
from object_detection._src.export.quantizing.graphs import Floats

# A channel's factor passes through these from their first input, and through sums.
_TRANSPARENT = ("Relu", "MaxPool", "Pad", "ResizeNearestNeighbor", "Identity", "Mul")
_LEAST_SHARE = 1e-2  # Of the largest range. A channel that was silent may not stay so.
_STRENGTH = 0.5  # At 1 the ranges are equal, and the weights, which have 8 bits too, are not.


@dataclass
class _Stream:
    """Tensors whose channels can only be scaled together, as along a residual shortcut."""

    tensors: list[tf.Tensor] = field(default_factory=list)
    makers: list[tf.Operation] = field(default_factory=list)  # Each adds a convolution's bias.
    readers: list[tf.Operation] = field(default_factory=list)  # Convolutions.
    is_scalable: bool = True


def equalized(frozen: Frozen, images: Calibration) -> Frozen:
    frozen = _with_own_gate(frozen)
    with graphs.imported(frozen).as_default() as graph:
        streams = [stream for stream in _streams(graph) if stream.is_scalable]
        peaks = list(map(_peaks, streams))
    seen, weights = graphs.measured(graph, peaks, images), dict[str, Floats]()

    def scale(op: tf.Operation, factors: Floats, axis: int) -> None:
        old = weights.get(op.name, graphs.weights_of(op))
        weights[op.name] = old * factors.reshape(-1, *[1] * (old.ndim - 1 - axis))

    for stream, ranges in zip(streams, zip(*seen, strict=True), strict=True):
        factors = _factors(np.max(ranges, axis=0))
        for biased in stream.makers:
            convolution = biased.inputs[0].op
            scale(biased, np.reciprocal(factors), axis=0)
            outputs_axis = 2 if convolution.type == graphs.DEPTHWISE else 3
            scale(convolution, np.reciprocal(factors), outputs_axis)
        for reader in stream.readers:
            scale(reader, factors, axis=2)
    return graphs.with_weights(frozen, weights, "equalized")


def _with_own_gate(frozen: Frozen) -> Frozen:
    """Hard swish is x times a gate of x. With the gate from a copy of x, x can be scaled.

    Only the first layer gets a copy: there it costs little, and the channels differ most.
    """
    with graphs.imported(frozen).as_default() as graph:
        for op in filter(graphs.is_biased_convolution, graph.get_operations()):
            users = {user.type: user for user in op.outputs[0].consumers()}
            if users.keys() == {"AddV2", "Mul"} and op.inputs[0].op.inputs[0].shape[3] <= 3:
                break
        else:
            return frozen
    graph_def = graph.as_graph_def()
    nodes, convolution = {node.name: node for node in graph_def.node}, op.inputs[0].op
    for original in (convolution, op):
        (copy := graph_def.node.add()).CopyFrom(nodes[original.name])
        copy.name += "/gate"
    copy.input[0] = f"{convolution.name}/gate"
    gate = nodes[users["AddV2"].name]
    gate.input[list(gate.input).index(op.name)] = copy.name
    return graphs.edited(frozen, graph_def)


def _peaks(stream: _Stream) -> tf.Tensor:
    """Returns each channel's largest size, [C]."""
    stored = filter(graphs.is_stored, stream.tensors)
    return tf.reduce_max([tf.reduce_max(tf.abs(x), [0, 1, 2]) for x in stored], axis=0)


def _factors(ranges: Floats) -> Floats:
    shares = ranges / ranges.max() if ranges.any() else np.ones_like(ranges)
    return np.maximum(shares, _LEAST_SHARE) ** np.float32(_STRENGTH)


def _streams(graph: tf.Graph) -> Iterator[_Stream]:
    seen: set[str] = set()
    for first in filter(graphs.is_biased_convolution, graph.get_operations()):
        stream, pending = _Stream(), [first.outputs[0]]
        while pending:
            if (tensor := pending.pop()).name in seen:
                continue
            seen.add(tensor.name)
            stream.tensors.append(tensor)
            pending += _linked(tensor, stream)
        if stream.tensors:
            yield stream


def _linked(tensor: tf.Tensor, stream: _Stream) -> Iterator[tf.Tensor]:
    """Yields the tensors that share this one's factors, and notes where the stream ends."""
    if graphs.is_biased_convolution(tensor.op):
        stream.makers.append(tensor.op)
    elif tensor.op.type == "AddV2":
        yield from tensor.op.inputs
    elif tensor.op.type in _TRANSPARENT:
        yield tensor.op.inputs[0]
    else:
        stream.is_scalable = False
    # Without a consumer it is an output. One channel may be spread over several.
    stream.is_scalable &= (
        bool(tensor.consumers()) and tensor.shape[-1:] == stream.tensors[0].shape[-1:]
    )
    for op in tensor.consumers():
        is_first_alone = all(other is not tensor for other in op.inputs[1:])
        if op.type in graphs.CONVOLUTIONS and op.inputs[1].op.type == "Const":
            stream.readers.append(op)
        elif op.type == "AddV2" or (op.type in _TRANSPARENT and is_first_alone):
            yield op.outputs[0]
        else:
            stream.is_scalable = False

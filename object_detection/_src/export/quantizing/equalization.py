"""Applies cross-layer equalization, so that one 8-bit scale suits all channels of a tensor.

In a trained network the activations of a few channels are tens of times larger than the rest. The
other channels then use only a few of the 256 quantization levels. To even them out, each channel is
divided by a factor in the layer that produces it, and multiplied by that factor in the layers that
read it. The network's float32 outputs stay the same (Nagel et al. 2019). The factors come from
measured activation ranges, as in Xiao et al. 2023.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field

import numpy as np
import tensorflow as tf

from object_detection._src.export.formats import Calibration
from object_detection._src.export.freezing import Frozen
from object_detection._src.export.quantizing import graphs
from object_detection._src.export.quantizing.graphs import Floats

# Scaling a channel of these ops' first input scales the same channel of their output. The same
# holds for a sum, if both of its inputs are scaled.
_SCALE_PRESERVING_OPS = ("Relu", "MaxPool", "Pad", "ResizeNearestNeighbor", "Identity", "Mul")
# A channel's range counts as at least this fraction of the largest range, because a channel that
# was near zero in calibration may be larger on other images.
_MIN_RANGE_FRACTION = 1e-2
# The exponent of the factors. At 1 the activations' ranges become equal, but the weights, which are
# quantized to 8 bits too, become uneven.
_STRENGTH = 0.5


@dataclass
class _ScaleGroup:
    """A set of tensors whose channels must share scale factors, as along a residual shortcut."""

    tensors: list[tf.Tensor] = field(default_factory=list)
    producers: list[tf.Operation] = field(default_factory=list)  # Convolutions' BiasAdd ops.
    readers: list[tf.Operation] = field(default_factory=list)  # Convolutions.
    is_scalable: bool = True  # False if scaling the channels would change the network's outputs.


def equalized(frozen: Frozen, images: Calibration) -> Frozen:
    """Returns an equivalent network whose activations have more even ranges across channels.

    The ranges are measured on the calibration `images`.
    """
    frozen = _with_separate_gate(frozen)
    with graphs.imported(frozen).as_default() as graph:
        groups = [group for group in _scale_groups(graph) if group.is_scalable]
        peaks = list(map(_channel_peaks, groups))
    peaks_by_image = graphs.measured(graph, peaks, images)
    weights: dict[str, Floats] = {}

    def scale(op: tf.Operation, factors: Floats, axis: int) -> None:
        """Multiplies an op's kernel or bias by one factor for each channel along `axis`."""
        old = weights.get(op.name, graphs.weights_of(op))
        weights[op.name] = old * factors.reshape(-1, *[1] * (old.ndim - 1 - axis))

    for group, ranges in zip(groups, zip(*peaks_by_image, strict=True), strict=True):
        factors = _channel_factors(np.max(ranges, axis=0))
        for bias_add in group.producers:
            convolution = bias_add.inputs[0].op
            scale(bias_add, np.reciprocal(factors), axis=0)
            outputs_axis = 2 if convolution.type == graphs.DEPTHWISE else 3
            scale(convolution, np.reciprocal(factors), outputs_axis)
        for reader in group.readers:
            scale(reader, factors, axis=2)
    return graphs.with_weights(frozen, weights, "equalized")


def _with_separate_gate(frozen: Frozen) -> Frozen:
    """Duplicates the first convolution if a hard swish follows it, so its channels can be scaled.

    Hard swish is x * gate(x), so scaling x for equalization would also change the gate. After this
    edit, one copy of the convolution feeds the gate and stays unscaled. The other copy gives the x
    that the gate multiplies, and can be scaled per channel. Only the first layer is duplicated,
    because it is cheap and its channels' ranges differ most.
    """
    with graphs.imported(frozen).as_default() as graph:
        for op in filter(graphs.is_biased_convolution, graph.get_operations()):
            users = {user.type: user for user in op.outputs[0].consumers()}
            is_hard_swish = users.keys() == {"AddV2", "Mul"}
            # Only the first convolution reads as few channels as an image has.
            if is_hard_swish and op.inputs[0].op.inputs[0].shape[3] <= 3:
                break
        else:
            return frozen
    graph_def = graph.as_graph_def()
    nodes = {node.name: node for node in graph_def.node}
    convolution = op.inputs[0].op
    for original in (convolution, op):
        copy = graph_def.node.add()
        copy.CopyFrom(nodes[original.name])
        copy.name += "/gate"
    copy.input[0] = f"{convolution.name}/gate"
    gate = nodes[users["AddV2"].name]
    gate.input[list(gate.input).index(op.name)] = copy.name
    return graphs.edited(frozen, graph_def)


def _channel_peaks(group: _ScaleGroup) -> tf.Tensor:
    """Returns each channel's largest absolute value [C], across the tensors of `group`.

    Tensors that op fusion removes are left out, because they are never quantized.
    """
    stored = filter(graphs.is_stored, group.tensors)
    return tf.reduce_max([tf.reduce_max(tf.abs(x), [0, 1, 2]) for x in stored], axis=0)


def _channel_factors(ranges: Floats) -> Floats:
    """Returns the factor [C] to divide each channel by, from the channels' ranges [C]."""
    if not ranges.any():
        return np.ones_like(ranges)
    fractions = ranges / ranges.max()
    return np.maximum(fractions, _MIN_RANGE_FRACTION) ** np.float32(_STRENGTH)


def _scale_groups(graph: tf.Graph) -> Iterator[_ScaleGroup]:
    """Yields the groups of tensors that must share the same per-channel scale factors.

    Each group is found by walking the graph from a convolution's output.
    """
    seen: set[str] = set()
    for first in filter(graphs.is_biased_convolution, graph.get_operations()):
        group = _ScaleGroup()
        pending = [first.outputs[0]]
        while pending:
            tensor = pending.pop()
            if tensor.name in seen:
                continue
            seen.add(tensor.name)
            group.tensors.append(tensor)
            pending += _linked_tensors(tensor, group)
        if group.tensors:
            yield group


def _linked_tensors(tensor: tf.Tensor, group: _ScaleGroup) -> Iterator[tf.Tensor]:
    """Yields the tensors, one op away from `tensor`, that must share its channels' scale factors.

    Also adds to `group` the convolutions that produce and consume `tensor`. The group is marked as
    not scalable if, for example, scaling would not pass unchanged through a neighbouring op.
    """
    if graphs.is_biased_convolution(tensor.op):
        group.producers.append(tensor.op)
    elif tensor.op.type == "AddV2":
        yield from tensor.op.inputs
    elif tensor.op.type in _SCALE_PRESERVING_OPS:
        yield tensor.op.inputs[0]
    else:
        group.is_scalable = False
    is_output = not tensor.consumers()
    # The number of channels changes where one channel is broadcast over several.
    has_same_channels = tensor.shape[-1:] == group.tensors[0].shape[-1:]
    if is_output or not has_same_channels:
        group.is_scalable = False
    for op in tensor.consumers():
        is_only_first_input = all(other is not tensor for other in op.inputs[1:])
        if op.type in graphs.CONVOLUTIONS and op.inputs[1].op.type == "Const":
            group.readers.append(op)
        elif op.type == "AddV2" or (op.type in _SCALE_PRESERVING_OPS and is_only_first_input):
            yield op.outputs[0]
        else:
            group.is_scalable = False

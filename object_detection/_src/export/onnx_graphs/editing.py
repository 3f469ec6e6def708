"""Finds nodes and constants in an ONNX graph, and edits the graph."""

import collections
import copy
import itertools
from collections.abc import Collection, Iterable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from object_detection._src.base.runtime import optional_module

onnx = optional_module("onnx", "onnx")

Node = Any  # An `onnx.NodeProto`.
Types = dict[str, Any]  # Each tensor's `elem_type` and `shape`, by the tensor's name.
DENSE_OPS = ("Gemm", "MatMul")


class Graph:
    """An ONNX graph with an index of its tensors. After edits, call `tidy` to update the index.

    Attributes:
        nodes: The graph's nodes, each after the nodes that compute its inputs.
    """

    def __init__(self, graph: Any) -> None:
        self._graph = graph
        self._index()

    def _index(self) -> None:
        self.nodes: list[Node] = list(self._graph.node)
        self._constants = {tensor.name: tensor for tensor in self._graph.initializer}
        self._producers = {name: node for node in self.nodes for name in node.output}
        self._consumers = collections.defaultdict(list)
        for node in self.nodes:
            for name in dict.fromkeys(node.input):
                self._consumers[name].append(node)

    @property
    def output_names(self) -> list[str]:
        return [output.name for output in self._graph.output]

    def producer(self, name: str) -> Node | None:
        """Returns the node that computes a tensor, or None for a constant or the graph's input."""
        return self._producers.get(name)

    def consumers(self, name: str) -> list[Node]:
        """Returns the nodes that read a tensor."""
        return self._consumers[name]

    def is_constant(self, name: str) -> bool:
        return name in self._constants

    def constant(self, name: str) -> NDArray[Any]:
        """Returns the value of a constant."""
        return onnx.numpy_helper.to_array(self._constants[name])

    def variable_inputs(self, node: Node) -> list[str]:
        """Returns those of a node's inputs that are not constants."""
        return [name for name in node.input if name and not self.is_constant(name)]

    def operand(self, node: Node) -> NDArray[Any] | None:
        """Returns the constant input of a binary op, or None if neither input is a constant."""
        return next((self.constant(name) for name in node.input if self.is_constant(name)), None)

    def is_layer(self, node: Node) -> bool:
        """Returns whether a node is a 2D convolution or a dense layer, with constant weights.

        The kernel is [N, C, height, width] for a convolution, and [K, N] for a dense layer.
        """
        if node.op_type not in ("Conv", *DENSE_OPS) or self.variable_inputs(node) != node.input[:1]:
            return False
        rank = len(self._constants[node.input[1]].dims)
        if node.op_type == "Conv":
            return rank == 4
        return rank == 2 and not attribute(node, "transA", 0) and not attribute(node, "transB", 0)

    def chain_to(self, last: Node, op_types: Iterable[Collection[str]]) -> list[Node] | None:
        """Returns the chain of nodes that ends at `last`, if the nodes have the given op types.

        The chain is followed backwards: from each node to the node that computes its last
        non-constant input.

        Args:
            last: The node of the chain that is computed last.
            op_types: The allowed op types of each node, from `last` backwards.

        Returns:
            The nodes, from `last` backwards, or None if the graph has no such chain.
        """
        chain = []
        node: Node | None = last
        for allowed in op_types:
            if node is None or node.op_type not in allowed or not self.variable_inputs(node):
                return None
            chain.append(node)
            node = self.producer(self.variable_inputs(node)[-1])
        return chain

    def add_constant(self, value: NDArray[Any]) -> str:
        """Adds a float32 constant, and returns its name."""
        name = self._new_name("constant")
        self._graph.initializer.append(_tensor(name, value))
        self._constants[name] = self._graph.initializer[-1]
        return name

    def set_input(self, node: Node, index: int, value: NDArray[Any]) -> None:
        """Sets a node's constant input number `index` to `value`.

        If other nodes share that constant, they keep its old value.
        """
        name = node.input[index]
        if len(self.consumers(name)) == 1:
            self._constants[name].CopyFrom(_tensor(name, value))
        else:
            node.input[index] = self.add_constant(value)

    def add_node(self, op_type: str, inputs: list[str], output: str = "") -> str:
        """Adds a node, and returns its output's name, which is generated unless one is given."""
        name = self._new_name(op_type)
        self._graph.node.append(onnx.helper.make_node(op_type, inputs, [output or name], name))
        self._producers[output or name] = self._graph.node[-1]
        return output or name

    def _new_name(self, kind: str) -> str:
        names = (f"added/{kind}_{number}" for number in itertools.count())
        taken = {*self._constants, *(node.name for node in self._graph.node)}
        return next(name for name in names if name not in taken)

    def replace(self, node: Node, op_type: str, inputs: list[str], **attributes: Any) -> None:
        """Replaces a node with a node of another op type, which has the same output tensor."""
        node.CopyFrom(onnx.helper.make_node(op_type, inputs, node.output, node.name, **attributes))

    def tidy(self) -> None:
        """Sorts the nodes topologically, and removes the nodes and constants that nothing needs."""
        self._index()
        ordered = []
        read: set[str] = set()
        visited: set[str] = set()
        pending = [(name, False) for name in reversed(self.output_names)]
        while pending:
            name, has_inputs_ready = pending.pop()
            read.add(name)
            node = self.producer(name)
            if node is None:
                continue
            if has_inputs_ready:
                ordered.append(node)
            elif node.output[0] not in visited:
                visited.add(node.output[0])
                pending.append((name, True))
                pending.extend((source, False) for source in reversed(_sources(node)))
        del self._graph.node[:]
        self._graph.node.extend(ordered)
        for index in reversed(range(len(self._graph.initializer))):
            if self._graph.initializer[index].name not in read:
                del self._graph.initializer[index]
        self._index()


def attribute(node: Node, name: str, default: Any) -> Any:
    """Returns the value of a node's attribute, or `default` if the node does not set it."""
    for each in node.attribute:
        if each.name == name:
            return onnx.helper.get_attribute_value(each)
    return default


def _tensor(name: str, value: NDArray[Any]) -> Any:
    return onnx.numpy_helper.from_array(value.astype(np.float32), name)


def _sources(node: Node) -> list[str]:
    """Returns the names of a node's inputs, including tensors that its subgraphs read."""
    names = list(node.input)
    for each in node.attribute:
        for inner in each.g.node:
            names += _sources(inner)
    return names


def append(model: Any, tail: Any, *, keeps_outputs: bool = False) -> None:
    """Appends the graph `tail` to an ONNX model, in place.

    Each input of `tail` is connected to the model's tensor of the same name. The outputs of `tail`
    replace the model's outputs, or follow them if `keeps_outputs` is set.
    """
    model.graph.node.extend(tail.node)
    model.graph.initializer.extend(tail.initializer)
    if not keeps_outputs:
        del model.graph.output[:]
    model.graph.output.extend(tail.output)


def tensor_types(model: Any) -> Types:
    """Infers the types of a model's input and of its computed tensors."""
    inferred = onnx.shape_inference.infer_shapes(model).graph
    values = (*inferred.input, *inferred.value_info, *inferred.output)
    return {value.name: copy.deepcopy(value.type.tensor_type) for value in values}

"""Freezes a model into a graph: turns its variables into constants, and folds the constants.

This also folds batch norm into the convolutions. In inference mode each layer multiplies its kernel
by the batch norm's scale, and that product becomes a single constant.
"""

from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from object_detection._src.ops.graph_defs import constant_node, with_unique_function_names

Function = Callable[..., Mapping[str, tf.Tensor]]


@dataclass(frozen=True)
class Frozen:
    """A traced graph whose variables have become constants."""

    graph_def: Any
    inputs: tuple[tf.TensorSpec, ...]  # Each spec is named after its placeholder node.
    outputs: dict[str, tf.TensorSpec]  # By node name.

    def __call__(self, *inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """Imports the frozen graph into the graph being traced, and returns its outputs by name."""
        results = tf.graph_util.import_graph_def(
            self.graph_def,
            input_map={spec.name: x for spec, x in zip(self.inputs, inputs, strict=True)},
            return_elements=[f"{name}:0" for name in self.outputs],
        )
        for result, spec in zip(results, self.outputs.values(), strict=True):
            result.set_shape(spec.shape)
        return dict(zip(self.outputs, results, strict=True))


def freeze(function: Function, *specs: tf.TensorSpec, keeps: Container[str] = ()) -> Frozen:
    """Traces a function, turns its variables into constants, and folds all constant expressions.

    Args:
        function: Takes one tensor for each spec, and returns tensors by name. The names become
            the names of the output nodes.
        *specs: The function's inputs, each with a name.
        keeps: The op types that must not be folded.
    """
    outputs: dict[str, tf.TensorSpec] = {}

    def named(*inputs: tf.Tensor) -> list[tf.Tensor]:
        results = function(*inputs)
        outputs.update({name: tf.TensorSpec(x.shape, x.dtype) for name, x in results.items()})
        return [tf.identity(x, name=name) for name, x in results.items()]

    graph = tf.function(named, autograph=False).get_concrete_function(*specs).graph
    graph_def, weights = _without_variables(graph)
    graph_def = _fold_constants(with_unique_function_names(graph_def), weights, outputs, keeps)
    return Frozen(graph_def, specs, outputs)


def _without_variables(graph: tf.Graph) -> tuple[Any, dict[str, Any]]:
    """Replaces a graph's variables with placeholders.

    The weights stay outside the GraphDef, because each later transformation of the graph would
    otherwise copy them.

    Returns:
        The GraphDef, and the value to feed to each new placeholder, by tensor name.
    """
    variables = {id(variable.handle): variable for variable in graph.variables}
    values = {
        inner.name: variables.get(id(outer), outer)
        for outer, inner in graph.captures
        if inner.op.type == "Placeholder"  # Small tensors are captured as constants already.
    }
    graph_def = graph.as_graph_def(add_shapes=True)
    for node in graph_def.node:
        node.input[:] = [name for name in node.input if not name.startswith("^")]
        value = values.get(f"{node.name}:0")
        if value is not None:
            node.ClearField("attr")
            node.attr["dtype"].type = value.dtype.as_datatype_enum
            node.attr["shape"].shape.CopyFrom(value.shape.as_proto())
        elif node.op == "ReadVariableOp":
            node.op = "Identity"
            node.attr["T"].type = node.attr["dtype"].type
            del node.attr["dtype"]
    return graph_def, {name: value.numpy() for name, value in values.items()}


def _fold_constants(
    graph_def: Any, weights: Mapping[str, Any], outputs: Collection[str], keeps: Container[str]
) -> Any:
    """Replaces each subgraph that does not depend on the inputs with a constant.

    Args:
        graph_def: A graph in which the weights are placeholders.
        weights: The values of those placeholders, by tensor name.
        outputs: The names of the output nodes. Nodes that no output needs are removed.
        keeps: The op types that must not be folded.
    """
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(graph_def, name="")
    constant_names = set(weights)
    to_compute: dict[str, tf.Tensor] = {}  # The constant tensors that the unfolded ops read.
    for op in graph.get_operations():
        is_pure = not op.op_def.is_stateful and op.type not in ("Placeholder", "NoOp")
        must_stay = op.name in outputs or op.type in keeps
        if is_pure and not must_stay and all(x.name in constant_names for x in op.inputs):
            constant_names.update(x.name for x in op.outputs if x.dtype != tf.variant)
        else:
            to_compute |= {
                x.name: x for x in op.inputs if x.name in constant_names and x.op.type != "Const"
            }
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        values = session.run(to_compute, weights)
    renamed = {name: f"{name.replace(':', '_')}/folded" for name in values}
    for node in graph_def.node:
        node.input[:] = [renamed.get(_tensor_name(source), source) for source in node.input]
    graph_def.node.extend(tf.compat.v1.NodeDef(name=name) for name in renamed.values())
    graph_def = pruned(graph_def, outputs)
    values_by_node = {renamed[name]: value for name, value in values.items()}
    for node in graph_def.node:
        if node.name in values_by_node:
            node.CopyFrom(constant_node(node.name, values_by_node[node.name]))
    return graph_def


def pruned(graph_def: Any, outputs: Collection[str]) -> Any:
    """Returns a copy of a GraphDef with only the nodes `outputs` and the nodes that they need.

    TensorFlow's `extract_sub_graph` is not used, because it prints a deprecation warning.
    """
    nodes = {node.name: node for node in graph_def.node}
    needed = set()
    pending = list(outputs)
    while pending:
        name = pending.pop()
        if name in needed:
            continue
        needed.add(name)
        node = nodes[name]
        pending += [source.removeprefix("^").partition(":")[0] for source in node.input]
        if "_class" in node.attr:  # Importing fails without the nodes that this is colocated with.
            places = node.attr["_class"].list.s
            pending += [place.decode().removeprefix("loc:@") for place in places]
    result = tf.compat.v1.GraphDef(library=graph_def.library, versions=graph_def.versions)
    result.node.extend(node for node in graph_def.node if node.name in needed)
    return result


def _tensor_name(node_input: str) -> str:
    """Returns a node's input as a full tensor name. A GraphDef omits the suffix ":0"."""
    if ":" in node_input:
        return node_input
    return f"{node_input}:0"

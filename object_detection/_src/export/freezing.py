"""Turns a function of a model into a graph of constants, with all that can be precomputed done.

That folds batch norm: at inference, the layers multiply it into their kernels.
"""

import itertools
import secrets
from collections.abc import Callable, Collection, Container, Mapping
from dataclasses import dataclass
from typing import Any

import tensorflow as tf

Function = Callable[..., Mapping[str, tf.Tensor]]


@dataclass(frozen=True)
class Frozen:
    """A traced graph whose variables have become constants."""

    graph_def: Any
    inputs: tuple[tf.TensorSpec, ...]  # Each has its node's name.
    outputs: dict[str, tf.TensorSpec]  # By their nodes' names.

    def __call__(self, *inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        """Adds the nodes to the graph that is being traced."""
        results = tf.graph_util.import_graph_def(
            self.graph_def,
            input_map={spec.name: x for spec, x in zip(self.inputs, inputs, strict=True)},
            return_elements=[f"{name}:0" for name in self.outputs],
        )
        for result, spec in zip(results, self.outputs.values(), strict=True):
            result.set_shape(spec.shape)
        return dict(zip(self.outputs, results, strict=True))


def freeze(function: Function, *specs: tf.TensorSpec, keeps: Container[str] = ()) -> Frozen:
    """`keeps` names the types of op that are not precomputed."""
    outputs: dict[str, tf.TensorSpec] = {}

    def named(*inputs: tf.Tensor) -> list[tf.Tensor]:
        results = function(*inputs)
        outputs.update({name: tf.TensorSpec(x.shape, x.dtype) for name, x in results.items()})
        return [tf.identity(x, name=name) for name, x in results.items()]

    graph = tf.function(named, autograph=False).get_concrete_function(*specs).graph
    graph_def, weights = _without_variables(graph)
    graph_def = _folded(_with_own_functions(graph_def), weights, outputs, keeps)
    return Frozen(graph_def, specs, outputs)


def _without_variables(graph: tf.Graph) -> tuple[Any, dict[str, Any]]:
    """Returns a graph that is fed its weights, and those by tensor name.

    As constants, they would be copied with the graph at each of the next steps.
    """
    variables = {id(variable.handle): variable for variable in graph.variables}
    values = {
        inner.name: variables.get(id(outer), outer)
        for outer, inner in graph.captures
        if inner.op.type == "Placeholder"  # A small tensor is a constant already.
    }
    graph_def = graph.as_graph_def(add_shapes=True)
    for node in graph_def.node:
        node.input[:] = [name for name in node.input if not name.startswith("^")]
        if (value := values.get(f"{node.name}:0")) is not None:
            node.ClearField("attr")
            node.attr["dtype"].type = value.dtype.as_datatype_enum
            node.attr["shape"].shape.CopyFrom(value.shape.as_proto())
        elif node.op == "ReadVariableOp":
            node.op, node.attr["T"].type = "Identity", node.attr["dtype"].type
            del node.attr["dtype"]
    return graph_def, {name: value.numpy() for name, value in values.items()}


def _with_own_functions(graph_def: Any) -> Any:
    """A process allows one function of each name, and the traced ones still hold theirs."""
    suffix, functions = f"_{secrets.token_hex(4)}", graph_def.library.function
    for function in functions:
        function.signature.name += suffix
    for node in itertools.chain(graph_def.node, *(function.node_def for function in functions)):
        for value in node.attr.values():
            for called in (value.func, *value.list.func):
                if called.name:
                    called.name += suffix
    return graph_def


def _folded(
    graph_def: Any, weights: Mapping[str, Any], outputs: Collection[str], keeps: Container[str]
) -> Any:
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(graph_def, name="")
    fixed = set(weights)
    needed: dict[str, tf.Tensor] = {}  # The last fixed tensors on each way to the outputs.
    for op in graph.get_operations():
        is_pure = not op.op_def.is_stateful and op.type not in ("Placeholder", "NoOp")
        is_wanted = op.name in outputs or op.type in keeps
        if is_pure and not is_wanted and all(x.name in fixed for x in op.inputs):
            fixed.update(x.name for x in op.outputs if x.dtype != tf.variant)
        else:
            needed |= {x.name: x for x in op.inputs if x.name in fixed and x.op.type != "Const"}
    config = tf.compat.v1.ConfigProto(device_count={"GPU": 0})
    config.graph_options.rewrite_options.disable_meta_optimizer = True
    with tf.compat.v1.Session(graph=graph, config=config) as session:
        values = session.run(needed, weights)
    renamed = {name: f"{name.replace(':', '_')}/folded" for name in values}
    for node in graph_def.node:
        node.input[:] = [renamed.get(x if ":" in x else f"{x}:0", x) for x in node.input]
    graph_def.node.extend(tf.compat.v1.NodeDef(name=name) for name in renamed.values())
    graph_def = tf.compat.v1.graph_util.extract_sub_graph(graph_def, list(outputs))
    by_node = {renamed[name]: value for name, value in values.items()}
    for node in (node for node in graph_def.node if node.name in by_node):
        node.CopyFrom(constant_node(node.name, by_node[node.name]))
    return graph_def


def constant_node(name: str, value: Any) -> Any:
    node = tf.compat.v1.NodeDef(name=name, op="Const")
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
    node.attr["dtype"].type = node.attr["value"].tensor.dtype
    return node

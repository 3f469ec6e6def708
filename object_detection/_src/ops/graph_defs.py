"""Edits GraphDefs, the serialized form of TensorFlow's graphs."""

import itertools
import secrets
from typing import Any

import tensorflow as tf


def with_unique_function_names(graph_def: Any) -> Any:
    """Appends a random suffix to the names of a graph's library functions, in place.

    Returns the same `graph_def`. The renaming is needed because TensorFlow allows only one function
    of each name in a process, and the functions that the graph was traced from are still registered
    under the original names.
    """
    suffix = f"_{secrets.token_hex(4)}"
    functions = graph_def.library.function
    for function in functions:
        function.signature.name += suffix
    for node in itertools.chain(graph_def.node, *(function.node_def for function in functions)):
        for value in node.attr.values():
            for called in (value.func, *value.list.func):
                if called.name:
                    called.name += suffix
    return graph_def


def constant_node(name: str, value: Any) -> Any:
    """Returns the NodeDef of a Const op that holds `value`."""
    node = tf.compat.v1.NodeDef(name=name, op="Const")
    node.attr["value"].tensor.CopyFrom(tf.make_tensor_proto(value))
    node.attr["dtype"].type = node.attr["value"].tensor.dtype
    return node

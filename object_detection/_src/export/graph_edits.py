"""Rewrites a frozen graph into an equal one that older or narrower runtimes can read."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import tensorflow as tf

from object_detection._src.export.freezing import Frozen, freeze

_ARITHMETIC = ("AddV2", "Sub", "Mul", "RealDiv")


def without_default_attributes(graph_def: Any) -> Any:
    """TensorFlow 1 refuses an attribute that was added since, even one at its default."""
    with tf.Graph().as_default():
        exported = tf.compat.v1.train.export_meta_graph(
            graph_def=graph_def, strip_default_attrs=True
        )
    return exported.graph_def


def renamed(frozen: Frozen, names: Mapping[str, str]) -> Frozen:
    """`names` holds the new name of each node that gets one."""
    graph_def = tf.compat.v1.GraphDef()
    graph_def.CopyFrom(frozen.graph_def)
    for node in graph_def.node:
        node.name = names.get(node.name, node.name)
        parts = (each.partition(":") for each in node.input)
        node.input[:] = [names.get(name, name) + colon + port for name, colon, port in parts]
    return dataclasses.replace(frozen, graph_def=graph_def)


def in_plain_ops(frozen: Frozen) -> Frozen:
    """OpenCV's reader of TFLite files has no exponential or split, and broadcasts at one rank."""

    def rebuilt(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        graph = tf.compat.v1.get_default_graph()
        with tf.Graph().as_default() as original:
            tf.graph_util.import_graph_def(frozen.graph_def, name="")
        made = {f"{spec.name}:0": x for spec, x in zip(frozen.inputs, inputs, strict=True)}
        for op in original.get_operations():
            given = [made[x.name] for x in op.inputs]
            if op.type == "Exp":
                results = [tf.sigmoid(given[0]) / tf.sigmoid(given[0] * -1.0)]
            elif op.type in ("Split", "SplitV"):
                axis, whole = given if op.type == "Split" else given[::-2]
                results = list(_slices(whole, int(tf.get_static_value(axis)), op.outputs))
            elif op.type == "Placeholder":
                continue
            else:
                if op.type in _ARITHMETIC:
                    given = [_with_rank(x, op.outputs[0].shape.rank) for x in given]
                attributes, types = dict(op.node_def.attr), [x.dtype for x in op.outputs]
                results = graph.create_op(op.type, given, types, attrs=attributes).outputs
            made |= {old.name: new for old, new in zip(op.outputs, results, strict=True)}
        return {name: made[f"{name}:0"] for name in frozen.outputs}

    return freeze(rebuilt, *frozen.inputs)


def _slices(whole: tf.Tensor, axis: int, parts: Sequence[tf.Tensor]) -> Iterator[tf.Tensor]:
    """Each bound is spelt out, because OpenCV misreads a slice with an open end."""
    begin, end = [0] * whole.shape.rank, whole.shape.as_list()
    for part in parts:
        end[axis] = begin[axis] + part.shape[axis]
        yield tf.strided_slice(whole, begin, end, begin_mask=1)  # With no mask it becomes a SLICE.
        begin[axis] = end[axis]


def _with_rank(x: tf.Tensor, rank: int) -> tf.Tensor:
    return tf.reshape(x, [1] * (rank - x.shape.rank) + list(x.shape)) if x.shape.rank else x

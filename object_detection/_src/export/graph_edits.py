"""Rewrites a frozen graph into an equal one that older or narrower runtimes can read."""

import dataclasses
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from google.protobuf import descriptor_pb2, message_factory

from object_detection._src.export.freezing import Frozen, freeze

_VALUE_FIELDS = {
    tf.float32.as_datatype_enum: "float_val",
    tf.int32.as_datatype_enum: "int_val",
    tf.int64.as_datatype_enum: "int64_val",
}
_MOST_CONSTANT_BYTES, _LEAST_KERNEL_BYTES = 2**28, 2**18
_ARITHMETIC = ("AddV2", "Sub", "Mul", "RealDiv")


def without_default_attributes(graph_def: Any) -> Any:
    """TensorFlow 1 refuses an attribute that was added since, even one at its default."""
    with tf.Graph().as_default():
        exported = tf.compat.v1.train.export_meta_graph(
            graph_def=graph_def, strip_default_attrs=True
        )
    return exported.graph_def


def serialized_for_opencv(graph_def: Any) -> bytes:
    """Returns a GraphDef's bytes, with each number in its loops stored on its own.

    OpenCV's `tf_text_graph_ssd.py` gets a loop's packed numbers as text, and loses its way if one
    of their bytes reads as a bracket or a quote, as in SSD's count of 1,917 anchors.
    """
    schemas = {schema.name: schema for schema in _unpacked_schemas(graph_def.DESCRIPTOR.file)}
    kind = message_factory.GetMessages(list(schemas.values()))[graph_def.DESCRIPTOR.full_name]
    unpacked: Any = kind.FromString(graph_def.SerializeToString())
    for node in (node for function in unpacked.library.function for node in function.node_def):
        if node.op == "Const" and (tensor := node.attr["value"].tensor).dtype in _VALUE_FIELDS:
            values = np.frombuffer(tensor.tensor_content, tf.as_dtype(tensor.dtype).as_numpy_dtype)
            getattr(tensor, _VALUE_FIELDS[tensor.dtype]).extend(values.tolist())
            tensor.ClearField("tensor_content")
    return unpacked.SerializeToString()


def _unpacked_schemas(file: Any) -> Iterator[descriptor_pb2.FileDescriptorProto]:
    for dependency in file.dependencies:
        yield from _unpacked_schemas(dependency)
    schema = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    for message in schema.message_type:
        for part in (message, *message.nested_type):
            for field in (field for field in part.field if field.options.packed):
                field.options.packed = False
    yield schema


def renamed(frozen: Frozen, names: Mapping[str, str]) -> Frozen:
    """`names` holds the new name of each node that gets one."""
    if not names:
        return frozen
    graph_def = tf.compat.v1.GraphDef()
    graph_def.CopyFrom(frozen.graph_def)
    for node in graph_def.node:
        node.name = names.get(node.name, node.name)
        parts = (each.partition(":") for each in node.input)
        node.input[:] = [names.get(name, name) + colon + port for name, colon, port in parts]
    return dataclasses.replace(frozen, graph_def=graph_def)


def without_weights(frozen: Frozen) -> tuple[Frozen, list[tf.Variable]]:
    """Takes a very large graph's kernels out, as further inputs. Returns their values too.

    Constants run faster, but saving and loading a graph each copy them some ten times.
    """
    nodes = frozen.graph_def.node
    sizes = [len(x.attr["value"].tensor.tensor_content) if x.op == "Const" else 0 for x in nodes]
    if sum(sizes) <= _MOST_CONSTANT_BYTES:
        return frozen, []
    graph_def, specs, weights = tf.compat.v1.GraphDef(), [], []
    graph_def.library.CopyFrom(frozen.graph_def.library)
    graph_def.versions.CopyFrom(frozen.graph_def.versions)
    for node, size in zip(nodes, sizes, strict=True):
        if size < _LEAST_KERNEL_BYTES:
            graph_def.node.append(node)
            continue
        weights.append(tf.Variable(tf.make_ndarray(node.attr["value"].tensor), trainable=False))
        specs.append(tf.TensorSpec(weights[-1].shape, weights[-1].dtype, node.name))
        graph_def.node.add(name=node.name, op="Placeholder", attr={"dtype": node.attr["dtype"]})
    return Frozen(graph_def, (*frozen.inputs, *specs), frozen.outputs), weights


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

"""Rewrites frozen graphs into equivalent graphs that older or more limited runtimes can read."""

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
_MOST_CONSTANT_BYTES = 2**28  # A graph with more constants than this keeps kernels in variables.
_LEAST_KERNEL_BYTES = 2**18  # Smaller constants stay in the graph even then.
_ARITHMETIC = ("AddV2", "Sub", "Mul", "RealDiv")


def without_default_attributes(graph_def: Any) -> Any:
    """Returns a GraphDef without the attributes that have their default values.

    They are removed because TensorFlow 1 rejects any attribute that a later version added, even at
    its default value.
    """
    with tf.Graph().as_default():
        exported = tf.compat.v1.train.export_meta_graph(
            graph_def=graph_def, strip_default_attrs=True
        )
    return exported.graph_def


def serialized_for_opencv(graph_def: Any) -> bytes:
    """Serializes a GraphDef so that OpenCV's `tf_text_graph_ssd.py` can parse it.

    The script reads packed binary numbers as if they were text, and fails if one of their bytes is
    a bracket or a quote. This happens with 1,917, the number of SSD's anchors. The constants in the
    graph's loops are therefore stored as unpacked repeated protobuf fields.
    """
    schemas = {schema.name: schema for schema in _unpacked_schemas(graph_def.DESCRIPTOR.file)}
    message_classes = message_factory.GetMessages(list(schemas.values()))
    graph_class = message_classes[graph_def.DESCRIPTOR.full_name]
    unpacked: Any = graph_class.FromString(graph_def.SerializeToString())
    for function in unpacked.library.function:
        for node in function.node_def:
            if node.op != "Const":
                continue
            tensor = node.attr["value"].tensor
            if tensor.dtype in _VALUE_FIELDS:
                dtype = tf.as_dtype(tensor.dtype).as_numpy_dtype
                values = np.frombuffer(tensor.tensor_content, dtype)
                getattr(tensor, _VALUE_FIELDS[tensor.dtype]).extend(values.tolist())
                tensor.ClearField("tensor_content")
    return unpacked.SerializeToString()


def _unpacked_schemas(file: Any) -> Iterator[descriptor_pb2.FileDescriptorProto]:
    """Yields the schemas of a .proto file and its dependencies, with packed encoding turned off."""
    for dependency in file.dependencies:
        yield from _unpacked_schemas(dependency)
    schema = descriptor_pb2.FileDescriptorProto.FromString(file.serialized_pb)
    for message in schema.message_type:
        for part in (message, *message.nested_type):
            for field in part.field:
                if field.options.packed:
                    field.options.packed = False
    yield schema


def renamed(frozen: Frozen, names: Mapping[str, str]) -> Frozen:
    """Returns the graph with some nodes renamed. `names` maps old node names to new names."""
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
    """Turns the large weight constants of a very large graph into extra inputs of the graph.

    This saves memory, because TensorFlow makes about ten copies of a graph's constants when it
    saves or loads the graph. A graph with up to 256 MiB of constants is returned unchanged, because
    constants run faster than variables.

    Returns:
        The graph, and a variable with the value of each extra input.
    """
    nodes = frozen.graph_def.node
    sizes = [len(x.attr["value"].tensor.tensor_content) if x.op == "Const" else 0 for x in nodes]
    if sum(sizes) <= _MOST_CONSTANT_BYTES:
        return frozen, []
    graph_def = tf.compat.v1.GraphDef()
    specs = []
    weights = []
    graph_def.library.CopyFrom(frozen.graph_def.library)
    graph_def.versions.CopyFrom(frozen.graph_def.versions)
    for node, size in zip(nodes, sizes, strict=True):
        if size < _LEAST_KERNEL_BYTES:
            graph_def.node.append(node)
            continue
        variable = tf.Variable(tf.make_ndarray(node.attr["value"].tensor), trainable=False)
        weights.append(variable)
        specs.append(tf.TensorSpec(variable.shape, variable.dtype, node.name))
        graph_def.node.add(name=node.name, op="Placeholder", attr={"dtype": node.attr["dtype"]})
    return Frozen(graph_def, (*frozen.inputs, *specs), frozen.outputs), weights


def in_plain_ops(frozen: Frozen) -> Frozen:
    """Rebuilds a graph using only the ops that OpenCV's TFLite importer supports.

    That importer has no Exp and no Split, and broadcasts only between tensors of the same rank.
    """

    def rebuilt(*inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        graph = tf.compat.v1.get_default_graph()
        with tf.Graph().as_default() as original:
            tf.graph_util.import_graph_def(frozen.graph_def, name="")
        new_tensors = {f"{spec.name}:0": x for spec, x in zip(frozen.inputs, inputs, strict=True)}
        for op in original.get_operations():
            operands = [new_tensors[x.name] for x in op.inputs]
            if op.type == "Exp":
                results = [tf.sigmoid(operands[0]) / tf.sigmoid(operands[0] * -1.0)]
            elif op.type in ("Split", "SplitV"):
                if op.type == "Split":
                    axis, whole = operands
                else:
                    whole, _, axis = operands
                results = list(_slices(whole, int(tf.get_static_value(axis)), op.outputs))
            elif op.type == "Placeholder":
                continue
            else:
                if op.type in _ARITHMETIC:
                    operands = [_with_rank(x, op.outputs[0].shape.rank) for x in operands]
                attributes = dict(op.node_def.attr)
                types = [x.dtype for x in op.outputs]
                results = graph.create_op(op.type, operands, types, attrs=attributes).outputs
            new_tensors |= {old.name: new for old, new in zip(op.outputs, results, strict=True)}
        return {name: new_tensors[f"{name}:0"] for name in frozen.outputs}

    return freeze(rebuilt, *frozen.inputs)


def _slices(whole: tf.Tensor, axis: int, parts: Sequence[tf.Tensor]) -> Iterator[tf.Tensor]:
    """Splits `whole` along `axis` with strided slices, one for each tensor in `parts`.

    Each slice is as long on that axis as its tensor in `parts`. Every slice has explicit end
    indices, because OpenCV misreads an open-ended slice.
    """
    begin = [0] * whole.shape.rank
    end = whole.shape.as_list()
    for part in parts:
        end[axis] = begin[axis] + part.shape[axis]
        # Without a mask, the converter would turn the op into a SLICE.
        yield tf.strided_slice(whole, begin, end, begin_mask=1)
        begin[axis] = end[axis]


def _with_rank(x: tf.Tensor, rank: int) -> tf.Tensor:
    """Prepends axes of size 1 until a tensor has the given rank. A scalar is left unchanged."""
    if not x.shape.rank:
        return x
    return tf.reshape(x, [1] * (rank - x.shape.rank) + list(x.shape))

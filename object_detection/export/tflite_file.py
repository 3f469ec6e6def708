"""Writes a finished .tflite file.

The network is converted, and quantized, alone. Decoding and NMS are joined to it afterwards, so
that they stay in float32: in 8 bits, boxes would snap to a grid and scores would tie.
"""

import io
import zipfile
from collections.abc import Callable, Iterable
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf
from flatbuffers import flexbuffers

from object_detection.core import boxes as box_ops
from object_detection.core.runtime import optional_module, stderr_held_back
from object_detection.export import card
from object_detection.export.freezing import Frozen, freeze
from object_detection.export.one_stage import OneStage
from object_detection.export.tflite_graphs import OP, PostProcessing, op_options

OUTPUTS = ("boxes", "classes", "scores", "count")
_LEAST_SIDE = 1e-9


def to_tflite(
    stage: OneStage,
    about: card.Card,
    quantize: str | None,
    calibration: Callable[[], Iterable[list[Any]]],
) -> bytes:
    schema = optional_module("ai_edge_litert.schema_py_generated", "tflite")

    def as_codes(*raw: tf.Tensor) -> dict[str, tf.Tensor]:
        """The op decodes boxes from anchors. With these codes, every anchor is the unit box."""
        found = stage.candidates(*raw)
        centers, sizes = box_ops.to_centers(found["boxes"])
        logarithms = tf.math.log(tf.maximum(sizes, _LEAST_SIDE))
        return {"box_codes": tf.concat([centers, logarithms], 2), "class_scores": found["scores"]}

    model, tail = (
        schema.ModelT.InitFromPackedBuf(converted, 0)
        for converted in (
            _convert(freeze(stage.network, stage.image), quantize, calibration),
            _convert(freeze(as_codes, *stage.raw_specs), None, calibration),
        )
    )
    _join(model, tail)
    _add_nms(model, stage, schema)
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    with zipfile.ZipFile(file, "a") as attached:  # Where TFLite's own tools keep a model's files.
        classes = range(1, stage.detector.num_classes + 1)
        lines = (" ".join(about.name_of(id_).splitlines()) + "\n" for id_ in classes)
        attached.writestr(zipfile.ZipInfo("labelmap.txt"), "".join(lines))
        attached.writestr(zipfile.ZipInfo(card.KEY), about.to_json())
    return file.getvalue()


def _convert(frozen: Frozen, quantize: str | None, calibration: Callable[[], Any]) -> bytes:
    function = tf.function(lambda *x: list(frozen(*x).values()), autograph=False)
    converter = tf.lite.TFLiteConverter.from_concrete_functions(
        [function.get_concrete_function(*frozen.inputs)]
    )
    if quantize:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if quantize == "float16":
        converter.target_spec.supported_types = [tf.float16]
    elif quantize == "int8":
        converter.representative_dataset = calibration
    with stderr_held_back():
        return converter.convert()


def _join(model: Any, tail: Any) -> None:
    """Appends the second model to the first, whose outputs become its inputs."""
    graph, more = model.subgraphs[0], tail.subgraphs[0]
    places = dict(zip(more.inputs, graph.outputs, strict=True)) | {-1: -1}
    for index, tensor in enumerate(more.tensors):
        if index not in places:
            places[index] = len(graph.tensors)
            tensor.buffer += len(model.buffers)
            tensor.name = b"decode/" + tensor.name
            graph.tensors.append(tensor)
    for operator in more.operators:
        operator.opcodeIndex += len(model.operatorCodes)
        operator.inputs = [places[index] for index in operator.inputs]
        operator.outputs = [places[index] for index in operator.outputs]
    graph.operators += more.operators
    graph.outputs = [places[index] for index in more.outputs]
    model.buffers += tail.buffers
    model.operatorCodes += tail.operatorCodes


def _add_nms(model: Any, stage: OneStage, schema: Any) -> None:
    graph, nms = model.subgraphs[0], stage.nms

    def add_tensor(name: str, shape: list[int], value: Any = None) -> int:
        tensor, buffer = schema.TensorT(), schema.BufferT()
        tensor.name, tensor.shape, tensor.buffer = name, shape, len(model.buffers)
        buffer.data = None if value is None else value.ravel().view(np.uint8)
        model.buffers.append(buffer)
        graph.tensors.append(tensor)
        return len(graph.tensors) - 1

    count, limit = int(graph.tensors[graph.outputs[0]].shape[1]), nms.max_total
    anchors = np.tile(np.array([0, 0, 1, 1], np.float32), (count, 1))
    code, operator = schema.OperatorCodeT(), schema.OperatorT()
    code.builtinCode = code.deprecatedBuiltinCode = schema.BuiltinOperator.CUSTOM
    code.customCode, operator.opcodeIndex = OP, len(model.operatorCodes)
    operator.inputs = [*graph.outputs, add_tensor("anchors", [count, 4], anchors)]
    shapes = [1, limit, 4], [1, limit], [1, limit], [1]
    operator.outputs = graph.outputs = [
        add_tensor(f"{OP}:{index}" if index else OP, shape) for index, shape in enumerate(shapes)
    ]
    given = PostProcessing(limit, True, detections_per_class=nms.max_per_class)
    operator.customOptions = list(flexbuffers.Dumps(op_options(stage, given, (1.0,) * 4)))
    model.operatorCodes.append(code)
    graph.operators.append(operator)
    model.signatureDefs = []

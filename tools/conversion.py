"""Converts `tflite_graph.pb` to uint8 TFLite as `tflite_convert` would, and reads its dtypes."""

import os
from typing import Any

import tensorflow as tf

_INPUT = "normalized_input_image_tensor"
_OUTPUT = "TFLite_Detection_PostProcess"


def usual_uint8_conversion(graph_path: str, size: tuple[int, int]) -> bytes:
    """Converts a frozen graph to a uint8 TFLite model, and returns the file's content.

    The result is that of `tflite_convert --inference_type=QUANTIZED_UINT8 --mean_values=128 ...`.
    """
    outputs = [_OUTPUT, *(f"{_OUTPUT}:{index}" for index in (1, 2, 3))]
    converter = tf.compat.v1.lite.TFLiteConverter.from_frozen_graph(
        graph_path, [_INPUT], outputs, {_INPUT: [1, *size, 3]}
    )
    converter.inference_type = tf.uint8
    converter.quantized_input_stats = {_INPUT: (128, 128)}
    converter.allow_custom_ops = True
    converter.change_concat_input_ranges = False
    return converter.convert()


def convolution_types(path: str | os.PathLike[str]) -> set[str]:
    """Returns the types of all inputs and kernels of a TFLite file's convolutions."""
    from ai_edge_litert import schema_py_generated

    schema: Any = schema_py_generated
    with open(path, "rb") as file:
        model = schema.ModelT.InitFromPackedBuf(file.read(), 0)
    names = {
        value: name.lower() for name, value in vars(schema.TensorType).items() if name.isupper()
    }
    kinds = (schema.BuiltinOperator.CONV_2D, schema.BuiltinOperator.DEPTHWISE_CONV_2D)
    graph = model.subgraphs[0]
    return {
        names[graph.tensors[index].type]
        for operator in graph.operators
        if model.operatorCodes[operator.opcodeIndex].builtinCode in kinds
        for index in operator.inputs[:2]
    }

"""Converts a model to ONNX.

A one-stage model's network is converted, simplified and quantized first. NMS, masks and keypoints
are appended afterwards, so that they stay in float32 and the graph has no loop. Any other model is
converted whole, with its postprocessing.
"""

import dataclasses
from typing import Any

import tensorflow as tf

from object_detection._src.artifacts.card import KEY, ModelCard
from object_detection._src.export.formats import Calibration, ExportOptions
from object_detection._src.export.freezing import Frozen, freeze
from object_detection._src.export.one_stage import OneStage
from object_detection._src.export.onnx_graphs.conversion import to_onnx
from object_detection._src.export.onnx_graphs.editing import Graph, append, onnx
from object_detection._src.export.onnx_graphs.float16 import in_float16
from object_detection._src.export.onnx_graphs.fusions import fuse
from object_detection._src.export.onnx_graphs.int8 import in_int8
from object_detection._src.export.onnx_graphs.nms import SOURCES, nms_graph
from object_detection._src.export.quantizing.equalization import equalized
from object_detection._src.export.serving import serving_graph
from object_detection._src.inference.runner import DETAIL_KEYS, SERVING_KEYS
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys

_BATCH = "batch"  # The name of a dynamic batch dimension.
# `load` recognizes an ONNX file by this name, which ONNX Runtime's quantizer would replace.
_PRODUCER = "tf2onnx"


def convert(
    stage: OneStage, card: ModelCard, options: ExportOptions, calibration: Calibration
) -> bytes:
    """Converts a one-stage model, and returns the ONNX file's bytes."""
    network = _frozen_network(stage)
    if options.quantize == "int8":
        network = equalized(network, calibration)
    model = to_onnx(network, ["image"])
    fuse(model)
    if options.quantize == "int8":
        model = in_int8(model, calibration)
    elif options.quantize == "float16":
        model = in_float16(model)
    if options.nms:
        append(model, nms_graph(stage.nms, stage.image.shape[0] or _BATCH))
    if stage.detector.detail_names:
        append(model, _masks_and_keypoints(stage), keeps_outputs=True)
    Graph(model.graph).tidy()
    if options.dynamic_batch:
        for value in (*model.graph.input, *model.graph.output):
            value.type.tensor_type.shape.dim[0].dim_param = _BATCH
    return _serialize_with_card(model, card)


def convert_whole(model: Model, card: ModelCard) -> bytes:
    """Converts any model with its pre- and postprocessing, and returns the ONNX file's bytes.

    The graph takes uint8 [1, H, W, 3] of any size, as a SavedModel does.
    """
    outputs = (*SERVING_KEYS, *DETAIL_KEYS)
    frozen = serving_graph(model, shape=[1, None, None, 3], keeps=outputs.__contains__)
    return _serialize_with_card(to_onnx(frozen, ["image"]), card)


def _frozen_network(stage: OneStage) -> Frozen:
    """Returns a float32 graph with the input "image", and the pre-NMS "boxes" and "scores".

    If the model predicts masks or keypoints, the graph also returns the network's raw outputs, so
    that the masks and keypoints can be computed after NMS.
    """

    def candidates(image: tf.Tensor) -> dict[str, tf.Tensor]:
        raw = stage.network(image)
        outputs = stage.candidates(*raw.values())
        if stage.detector.detail_names:
            return outputs | raw
        return outputs

    return freeze(candidates, stage.image)


def _masks_and_keypoints(stage: OneStage) -> Any:
    """Returns the ONNX graph that computes the detections' masks and keypoints.

    The graph reads the network's raw outputs and the results of NMS by their tensor names.
    """
    rows = [stage.image.shape[0], stage.nms.max_total]
    specs = [
        tf.TensorSpec(rows, tf.int64, SOURCES),
        tf.TensorSpec([*rows, 4], name=Keys.detection_boxes),
        *stage.raw_specs,
    ]

    def details(sources: tf.Tensor, boxes: tf.Tensor, *raw: tf.Tensor) -> dict[str, tf.Tensor]:
        found = stage.details(raw, tf.cast(sources, tf.int32), boxes)
        return {f"detection_{name}": values for name, values in found.items()}

    frozen = freeze(details, *specs)
    nodes = {node.name for node in frozen.graph_def.node}
    frozen = dataclasses.replace(frozen, inputs=tuple(x for x in specs if x.name in nodes))
    graph = to_onnx(frozen, [spec.name for spec in frozen.inputs]).graph
    return onnx.compose.add_prefix_graph(
        graph, "details/", rename_inputs=False, rename_outputs=False
    )


def _serialize_with_card(model: Any, card: ModelCard) -> bytes:
    """Stores `card` (config and class names) in an ONNX model's metadata, and serializes it."""
    model.producer_name = _PRODUCER
    del model.metadata_props[:]  # The quantizer's notes to itself.
    model.metadata_props.add(key=KEY, value=card.to_json())
    return model.SerializeToString()

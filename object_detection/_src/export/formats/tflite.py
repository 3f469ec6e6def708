"""Writes a finished TFLite file.

The network is converted, and quantized, alone. Decoding and NMS are joined to it afterwards, so
that they stay in float32: in 8 bits, boxes would snap to a grid and scores would tie.
"""

import io
import logging
import math
import zipfile
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf

from object_detection._src.base.runtime import optional_module
from object_detection._src.config.card import KEY, ModelCard
from object_detection._src.export.formats import Calibration, ExportOptions, tflite_metadata
from object_detection._src.export.freezing import Frozen, freeze
from object_detection._src.export.graph_edits import in_plain_ops
from object_detection._src.export.one_stage import OneStage
from object_detection._src.export.quantizing.equalization import equalized
from object_detection._src.export.quantizing.rounding import with_corrected_biases, with_ranges
from object_detection._src.inference.tflite_metadata import NAME as METADATA_NAME
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.nms import NonMaxSuppression

CANDIDATES, _MOST_PICKS = 10_000, 1000


def convert(
    stage: OneStage, card: ModelCard, options: ExportOptions, calibration: Calibration
) -> bytes:
    schema = optional_module("ai_edge_litert.schema_py_generated", "tflite")

    def detect(*raw: tf.Tensor) -> dict[str, tf.Tensor]:
        found = stage.candidates(*raw)
        if not options.nms:
            return found
        found, sources = _suppress(found["boxes"][0], found["scores"][0], stage.nms)
        return found | stage.details(raw, sources, found["boxes"])

    network, decoding = freeze(stage.network, stage.image), freeze(detect, *stage.raw_specs)
    if options.is_calibrated and not stage.rounds:
        network = with_corrected_biases(equalized(network, calibration), calibration)
        network = with_ranges(network, calibration, stage.sigmoid_outputs())
    if not options.nms:
        decoding = in_plain_ops(decoding)
    model, tail = (
        schema.ModelT.InitFromPackedBuf(converted, 0)
        for converted in (_convert(network, options.quantize, calibration), _convert(decoding))
    )
    _join(model, tail)
    graph, model.signatureDefs = model.subgraphs[0], []
    for index, name in zip(graph.outputs, decoding.outputs, strict=True):
        graph.tensors[index].name = name
    about = tflite_metadata.metadata(
        stage.name,
        channels=stage.image.shape[3],
        as_bytes=options.quantize == "uint8",
        nms=options.nms,
        details=stage.detector.detail_names,
    )
    model.metadata.append(schema.MetadataT(name=METADATA_NAME, buffer=len(model.buffers)))
    model.buffers.append(schema.BufferT(data=np.frombuffer(about, np.uint8)))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    with zipfile.ZipFile(file, "a") as attached:  # Where TFLite's own tools keep a model's files.
        classes = range(1, stage.detector.num_classes + 1)
        lines = (" ".join(card.name_of(id_).splitlines()) + "\n" for id_ in classes)
        attached.writestr(zipfile.ZipInfo(tflite_metadata.LABELS), "".join(lines))
        attached.writestr(zipfile.ZipInfo(KEY), card.to_json())
    return file.getvalue()


def _convert(frozen: Frozen, quantize: str | None = None, calibration: Calibration = list) -> bytes:
    function = tf.function(lambda *x: list(frozen(*x).values()), autograph=False)
    concrete = function.get_concrete_function(*frozen.inputs)
    logging.getLogger("absl").addFilter(_is_about_something_else)
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete])
    if quantize:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if quantize == "float16":
        converter.target_spec.supported_types = [tf.float16]
    elif quantize:
        converter.representative_dataset = lambda: ([image] for image in calibration())
    if quantize == "uint8":
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = tf.uint8
    return converter.convert()


def _is_about_something_else(record: logging.LogRecord) -> bool:
    """The converter warns if `trackable_obj` is left out, which keeps the outputs in order."""
    return "trackable_obj" not in str(record.msg)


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


def _suppress(
    boxes: tf.Tensor, scores: tf.Tensor, nms: NonMaxSuppression
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """Takes boxes [A, 4] and scores [A, C]. Returns the outputs, and their rows among A.

    It uses built-in ops, because TFLite_Detection_PostProcess loses a class on several threads.
    """
    classes, total = scores.shape[1], nms.max_total
    count = min(scores.shape.num_elements(), CANDIDATES)
    scores, places = tf.math.top_k(tf.reshape(scores, [-1]), count)
    boxes, labels = tf.gather(boxes, places // classes), places % classes
    # Each class gets a square of its own on a grid, so that one pass serves all of them.
    side = math.isqrt(classes) + 1
    shifts = 4 * tf.cast(tf.stack([labels // side, labels % side] * 2, axis=1), tf.float32)
    apart = tf.clip_by_value(boxes, -1.5, 2.5) + shifts
    limit = 2 * total if nms.max_per_class >= total else max(2 * total, _MOST_PICKS)
    picks, number = tf.raw_ops.NonMaxSuppressionV4(
        boxes=apart,
        scores=tf.where(box_ops.area(apart) > 0, scores, 0.0),  # An empty box would end the list.
        max_output_size=limit,
        iou_threshold=nms.iou_threshold,
        score_threshold=nms.score_threshold,
        pad_to_max_output_size=True,
    )
    boxes, labels, scores = (tf.gather(x, picks) for x in (boxes, labels, scores))
    boxes = tf.clip_by_value(boxes, 0.0, 1.0)
    kept = (tf.range(limit) < number) & (box_ops.area(boxes) > 0)
    if nms.max_per_class < total:
        own = tf.one_hot(labels, classes)
        kept &= tf.reduce_sum(tf.cumsum(own) * own, axis=1) <= nms.max_per_class
    scores, order = tf.math.top_k(tf.where(kept, scores, 0.0)[tf.newaxis], total)
    filled = tf.cast(scores > 0, tf.float32)
    found = {
        "boxes": tf.gather(boxes, order) * filled[..., tf.newaxis],
        "classes": tf.gather(tf.cast(labels, tf.float32), order) * filled,
        "scores": scores,
        "count": tf.reduce_sum(filled, axis=1),
    }
    return found, tf.gather(tf.gather(places // classes, picks), order)

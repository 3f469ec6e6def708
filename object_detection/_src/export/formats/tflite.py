"""Converts a one-stage model to a TFLite file with decoding, NMS, metadata and labels.

The network is converted and quantized first, without postprocessing. Decoding and NMS are appended
afterwards, so that they stay in float32: in 8 bits, boxes would snap to a grid and scores would
tie.
"""

import io
import math
import zipfile
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf

from object_detection._src.artifacts.card import KEY, ModelCard
from object_detection._src.base.runtime import optional_module
from object_detection._src.export.formats import Calibration, ExportOptions, tflite_metadata
from object_detection._src.export.freezing import Frozen, freeze
from object_detection._src.export.graph_edits import in_plain_ops
from object_detection._src.export.one_stage import OneStage
from object_detection._src.export.quantizing.equalization import equalized
from object_detection._src.export.quantizing.rounding import with_corrected_biases, with_ranges
from object_detection._src.inference.tflite_metadata import NAME as METADATA_NAME
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.nms import NonMaxSuppression

CANDIDATES = 10_000  # Only this many top-scoring pairs of a box and a class enter NMS.
_PICKS_BEFORE_CLASS_LIMIT = (
    1000  # NMS may keep this many boxes if a per-class limit is applied afterwards.
)


def convert(
    stage: OneStage, card: ModelCard, options: ExportOptions, calibration: Calibration
) -> bytes:
    """Converts a one-stage model, and returns the bytes of the TFLite file.

    The file has TFLite's standard metadata, and an appended ZIP archive with the class names and
    `card`, the model's config and other metadata.
    """
    schema = optional_module("ai_edge_litert.schema_py_generated", "tflite")

    def detect(*raw: tf.Tensor) -> dict[str, tf.Tensor]:
        found = stage.candidates(*raw)
        if not options.nms:
            return found
        found, sources = _suppress(found["boxes"][0], found["scores"][0], stage.nms)
        return found | stage.details(raw, sources, found["boxes"])

    network = freeze(stage.network, stage.image)
    decoding = freeze(detect, *stage.raw_specs)
    if options.is_calibrated and not stage.rounds:
        network = with_corrected_biases(equalized(network, calibration), calibration)
        network = with_ranges(network, calibration, stage.sigmoid_outputs())
    if not options.nms:
        decoding = in_plain_ops(decoding)
    network_bytes = _convert(network, options, calibration)
    decoding_bytes = _convert(decoding, ExportOptions())
    model = schema.ModelT.InitFromPackedBuf(network_bytes, 0)
    tail = schema.ModelT.InitFromPackedBuf(decoding_bytes, 0)
    _join(model, tail)
    model.signatureDefs = []
    graph = model.subgraphs[0]
    for index, name in zip(graph.outputs, decoding.outputs, strict=True):
        graph.tensors[index].name = name
    metadata = tflite_metadata.metadata(
        stage.name,
        channels=stage.image.shape[3],
        as_bytes=options.quantize == "uint8",
        nms=options.nms,
        details=stage.detector.detail_names,
    )
    model.metadata.append(schema.MetadataT(name=METADATA_NAME, buffer=len(model.buffers)))
    model.buffers.append(schema.BufferT(data=np.frombuffer(metadata, np.uint8)))
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    with zipfile.ZipFile(file, "a") as attached:  # Where TFLite's own tools keep a model's files.
        classes = range(1, stage.detector.num_classes + 1)
        lines = (" ".join(card.name_of(id_).splitlines()) + "\n" for id_ in classes)
        attached.writestr(zipfile.ZipInfo(tflite_metadata.LABELS), "".join(lines))
        attached.writestr(zipfile.ZipInfo(KEY), card.to_json())
    return file.getvalue()


def _convert(frozen: Frozen, options: ExportOptions, calibration: Calibration = list) -> bytes:
    """Runs TFLite's converter on a frozen graph, and returns the FlatBuffer."""
    function = tf.function(lambda *x: list(frozen(*x).values()), autograph=False)
    concrete = function.get_concrete_function(*frozen.inputs)
    # Without a `trackable_obj`, the converter keeps the order of the model's outputs.
    converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete])
    if options.quantize:
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
    if options.quantize == "float16":
        converter.target_spec.supported_types = [tf.float16]
    elif options.is_calibrated:
        converter.representative_dataset = lambda: ([image] for image in calibration())
    if options.quantize == "uint8":
        converter.target_spec.supported_ops = [tf.lite.OpsSet.TFLITE_BUILTINS_INT8]
        converter.inference_input_type = tf.uint8
    return converter.convert()


def _join(model: Any, tail: Any) -> None:
    """Appends the TFLite model `tail` to `model` in place, feeding it `model`'s outputs."""
    graph = model.subgraphs[0]
    tail_graph = tail.subgraphs[0]
    # Maps the tail's tensor indices to the joined graph's. -1 marks an omitted optional input.
    new_indices = dict(zip(tail_graph.inputs, graph.outputs, strict=True)) | {-1: -1}
    for index, tensor in enumerate(tail_graph.tensors):
        if index not in new_indices:
            new_indices[index] = len(graph.tensors)
            tensor.buffer += len(model.buffers)
            tensor.name = b"decode/" + tensor.name
            graph.tensors.append(tensor)
    for operator in tail_graph.operators:
        operator.opcodeIndex += len(model.operatorCodes)
        operator.inputs = [new_indices[index] for index in operator.inputs]
        operator.outputs = [new_indices[index] for index in operator.outputs]
    graph.operators += tail_graph.operators
    graph.outputs = [new_indices[index] for index in tail_graph.outputs]
    model.buffers += tail.buffers
    model.operatorCodes += tail.operatorCodes


def _suppress(
    boxes: tf.Tensor, scores: tf.Tensor, nms: NonMaxSuppression
) -> tuple[dict[str, tf.Tensor], tf.Tensor]:
    """Applies per-class NMS with TFLite's built-in ops.

    TFLite_Detection_PostProcess is avoided, because on several threads it drops the detections of
    one class.

    Args:
        boxes: [A, 4]: ymin, xmin, ymax, xmax, as fractions of the padded image.
        scores: [A, C].
        nms: The thresholds and limits. M is its `max_total`.

    Returns:
        A dict of "boxes" [1, M, 4], "classes" [1, M], "scores" [1, M] and "count" [1], padded with
        zeros, and each detection's index among the A boxes, [1, M].
    """
    num_classes = scores.shape[1]
    total = nms.max_total
    count = min(scores.shape.num_elements(), CANDIDATES)
    scores, flat_indices = tf.math.top_k(tf.reshape(scores, [-1]), count)
    boxes = tf.gather(boxes, flat_indices // num_classes)
    labels = flat_indices % num_classes
    # Each class's boxes are shifted to their own cell of a grid, where they cannot overlap another
    # class's boxes, so that a single NMS op serves all classes.
    side = math.isqrt(num_classes) + 1
    shifts = 4 * tf.cast(tf.stack([labels // side, labels % side] * 2, axis=1), tf.float32)
    shifted = tf.clip_by_value(boxes, -1.5, 2.5) + shifts
    limit = 2 * total
    if nms.max_per_class < total:
        limit = max(limit, _PICKS_BEFORE_CLASS_LIMIT)
    picks, num_picks = tf.raw_ops.NonMaxSuppressionV4(
        boxes=shifted,
        scores=tf.where(box_ops.area(shifted) > 0, scores, 0.0),  # An empty box would end the list.
        max_output_size=limit,
        iou_threshold=nms.iou_threshold,
        score_threshold=nms.score_threshold,
        pad_to_max_output_size=True,
    )
    boxes, labels, scores = (tf.gather(x, picks) for x in (boxes, labels, scores))
    boxes = tf.clip_by_value(boxes, 0.0, 1.0)
    kept = (tf.range(limit) < num_picks) & (box_ops.area(boxes) > 0)
    if nms.max_per_class < total:
        one_hot = tf.one_hot(labels, num_classes)
        rank_in_class = tf.reduce_sum(tf.cumsum(one_hot) * one_hot, axis=1)
        kept &= rank_in_class <= nms.max_per_class
    scores, order = tf.math.top_k(tf.where(kept, scores, 0.0)[tf.newaxis], total)
    filled = tf.cast(scores > 0, tf.float32)
    found = {
        "boxes": tf.gather(boxes, order) * filled[..., tf.newaxis],
        "classes": tf.gather(tf.cast(labels, tf.float32), order) * filled,
        "scores": scores,
        "count": tf.reduce_sum(filled, axis=1),
    }
    sources = tf.gather(tf.gather(flat_indices // num_classes, picks), order)
    return found, sources

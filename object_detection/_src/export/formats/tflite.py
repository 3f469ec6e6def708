"""TFLite: writes a finished file, and runs one in LiteRT.

The network is converted, and quantized, alone. Decoding and NMS are joined to it afterwards, so
that they stay in float32: in 8 bits, boxes would snap to a grid and scores would tie.
"""

import io
import math
import zipfile
from collections.abc import Callable
from typing import Any

import flatbuffers
import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.base import files
from object_detection._src.base.errors import UserError
from object_detection._src.base.findings import Findings
from object_detection._src.base.machine import cores
from object_detection._src.base.runtime import optional_module, stderr_held_back
from object_detection._src.export.card import KEY, ModelCard
from object_detection._src.export.fixed_size_runner import FixedSizeRunner
from object_detection._src.export.formats import Calibration
from object_detection._src.export.freezing import Frozen, freeze
from object_detection._src.export.one_stage import HALF_RANGE, OneStage
from object_detection._src.export.runners import Runner
from object_detection._src.export.tflite_graphs import OP
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.pipeline.resizers import FixedShape

_OUTPUTS = ("boxes", "classes", "scores", "count")
CANDIDATES, _MOST_PICKS = 10_000, 1000


def convert(
    stage: OneStage, card: ModelCard, quantize: str | None, calibration: Calibration
) -> bytes:
    schema = optional_module("ai_edge_litert.schema_py_generated", "tflite")

    def detect(*raw: tf.Tensor) -> dict[str, tf.Tensor]:
        found = stage.candidates(*raw)
        return _suppress(found["boxes"][0], found["scores"][0], stage.nms)

    model, tail = (
        schema.ModelT.InitFromPackedBuf(converted, 0)
        for converted in (
            _convert(freeze(stage.network, stage.image), quantize, calibration),
            _convert(freeze(detect, *stage.raw_specs), None, calibration),
        )
    )
    _join(model, tail)
    graph, model.signatureDefs = model.subgraphs[0], []
    for index, name in zip(graph.outputs, _OUTPUTS, strict=True):
        graph.tensors[index].name = name
    builder = flatbuffers.Builder()
    builder.Finish(model.Pack(builder), b"TFL3")
    file = io.BytesIO(builder.Output())
    with zipfile.ZipFile(file, "a") as attached:  # Where TFLite's own tools keep a model's files.
        classes = range(1, stage.detector.num_classes + 1)
        lines = (" ".join(card.name_of(id_).splitlines()) + "\n" for id_ in classes)
        attached.writestr(zipfile.ZipInfo("labelmap.txt"), "".join(lines))
        attached.writestr(zipfile.ZipInfo(KEY), card.to_json())
    return file.getvalue()


def open_file(path: str, card_beside: Callable[[], ModelCard], findings: Findings) -> Runner:
    content = files.read(path)
    if has_card(content):
        card = ModelCard.from_json(zipfile.ZipFile(io.BytesIO(content)).read(KEY), path)
        return TfliteRunner(path, content, card, is_ours=True)
    runner = TfliteRunner(path, content, card_beside(), is_ours=False)
    findings.warn(f"{path} does not say how to scale pixels. Using MobileNet's -1 to 1.")
    return runner


def has_card(content: bytes) -> bool:
    try:
        return KEY in zipfile.ZipFile(io.BytesIO(content)).namelist()
    except zipfile.BadZipFile:
        return False


def _convert(frozen: Frozen, quantize: str | None, calibration: Callable[[], Any]) -> bytes:
    function = tf.function(lambda *x: list(frozen(*x).values()), autograph=False)
    concrete = function.get_concrete_function(*frozen.inputs)
    with stderr_held_back():  # It warns of this call, which alone keeps the outputs' order.
        converter = tf.lite.TFLiteConverter.from_concrete_functions([concrete])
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


def _suppress(boxes: tf.Tensor, scores: tf.Tensor, nms: NonMaxSuppression) -> dict[str, tf.Tensor]:
    """Takes boxes [A, 4] and scores [A, C]. Returns the outputs, padded with zeros.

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
    return {
        "boxes": tf.gather(boxes, order) * filled[..., tf.newaxis],
        "classes": tf.gather(tf.cast(labels, tf.float32), order) * filled,
        "scores": scores,
        "count": tf.reduce_sum(filled, axis=1),
    }


class TfliteRunner(FixedSizeRunner):
    """Runs a file of ours, or one that was made with upstream's scripts."""

    def __init__(self, path: str, content: bytes, card: ModelCard, *, is_ours: bool) -> None:
        litert = optional_module("ai_edge_litert.interpreter", "tflite")
        threads = 1 if OP.encode() in content else cores()  # On more, that op loses a class.
        try:
            with stderr_held_back():
                self._interpreter = litert.Interpreter(model_content=content, num_threads=threads)
                self._interpreter.allocate_tensors()
        except (ValueError, RuntimeError) as error:
            raise UserError(
                f"{path} is no whole TFLite model ({error}). Export it again."
            ) from None
        self._input, outputs = (
            self._interpreter.get_input_details()[0],
            self._interpreter.get_output_details(),
        )
        if len(outputs) != 4 or len(self._input["shape"]) != 4:
            raise UserError(f"{path} is no detector with boxes, classes, scores and their count.")
        if outputs[0]["name"].startswith("StatefulPartitionedCall"):
            outputs.sort(key=lambda output: output["name"])
            outputs = [outputs[index] for index in (3, 2, 1, 0)]
        self._outputs = [output["index"] for output in outputs]
        if is_ours:
            self._use(card)
        else:
            self.card, self._resizer = card, FixedShape(*self._input["shape"][1:3].tolist())

    def _run(self, pixels: NDArray[np.float32]) -> tuple[Any, ...]:
        dtype = self._input["dtype"]
        if dtype == np.float32:
            pixels = pixels / HALF_RANGE - 1
        else:
            pixels = pixels.round() + np.iinfo(dtype).min
        self._interpreter.set_tensor(self._input["index"], pixels.astype(dtype))
        self._interpreter.invoke()
        *found, count = map(self._interpreter.get_tensor, self._outputs)
        boxes, classes, scores = (values[0, : int(count.item())] for values in found)
        return boxes, scores, classes

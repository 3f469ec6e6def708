"""ONNX: writes a file, and runs one in ONNX Runtime.

tf2onnx converts the network, and ONNX's own NMS is joined to it.
"""

import functools
import gc
import logging
import re
from collections.abc import Callable
from typing import Any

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
from object_detection._src.export.runners import Runner, from_serving

_OPSET = 17
_CARD = re.compile(re.escape(KEY.encode()) + rb'\x12.{1,5}\{\s*"version"', re.DOTALL)
_NMS = """
nms (float[1, A, 4] boxes, float[1, A, C] scores) => (
    float[1, {total}, 4] detection_boxes, float[1, {total}] detection_scores,
    float[1, {total}] detection_classes, float[1] num_detections
) <
    int64[1] per_class = {{{per_class}}}, int64[1] total = {{{total}}},
    float[1] iou = {{{iou:.9f}}}, float[1] least = {{{least:.9f}}},
    int64[1] zero = {{0}}, int64 one = {{1}}, int64 two = {{2}},
    int64[2] more_scores = {{0, {total}}}, int64[4] more_picks = {{0, 0, {total}, 0}},
    float low = {{0.0}}, float high = {{1.0}}
> {{
    by_class = Transpose <perm = [0, 2, 1]> (scores)
    picks = NonMaxSuppression (boxes, by_class, per_class, iou, least)
    picked_scores = GatherND (by_class, picks)
    padded_scores = Pad (picked_scores, more_scores)
    padded_picks = Pad (picks, more_picks)
    best_scores, order = TopK (padded_scores, total)
    detection_scores = Unsqueeze (best_scores, zero)
    batched_order = Unsqueeze (order, zero)
    best = Gather (padded_picks, batched_order)
    labels = Gather <axis = 2> (best, one)
    ids = Add (labels, one)
    detection_classes = Cast <to = 1> (ids)
    sources = Gather <axis = 2> (best, two)
    all_boxes = Squeeze (boxes, zero)
    best_boxes = Gather (all_boxes, sources)
    detection_boxes = Clip (best_boxes, low, high)
    is_filled = Greater (best_scores, low)
    filled = Cast <to = 1> (is_filled)
    num_detections = ReduceSum (filled)
}}
"""


def convert(
    stage: OneStage, card: ModelCard, quantize: str | None, calibration: Calibration
) -> bytes:
    onnx, tf2onnx = (optional_module(name, "onnx") for name in ("onnx", "tf2onnx"))
    logging.getLogger("tf2onnx").setLevel(logging.ERROR)
    frozen = freeze(lambda image: stage.candidates(*stage.network(image).values()), stage.image)
    with stderr_held_back():
        model = _converted(frozen, tf2onnx)
    nms = stage.nms
    tail = onnx.parser.parse_graph(
        _NMS.format(
            total=nms.max_total,
            per_class=nms.max_per_class,
            iou=nms.iou_threshold,
            least=nms.score_threshold,
        )
    )
    model.graph.node.extend(tail.node)
    model.graph.initializer.extend(tail.initializer)
    del model.graph.output[:]
    model.graph.output.extend(tail.output)
    model.metadata_props.add(key=KEY, value=card.to_json())
    return model.SerializeToString()


def open_file(path: str, card_beside: Callable[[], ModelCard], findings: Findings) -> Runner:
    return OnnxRunner(path)


def has_card(content: bytes) -> bool:
    return bool(_CARD.search(content))


def _converted(frozen: Frozen, tf2onnx: Any) -> Any:
    """Returns the graph as a ModelProto. These are the steps of tf2onnx's `from_graph_def`."""
    inputs, outputs = ["image:0"], [f"{name}:0" for name in frozen.outputs]
    with tf.Graph().as_default():
        simplified = tf2onnx.tf_loader.tf_optimize(inputs, outputs, frozen.graph_def)
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(simplified, name="")
        converted = tf2onnx.tfonnx.process_tf_graph(
            graph,
            opset=_OPSET,
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename={name: name.removesuffix(":0") for name in (*inputs, *outputs)},
        )
    passes = {
        name: functools.partial(_after_collecting, make)
        for name, make in tf2onnx.optimizer._get_optimizers().items()
    }
    return tf2onnx.optimizer.optimize_graph(converted, optimizers=passes).make_model("detector")


def _after_collecting(make_pass: Callable[[], Any]) -> Any:
    """Frees the last pass's graph.

    Each of tf2onnx's two dozen passes leaves a copy of the graph behind, with the weights in it
    twice. It holds reference cycles, and the collector, which counts objects and not bytes, would
    let gigabytes of them pile up.
    """
    gc.collect()
    return make_pass()


class OnnxRunner(FixedSizeRunner):
    """Runs a file of ours. Another program's has outputs that we do not know."""

    def __init__(self, path: str) -> None:
        runtime = optional_module("onnxruntime", "onnx")
        options = runtime.SessionOptions()
        options.intra_op_num_threads, options.log_severity_level = cores(), 4
        try:
            self._session = runtime.InferenceSession(
                files.read(path), options, providers=["CPUExecutionProvider"]
            )
        except Exception as error:  # Its errors share no other base.
            detail = str(error)[:200]
            raise UserError(f"{path} is no whole ONNX model ({detail}). Export it again.") from None
        about = self._session.get_modelmeta().custom_metadata_map.get(KEY)
        if about is None:
            raise UserError(f"{path} was not written by `export`, so its outputs are unknown.")
        self._use(ModelCard.from_json(about, path))

    def _run(self, pixels: NDArray[np.float32]) -> tuple[Any, ...]:
        names = [output.name for output in self._session.get_outputs()]
        values = self._session.run(names, {"image": pixels / HALF_RANGE - 1})
        return from_serving(dict(zip(names, values, strict=True)))[:3]

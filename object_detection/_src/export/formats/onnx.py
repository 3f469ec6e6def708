"""Converts a model to ONNX.

For a one-stage model, tf2onnx converts the network, and ONNX's own NMS op is appended, so that the
graph has no loop. Any other model is converted whole, with its postprocessing.
"""

import dataclasses
import functools
import gc
import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import tensorflow as tf
from numpy.typing import NDArray

from object_detection._src.artifacts.card import KEY, ModelCard
from object_detection._src.base.errors import UserError
from object_detection._src.base.runtime import optional_module
from object_detection._src.export.formats import Calibration, ExportOptions
from object_detection._src.export.freezing import Frozen, freeze
from object_detection._src.export.one_stage import OneStage
from object_detection._src.export.serving import serving_graph
from object_detection._src.inference.runner import DETAIL_KEYS, SERVING_KEYS
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.ops.nms import NonMaxSuppression
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys

_OPSET = 17
# Garbage is collected between tf2onnx's passes only for a graph above this size, because all the
# collections together can take ten seconds.
_LARGE_GRAPH_BYTES = 2**23
# Per-class NMS in ONNX's text syntax. The outputs are padded with zeros to `total` rows.
_NMS = """
nms (float[1, A, 4] boxes, float[1, A, C] scores) => (
    float[1, {total}, 4] detection_boxes, float[1, {total}] detection_scores,
    float[1, {total}] detection_classes, float[1] num_detections
) <
    int64[1] per_class = {{{per_class}}}, int64[1] total = {{{total}}},
    float[1] iou = {{{iou:.9f}}}, float[1] least = {{{least:.9f}}},
    int64[1] zero = {{0}}, int64[1] last = {{-1}}, int64 one = {{1}}, int64 two = {{2}},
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
    is_filled = Greater (detection_scores, low)
    filled = Cast <to = 1> (is_filled)
    labels = Gather <axis = 2> (best, one)
    ids = Add (labels, one)
    classes = Cast <to = 1> (ids)
    detection_classes = Mul (classes, filled)
    sources = Gather <axis = 2> (best, two)
    all_boxes = Squeeze (boxes, zero)
    best_boxes = Gather (all_boxes, sources)
    clipped_boxes = Clip (best_boxes, low, high)
    filled_rows = Unsqueeze (filled, last)
    detection_boxes = Mul (clipped_boxes, filled_rows)
    num_detections = ReduceSum <keepdims = 0> (filled, last)
}}
"""


def convert(
    stage: OneStage, card: ModelCard, options: ExportOptions, calibration: Calibration
) -> bytes:
    """Converts a one-stage model, and returns the ONNX file's bytes. `calibration` is unused."""
    has_details = bool(stage.detector.detail_names)

    def candidates(image: tf.Tensor) -> dict[str, tf.Tensor]:
        raw = stage.network(image)
        outputs = stage.candidates(*raw.values())
        if has_details:  # Masks and keypoints are computed from the raw outputs, after NMS.
            return outputs | raw
        return outputs

    model = _to_onnx(freeze(candidates, stage.image), ["image"])
    if options.nms:
        _join_nms(model, stage.nms)
    if has_details:
        _join_masks_and_keypoints(model, stage)
    return _serialize_with_card(model, card)


def convert_whole(model: Model, card: ModelCard) -> bytes:
    """Converts any model with its pre- and postprocessing, and returns the ONNX file's bytes.

    The graph takes uint8 [1, H, W, 3] of any size, as a SavedModel does.
    """
    outputs = (*SERVING_KEYS, *DETAIL_KEYS)
    frozen = serving_graph(model, shape=[1, None, None, 3], keeps=outputs.__contains__)
    return _serialize_with_card(_to_onnx(frozen, ["image"]), card)


def _serialize_with_card(model: Any, card: ModelCard) -> bytes:
    """Stores `card` (config and class names) in an ONNX model's metadata, and serializes it."""
    model.metadata_props.add(key=KEY, value=card.to_json())
    return model.SerializeToString()


def _join_nms(model: Any, nms: NonMaxSuppression) -> None:
    """Appends NMS to an ONNX model's `boxes` and `scores` outputs, in place.

    The detections replace the model's outputs.
    """
    tail = optional_module("onnx", "onnx").parser.parse_graph(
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


def _join_masks_and_keypoints(model: Any, stage: OneStage) -> None:
    """Appends the subgraph for masks and keypoints to an ONNX model with NMS, in place.

    The subgraph reads the network's raw outputs and the results of NMS by their tensor names.
    """
    total = stage.nms.max_total
    specs = [
        tf.TensorSpec([1, total], tf.int64, "sources"),
        tf.TensorSpec([1, total, 4], name=Keys.detection_boxes),
        *stage.raw_specs,
    ]

    def details(sources: tf.Tensor, boxes: tf.Tensor, *raw: tf.Tensor) -> dict[str, tf.Tensor]:
        found = stage.details(raw, tf.cast(sources, tf.int32), boxes)
        return {f"detection_{name}": values for name, values in found.items()}

    frozen = freeze(details, *specs)
    nodes = {node.name for node in frozen.graph_def.node}
    frozen = dataclasses.replace(frozen, inputs=tuple(x for x in specs if x.name in nodes))
    tail = _to_onnx(frozen, [spec.name for spec in frozen.inputs]).graph
    tail = optional_module("onnx.compose", "onnx").add_prefix_graph(
        tail, "details/", rename_inputs=False, rename_outputs=False
    )
    model.graph.node.extend(tail.node)
    model.graph.initializer.extend(tail.initializer)
    model.graph.output.extend(tail.output)


def _to_onnx(frozen: Frozen, input_names: Sequence[str]) -> Any:
    """Converts a frozen graph to an ONNX ModelProto, whose inputs are named `input_names`.

    This follows the same conversion steps as tf2onnx's `from_graph_def`.
    """
    tf2onnx = optional_module("tf2onnx", "onnx")
    inputs = [f"{spec.name}:0" for spec in frozen.inputs]
    outputs = [f"{name}:0" for name in frozen.outputs]
    _allow_inlining(frozen.graph_def)
    with tf.Graph().as_default():
        simplified = tf2onnx.tf_loader.tf_optimize(inputs, outputs, frozen.graph_def)
    with tf.Graph().as_default() as graph:
        tf.graph_util.import_graph_def(simplified, name="")
        converted = tf2onnx.tfonnx.process_tf_graph(
            graph,
            opset=_OPSET,
            custom_op_handlers={"CropAndResize": (_as_grid_sample, []), "Erfc": (_as_erf, [])},
            input_names=inputs,
            output_names=outputs,
            tensors_to_rename=dict(
                zip(inputs + outputs, [*input_names, *frozen.outputs], strict=True)
            ),
        )
    passes = tf2onnx.optimizer._get_optimizers()
    if simplified.ByteSize() > _LARGE_GRAPH_BYTES:
        passes = {name: functools.partial(_after_collecting, make) for name, make in passes.items()}
    model = tf2onnx.optimizer.optimize_graph(converted, optimizers=passes).make_model("detector")
    _check_converted(model)
    return model


def _allow_inlining(graph_def: Any) -> None:
    """Unmarks a graph's XLA functions, in place, because tf2onnx converts only inlined functions.

    Keras wraps each grouped convolution, as in ConvNeXt, in such a function.
    """
    functions = graph_def.library.function
    bodies = [function.node_def for function in functions]
    for holder in itertools.chain(graph_def.node, functions, *bodies):
        if "_XlaMustCompile" in holder.attr:
            del holder.attr["_XlaMustCompile"]
            holder.attr.pop("_noinline", None)


def _check_converted(model: Any) -> None:
    """Raises `UserError` if tf2onnx left an op unconverted, as it may for a user's backbone."""
    definitions = optional_module("onnx.defs", "onnx")
    for node in model.graph.node:
        if not definitions.has(node.op_type, node.domain):
            raise UserError(
                f"The model's op {node.name} is a {node.op_type}, which ONNX lacks. "
                "Replace the layer that uses it, or export a SavedModel."
            )


def _as_erf(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """Converts an Erfc node, as in TensorFlow's GELU, to 1 - Erf. This is a tf2onnx op handler."""
    error_function = graph.make_node("Erf", node.input[:])
    one = graph.make_const(f"{name}/one", np.ones((), np.float32))
    node.type = "Sub"
    graph.replace_inputs(node, [one.output[0], error_function.output[0]])


def _as_grid_sample(graph: Any, node: Any, name: str, arguments: Any) -> None:
    """Converts a CropAndResize node to one GridSample that crops all regions of a single image.

    This is a tf2onnx op handler. tf2onnx's own handler loops over the regions, with an op that
    OpenVINO lacks.
    """
    features, boxes, _, _ = node.input
    height, width = node.inputs[3].get_tensor_value()
    y_fractions, x_fractions = np.meshgrid(
        *(np.linspace(0, 1, n) if n > 1 else [0.5] for n in (height, width)), indexing="ij"
    )
    # Each sampling point's x and y are weighted sums of its box's ymin, xmin, ymax and xmax.
    edge_weights = np.zeros((4, height, width, 2), np.float32)
    edge_weights[[1, 3], ..., 0] = (1 - x_fractions, x_fractions)
    edge_weights[[0, 2], ..., 1] = (1 - y_fractions, y_fractions)

    numbers = itertools.count()

    def add(kind: str, *inputs: str | NDArray[Any], **attributes: Any) -> str:
        """Adds a node, and returns its output's name. An input is a tensor name or a constant."""
        names = []
        for value in inputs:
            if isinstance(value, str):
                names.append(value)
            else:
                names.append(graph.make_const(f"{name}/{next(numbers)}", value).output[0])
        return graph.make_node(kind, names, attr=attributes).output[0]

    # GridSample's coordinates run from -1 to 1, and the boxes' from 0 to 1.
    doubled = add("MatMul", boxes, 2 * edge_weights.reshape(4, -1))
    points = add("Sub", doubled, np.ones(1, np.float32))
    grid = add("Reshape", points, np.array([1, -1, width, 2], np.int64))
    channels_first = add("Transpose", features, perm=[0, 3, 1, 2])
    crops = add("GridSample", channels_first, grid, align_corners=1)
    shape = np.array([-1, height, width, graph.get_shape(features)[3]], np.int64)
    channels_last = add("Transpose", crops, perm=[0, 2, 3, 1])
    result = add("Reshape", channels_last, shape)
    node.type = "Identity"
    node.attr.clear()
    graph.replace_inputs(node, [result])


def _after_collecting(make_pass: Callable[[], Any]) -> Any:
    """Runs the garbage collector, and then creates a tf2onnx optimizer pass.

    Each of tf2onnx's two dozen passes leaves behind a copy of the graph, which contains two copies
    of the weights. Reference cycles keep these graphs alive until the garbage collector runs.
    Python's collector counts objects and not bytes, so on its own it would let gigabytes of copies
    pile up.
    """
    gc.collect()
    return make_pass()

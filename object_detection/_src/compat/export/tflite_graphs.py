"""Builds the graphs of upstream's `export_tflite_ssd_graph` and `export_tflite_graph_tf2`.

Users then convert these graphs to TFLite themselves.
"""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.export.freezing import Frozen, freeze
from object_detection._src.export.graph_edits import without_default_attributes
from object_detection._src.export.one_stage import LEAST_SCORE, OneStage
from object_detection._src.export.saved_models import save
from object_detection._src.inference.tflite_runner import DETECTION_OP
from object_detection._src.models.parts.dense import DenseNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.box_coder import BoxCoder

_RAW_OUTPUTS = ("raw_outputs/box_encodings", "raw_outputs/class_predictions", "anchors")


@dataclass(frozen=True)
class PostProcessing:
    """The options of TFLite's detection op, `TFLite_Detection_PostProcess`."""

    max_detections: int
    use_regular_nms: bool
    max_classes_per_detection: int = 1
    detections_per_class: int = 100


def tf1_graph(stage: OneStage, given: PostProcessing | None) -> Any:
    """Returns the GraphDef that upstream's `export_tflite_ssd_graph` writes for an SSD.

    `given` holds the options of TFLite's detection op. If it is None, the graph has no such op, and
    ends in box encodings, class scores and anchors.
    """
    if not isinstance(stage.detector, DenseNetwork):
        raise UserError(
            "This script exports only SSD models. For CenterNet, use export_tflite_graph_tf2."
        )
    raw = _raw_graph(stage, "normalized_input_image_tensor", given)
    graph_def = without_default_attributes(raw.graph_def)
    if given is not None:
        node = graph_def.node.add(name=DETECTION_OP, op=DETECTION_OP, input=_RAW_OUTPUTS)
        for name, value in _detection_op_attributes(stage, given).items():
            node.attr[name].CopyFrom(value)
        node.attr["_output_quantized"].b = True
        node.attr["_support_output_type_float_in_quantized_op"].b = True
        node.attr["_output_types"].list.type.extend([tf.float32.as_datatype_enum] * 4)
    return graph_def


def write_tf2_graph(
    stage: OneStage, given: PostProcessing, folder: str, *, keypoints: bool
) -> None:
    """Writes the SavedModel that upstream's `export_tflite_graph_tf2` writes.

    Its outputs are boxes, classes, scores and the number of detections.

    Args:
        stage: The single-stage detector to export, such as an SSD or a CenterNet.
        given: The options of TFLite's detection op.
        folder: The SavedModel's folder.
        keypoints: Whether to output a CenterNet's keypoints and keypoint scores too.
    """
    if isinstance(stage.detector, DenseNetwork):
        detect = _with_custom_op(stage, given)
    else:
        detect = _with_plain_ops(stage, given, keypoints)

    def serve(input: tf.Tensor) -> tuple[tf.Tensor, ...]:
        # Scripts for devices infer the outputs' order from "StatefulPartitionedCall" in the output
        # names. Only a function that uses a variable gets such names.
        module.state.read_value()
        return tuple(detect(input))[::-1]

    module = tf.Module()
    module.state = tf.Variable(0.0, trainable=False)
    module.serve = tf.function(
        serve, [tf.TensorSpec(stage.image.shape, name="input")], autograph=False
    )
    save(module, module.serve, folder)


def _with_custom_op(stage: OneStage, options: PostProcessing) -> Any:
    """Returns a function that maps an image to detections by using TFLite's detection op.

    The function ends in a placeholder that the TFLite converter replaces with the custom op
    `TFLite_Detection_PostProcess`.
    """
    raw = _raw_graph(stage, "image", options)
    limit = options.max_detections
    signature = tf.compat.v1.NameAttrList(
        name=DETECTION_OP, attr=_detection_op_attributes(stage, options)
    )

    # The converter replaces this function with the op, and uses only its output shapes.
    @tf.function(experimental_implements=str(signature), autograph=False)
    def placeholder(box_encodings: tf.Tensor, scores: tf.Tensor, anchors: tf.Tensor) -> Any:
        return tuple(map(tf.zeros, ([1, limit, 4], [1, limit], [1, limit], [1])))

    return lambda image: placeholder(*raw(image).values())


def _with_plain_ops(stage: OneStage, options: PostProcessing, keypoints: bool) -> Any:
    """Returns a function from an image to its top detections, without TFLite's detection op."""

    def detect(image: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = stage.predict(stage.detector.normalize(image))
        found = stage.detector.top_detections(outputs, options.max_detections)
        results = {key: getattr(found, key) for key in ("boxes", "classes", "scores", "counts")}
        if keypoints:
            details = stage.detector.details_at(outputs, found.sources, found.classes)
            results |= {key: details[key] for key in ("keypoints", "keypoint_scores")}
        return {key: tf.cast(x, tf.float32) for key, x in results.items()}

    frozen = freeze(detect, stage.image)
    return lambda image: frozen(image).values()


def _raw_graph(stage: OneStage, input_name: str, options: PostProcessing | None) -> Frozen:
    """Freezes the graph from a normalized image to the inputs of TFLite's detection op.

    Those inputs are box encodings, class scores and anchors. `options` are the op's options, or
    None if no op will follow.
    """
    threshold = stage.nms.score_threshold
    # With fast NMS the op gets no score threshold (see `_detection_op_attributes`), so the graph
    # applies it. A graph with fake quantization cannot: the extra op would have no measured range.
    applies_threshold = options and not options.use_regular_nms and not stage.rounds

    def raw(normalized: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = stage.predict(normalized)
        scores = stage.detector.decoding.to_scores(outputs.logits)
        if applies_threshold and threshold > LEAST_SCORE:
            scores = tf.compat.v1.where(scores >= threshold, scores, tf.zeros(scores.shape))
        anchors = tf.concat(box_ops.to_centers(outputs.anchors), axis=1)
        box_encodings = outputs.box_encodings
        if not isinstance(stage.detector.decoding.coder, BoxCoder):  # The op's only encoding.
            box_encodings = BoxCoder().encode(stage.detector.decode(outputs)[0], outputs.anchors)
        return dict(zip(_RAW_OUTPUTS, (box_encodings, scores, anchors), strict=True))

    unfolded_ops: list[str] = []
    if stage.rounds:
        unfolded_ops.append("FakeQuantWithMinMaxVars")
    return freeze(raw, tf.TensorSpec(stage.image.shape, name=input_name), keeps=unfolded_ops)


def _detection_op_attributes(stage: OneStage, options: PostProcessing) -> dict[str, Any]:
    """Returns the attributes of TFLite's detection op, as `AttrValue` messages by name."""
    coder = stage.detector.decoding.coder
    if not isinstance(coder, BoxCoder):
        coder = BoxCoder()
    scales = zip("yxhw", (*coder.center_scales, *coder.size_scales), strict=True)
    # Fast NMS leaves stale memory in the rows that it does not fill, and most scripts ignore the
    # count. Without a score threshold it fills every row.
    score_threshold = 0.0
    if options.use_regular_nms:
        score_threshold = float(stage.nms.score_threshold)
    values = vars(options) | {
        "num_classes": stage.detector.num_classes,
        "nms_score_threshold": score_threshold,
        "nms_iou_threshold": float(stage.nms.iou_threshold),
        **{f"{axis}_scale": float(scale) for axis, scale in scales},
    }
    field_by_type = {bool: "b", int: "i", float: "f"}
    return {
        name: tf.compat.v1.AttrValue(**{field_by_type[type(value)]: value})
        for name, value in values.items()
    }

"""The graphs of upstream's two TFLite scripts, which users then convert themselves."""

from dataclasses import dataclass
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.export.freezing import Frozen, freeze
from object_detection._src.export.graph_edits import without_default_attributes
from object_detection._src.export.one_stage import LEAST_SCORE, OneStage
from object_detection._src.export.saved_models import save
from object_detection._src.inference.tflite_runner import DETECTION_OP
from object_detection._src.models.dense import DenseNetwork
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.box_coder import BoxCoder

_RAW = ("raw_outputs/box_encodings", "raw_outputs/class_predictions", "anchors")


@dataclass(frozen=True)
class PostProcessing:
    """The options of TFLite's detection op."""

    max_detections: int
    use_regular_nms: bool
    max_classes_per_detection: int = 1
    detections_per_class: int = 100


def tf1_graph(stage: OneStage, given: PostProcessing | None) -> Any:
    """Returns a GraphDef, which ends in raw outputs if no post-processing is given."""
    if not isinstance(stage.detector, DenseNetwork):
        raise UserError("This script takes SSDs only. For CenterNet, use export_tflite_graph_tf2.")
    raw = _raw_graph(stage, "normalized_input_image_tensor", given)
    graph_def = without_default_attributes(raw.graph_def)
    if given is not None:
        node = graph_def.node.add(name=DETECTION_OP, op=DETECTION_OP, input=_RAW)
        for name, value in _attributes(stage, given).items():
            node.attr[name].CopyFrom(value)
        node.attr["_output_quantized"].b = node.attr[
            "_support_output_type_float_in_quantized_op"
        ].b = True
        node.attr["_output_types"].list.type.extend([tf.float32.as_datatype_enum] * 4)
    return graph_def


def write_tf2_graph(
    stage: OneStage, given: PostProcessing, folder: str, *, keypoints: bool
) -> None:
    """Its outputs are boxes, classes, scores, their count and any `keypoints` and their scores."""
    if isinstance(stage.detector, DenseNetwork):
        detect = _with_custom_op(stage, given)
    else:
        detect = _with_plain_ops(stage, given, keypoints)

    def serve(input: tf.Tensor) -> tuple[tf.Tensor, ...]:
        # Scripts for devices tell the outputs' order by "StatefulPartitionedCall" in their names,
        # which only a function with a variable gets.
        module.state.read_value()
        return tuple(detect(input))[::-1]

    module = tf.Module()
    module.state = tf.Variable(0.0, trainable=False)
    module.serve = tf.function(
        serve, [tf.TensorSpec(stage.image.shape, name="input")], autograph=False
    )
    save(module, module.serve, folder)


def _with_custom_op(stage: OneStage, given: PostProcessing) -> Any:
    raw, limit = _raw_graph(stage, "image", given), given.max_detections
    signature = tf.compat.v1.NameAttrList(name=DETECTION_OP, attr=_attributes(stage, given))

    # The converter replaces this function by the op, and uses nothing of it but the shapes.
    @tf.function(experimental_implements=str(signature), autograph=False)
    def placeholder(box_encodings: tf.Tensor, scores: tf.Tensor, anchors: tf.Tensor) -> Any:
        return tuple(map(tf.zeros, ([1, limit, 4], [1, limit], [1, limit], [1])))

    return lambda image: placeholder(*raw(image).values())


def _with_plain_ops(stage: OneStage, given: PostProcessing, keypoints: bool) -> Any:
    def detect(image: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = stage.predict(stage.detector.normalize(image))
        found = stage.detector.top_detections(outputs, given.max_detections)
        results = {key: getattr(found, key) for key in ("boxes", "classes", "scores", "counts")}
        if keypoints:
            details = stage.detector.details_at(outputs, found.sources, found.classes)
            results |= {key: details[key] for key in ("keypoints", "keypoint_scores")}
        return {key: tf.cast(x, tf.float32) for key, x in results.items()}

    frozen = freeze(detect, stage.image)
    return lambda image: frozen(image).values()


def _raw_graph(stage: OneStage, input_name: str, given: PostProcessing | None) -> Frozen:
    """Returns the graph up to the detection op, which `given` describes if there is one."""
    threshold = stage.nms.score_threshold
    # The fast kind of op gets no threshold: see `_attributes`. A graph with quantization ranges
    # can take no further op, as none was measured for it.
    applies_threshold = given and not given.use_regular_nms and not stage.rounds

    def raw(normalized: tf.Tensor) -> dict[str, tf.Tensor]:
        outputs = stage.predict(normalized)
        scores = stage.detector.decoding.to_scores(outputs.logits)
        if applies_threshold and threshold > LEAST_SCORE:
            scores = tf.compat.v1.where(scores >= threshold, scores, tf.zeros(scores.shape))
        anchors = tf.concat(box_ops.to_centers(outputs.anchors), axis=1)
        box_encodings = outputs.box_encodings
        if not isinstance(stage.detector.decoding.coder, BoxCoder):  # The op knows no other.
            box_encodings = BoxCoder().encode(stage.detector.decode(outputs)[0], outputs.anchors)
        return dict(zip(_RAW, (box_encodings, scores, anchors), strict=True))

    return freeze(
        raw,
        tf.TensorSpec(stage.image.shape, name=input_name),
        keeps=["FakeQuantWithMinMaxVars"] * stage.rounds,
    )


def _attributes(stage: OneStage, given: PostProcessing) -> dict[str, Any]:
    coder, kinds = stage.detector.decoding.coder, {bool: "b", int: "i", float: "f"}
    coder = coder if isinstance(coder, BoxCoder) else BoxCoder()
    scales = zip("yxhw", (*coder.center_scales, *coder.size_scales), strict=True)
    options = vars(given) | {
        "num_classes": stage.detector.num_classes,
        # The fast kind leaves stale memory in the rows that it does not fill, and most scripts
        # ignore the count. Without a threshold it fills every row.
        "nms_score_threshold": float(stage.nms.score_threshold) if given.use_regular_nms else 0.0,
        "nms_iou_threshold": float(stage.nms.iou_threshold),
        **{f"{axis}_scale": float(scale) for axis, scale in scales},
    }
    return {key: tf.compat.v1.AttrValue(**{kinds[type(v)]: v}) for key, v in options.items()}

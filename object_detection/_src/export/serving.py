"""Builds a detector's serving graph, with the inputs and outputs of upstream's exports."""

from collections.abc import Callable, Iterator

import tensorflow as tf

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.export.freezing import Frozen, freeze
from object_detection._src.export.graph_edits import renamed
from object_detection._src.inference.runner import DETAIL_KEYS
from object_detection._src.loading.graph_runner import INPUT_TYPES
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.dict_model import DictModel
from object_detection._src.models.parts.dense import DenseNetwork
from object_detection._src.models.parts.heads import SharedHeads
from object_detection._src.models.prediction_dicts import CODES, LOGITS, Tensors
from object_detection._src.ops import boxes as box_ops
from object_detection._src.structures.class_ids import ids_of_columns
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys

_NOT_PADDED_WITH_ZEROS = {
    Keys.detection_classes,
    Keys.detection_multiclass_scores,
    Keys.detection_anchor_indices,
    *DETAIL_KEYS,
}


def check_input_type(input_type: str) -> None:
    """Raises `UserError` unless `input_type` is a key of `INPUT_TYPES`."""
    if input_type not in INPUT_TYPES:
        raise UserError(
            f"The input type {input_type!r} is not supported."
            f"{did_you_mean(input_type, INPUT_TYPES)} Use one of {', '.join(INPUT_TYPES)}."
        )


def serving_graph(
    model: Model,
    input_type: str = "image_tensor",
    shape: list[int | None] | None = None,
    keeps: Callable[[str], bool] = lambda output: True,
    *,
    pads_as_upstream: bool = False,
) -> Frozen:
    """Freezes a detector's preprocessing, network and postprocessing into one graph.

    All outputs are float32, and classes count from 1.

    Args:
        model: The detector.
        input_type: A key of `INPUT_TYPES`. It is also the name of the input node.
        shape: The input's shape, in place of the input type's default.
        keeps: Takes an output's name, and returns whether the graph should have that output.
        pads_as_upstream: Whether the padding rows after `num_detections` have class 1, as in
            upstream's exports. Otherwise the padding rows are all zeros.
    """
    wrapped = DictModel(model, training=False)
    names: dict[str, str] = {}  # New names for the heads' nodes, collected during tracing.

    def preprocess_one(encoded: tf.Tensor) -> tuple[tf.Tensor, ...]:
        if input_type == "tf_example":
            features = {"image/encoded": tf.io.FixedLenFeature([], tf.string)}
            encoded = tf.io.parse_single_example(encoded, features)["image/encoded"]
        image = tf.io.decode_image(encoded, channels=3, expand_animations=False)
        image.set_shape([None, None, 3])
        return tuple(x[0] for x in wrapped.preprocess(image[tf.newaxis]))

    def detect(inputs: tf.Tensor) -> dict[str, tf.Tensor]:
        if inputs.dtype == tf.string:
            types = (tf.float32, tf.int32)
            images, shapes = tf.map_fn(preprocess_one, inputs, fn_output_signature=types)
        else:
            images, shapes = wrapped.preprocess(inputs)
        predictions = wrapped.predict(images, shapes)
        if isinstance(model.detector, DenseNetwork):
            names.update(_head_names(model.detector, predictions))
        with tf.name_scope("Postprocessor"):
            found = wrapped.postprocess(predictions, shapes)
            found[Keys.detection_classes] = ids_of_columns(found[Keys.detection_classes])
        outputs = {key: tf.cast(x, tf.float32) for key, x in found.items() if keeps(key)}
        if not pads_as_upstream:
            is_filled = box_ops.area(found[Keys.detection_boxes]) > 0
            for key in sorted(outputs.keys() & _NOT_PADDED_WITH_ZEROS):
                outputs[key] = zeroed_padding(outputs[key], is_filled)
        return outputs

    default_shape, dtype = INPUT_TYPES[input_type]
    frozen = freeze(detect, tf.TensorSpec(shape or default_shape, dtype, input_type))
    return renamed(frozen, names)


def zeroed_padding(values: tf.Tensor, is_filled: tf.Tensor) -> tf.Tensor:
    """Sets the rows of float32 `values` [B, M, ...] to zero where `is_filled` [B, M] is False."""
    factors = tf.cast(is_filled, tf.float32)
    for _ in range(values.shape.rank - 2):
        factors = tf.expand_dims(factors, -1)
    return values * factors


def _head_names(detector: DenseNetwork, predictions: Tensors) -> Iterator[tuple[str, str]]:
    """Yields (current name, upstream's name) for each prediction head's Conv2D and BiasAdd nodes.

    The caller renames these nodes, because OpenCV's conversion script finds the heads by the node
    names in upstream's exports.
    """
    is_shared = isinstance(detector.heads, SharedHeads)
    box_head = "BoxPredictor" if is_shared else "BoxEncodingPredictor"
    for key, head in ((CODES, box_head), (LOGITS, "ClassPredictor")):
        concat = predictions[key].op
        if concat.type != "ConcatV2":
            continue
        for level, level_output in enumerate(concat.inputs[:-1]):
            if is_shared:
                scope = f"{SharedHeads.SCOPE}_{level}".removesuffix("_0")
            else:
                scope = f"BoxPredictor_{level}"
            bias_add = level_output.op.inputs[0].op
            yield bias_add.name, f"{scope}/{head}/BiasAdd"
            yield bias_add.inputs[0].op.name, f"{scope}/{head}/Conv2D"

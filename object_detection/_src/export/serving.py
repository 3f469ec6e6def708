"""A whole detector as one function, with the inputs and outputs of upstream's exports."""

from collections.abc import Callable, Iterator

import tensorflow as tf

from object_detection._src.base.errors import UserError, did_you_mean
from object_detection._src.base.standard_fields import DetectionResultFields as Keys
from object_detection._src.export.freezing import Frozen, freeze
from object_detection._src.export.graph_edits import renamed
from object_detection._src.inference.runner import DETAIL_KEYS
from object_detection._src.models.builders.detector_builder import Model
from object_detection._src.models.dense import DenseNetwork
from object_detection._src.models.dict_model import DictModel
from object_detection._src.models.heads import SharedHeads
from object_detection._src.models.prediction_dicts import CODES, LOGITS, Tensors
from object_detection._src.ops import boxes as box_ops

_IMAGES = [None, None, None, 3]
_NOT_PADDED_WITH_ZEROS = {
    Keys.detection_classes,
    Keys.detection_multiclass_scores,
    Keys.detection_anchor_indices,
    *DETAIL_KEYS,
}
INPUT_TYPES = {
    "image_tensor": (_IMAGES, tf.uint8),
    "float_image_tensor": (_IMAGES, tf.float32),
    "encoded_image_string_tensor": ([None], tf.string),
    "tf_example": ([None], tf.string),
}


def check_input_type(input_type: str) -> None:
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
    """Freezes a detector. Its input has its type's name, and all outputs are float32.

    Classes count from 1. Rows past `num_detections` are zeros, unless it `pads_as_upstream`, whose
    exports have the class 1 there.
    """
    wrapped, names = DictModel(model, training=False), dict[str, str]()

    def preprocess_one(encoded: tf.Tensor) -> tuple[tf.Tensor, ...]:
        if input_type == "tf_example":
            features = {"image/encoded": tf.io.FixedLenFeature([], tf.string)}
            encoded = tf.io.parse_single_example(encoded, features)["image/encoded"]
        image = tf.io.decode_image(encoded, channels=3, expand_animations=False)
        image.set_shape(_IMAGES[1:])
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
            found[Keys.detection_classes] += 1
        outputs = {key: tf.cast(x, tf.float32) for key, x in found.items() if keeps(key)}
        if not pads_as_upstream:
            is_filled = box_ops.area(found[Keys.detection_boxes]) > 0
            for key in sorted(outputs.keys() & _NOT_PADDED_WITH_ZEROS):
                outputs[key] = zeroed_padding(outputs[key], is_filled)
        return outputs

    usual, dtype = INPUT_TYPES[input_type]
    return renamed(freeze(detect, tf.TensorSpec(shape or usual, dtype, input_type)), names)


def zeroed_padding(values: tf.Tensor, is_filled: tf.Tensor) -> tf.Tensor:
    """Takes float32 [B, M, ...] and bool [B, M]. Returns zeros in the rows that are not filled."""
    factors = tf.cast(is_filled, tf.float32)
    for _ in range(values.shape.rank - 2):
        factors = tf.expand_dims(factors, -1)
    return values * factors


def _head_names(detector: DenseNetwork, predictions: Tensors) -> Iterator[tuple[str, str]]:
    """Pairs the heads' last nodes with upstream's names, by which OpenCV's script finds them."""
    is_shared = isinstance(detector.heads, SharedHeads)
    boxes = "BoxPredictor" if is_shared else "BoxEncodingPredictor"
    for key, head in ((CODES, boxes), (LOGITS, "ClassPredictor")):
        if (joined := predictions[key].op).type != "ConcatV2":
            continue
        for level, rows in enumerate(joined.inputs[:-1]):
            scope = f"{SharedHeads.SCOPE if is_shared else 'BoxPredictor'}_{level}"
            scope = scope.removesuffix("_0") if is_shared else scope
            biased = rows.op.inputs[0].op
            yield biased.name, f"{scope}/{head}/BiasAdd"
            yield biased.inputs[0].op.name, f"{scope}/{head}/Conv2D"

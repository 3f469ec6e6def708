"""Decodes `tf.train.Example` records with TensorFlow ops.

Unlike the trainer's input pipeline, this decoder neither validates nor repairs the records.
"""

import math
import os
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.base.standard_fields import InputDataFields as Keys
from object_detection._src.config.label_map import read_label_map
from object_detection.protos import input_reader_pb2

# These tables map each output key to the name of its feature, without the prefix "image/".
_STRING_FEATURES = {Keys.source_id: "source_id", Keys.key: "key/sha256", Keys.filename: "filename"}
_LIST_FEATURES = {
    Keys.groundtruth_classes: ("object/class/label", tf.int64),
    Keys.groundtruth_area: ("object/area", tf.float32),
    Keys.groundtruth_is_crowd: ("object/is_crowd", tf.int64),
    Keys.groundtruth_difficult: ("object/difficult", tf.int64),
    Keys.groundtruth_group_of: ("object/group_of", tf.int64),
    Keys.groundtruth_weights: ("object/weight", tf.float32),
    Keys.groundtruth_image_classes: ("class/label", tf.int64),
    Keys.groundtruth_image_confidences: ("class/confidence", tf.float32),
    Keys.groundtruth_verified_neg_classes: ("neg_category_ids", tf.int64),
    Keys.groundtruth_not_exhaustive_classes: ("not_exhaustive_category_ids", tf.int64),
}
_CLASS_TEXT_FEATURES = {
    Keys.groundtruth_classes: "object/class/text",
    Keys.groundtruth_image_classes: "class/text",
}


class TfExampleDecoder:
    """Decodes a serialized `tf.train.Example` to a dict of tensors keyed by `InputDataFields`.

    With a label map, class ids are looked up from the record's class texts if it has any, and an
    unknown text gives -1. Both `name` and `display_name` are matched, whatever `use_display_name`.

    Example:
        dataset = tf.data.TFRecordDataset("train.record").map(TfExampleDecoder().decode)
    """

    def __init__(
        self,
        load_instance_masks: bool = False,
        instance_mask_type: int = input_reader_pb2.NUMERICAL_MASKS,
        label_map_proto_file: str | None = None,
        use_display_name: bool = False,
        dct_method: str = "",
        num_keypoints: int = 0,
        num_additional_channels: int = 0,
        **others: Any,
    ) -> None:
        others["num_additional_channels"] = num_additional_channels
        unsupported = [name for name, value in others.items() if value]
        if unsupported:
            raise UserError(f"{', '.join(unsupported)}: this is not supported. Leave it out.")
        self._mask_type = instance_mask_type if load_instance_masks else None
        self._dct_method = dct_method
        self._num_keypoints = num_keypoints
        self._ids: tuple[list[str], list[int]] | None = None  # The class texts, and their ids.
        if label_map_proto_file:
            ids = read_label_map(os.fspath(label_map_proto_file)).ids_by_text()
            self._ids = list(ids), list(ids.values())

    @tf.autograph.experimental.do_not_convert
    def decode(self, tf_example_string_tensor: tf.Tensor) -> dict[str, tf.Tensor]:
        """Decodes one serialized record to a dict of tensors keyed by `InputDataFields`.

        The image is uint8 [H, W, 3], and the boxes are [N, 4] in normalized ymin, xmin, ymax, xmax.
        If requested, masks are float32 [N, H, W], and keypoints are [N, K, 2] in normalized y and
        x, with NaN where the visibility is 0.
        """
        record = tf.reshape(tf_example_string_tensor, [])

        def read(name: str, dtype: tf.DType | None = None) -> tf.Tensor:
            """Parses the feature image/`name` as a vector of `dtype`, or by default as a string."""
            key = f"image/{name}"
            if dtype:
                sparse = tf.io.parse_single_example(record, {key: tf.io.VarLenFeature(dtype)})[key]
                return sparse.values
            scalar_feature = tf.io.FixedLenFeature([], tf.string, "")
            return tf.io.parse_single_example(record, {key: scalar_feature})[key]

        tensors = {key: read(name) for key, name in _STRING_FEATURES.items()}
        tensors |= {key: read(*feature) for key, feature in _LIST_FEATURES.items()}
        image = self._decode_image(read("encoded"))
        size = tf.shape(image)[:2]
        tensors[Keys.image] = image
        tensors[Keys.original_image_spatial_shape] = size
        edges = [
            read(f"object/bbox/{edge}", tf.float32) for edge in ("ymin", "xmin", "ymax", "xmax")
        ]
        tensors[Keys.groundtruth_boxes] = tf.stack(edges, axis=1)
        ones = tf.ones_like(edges[0])
        tensors[Keys.groundtruth_is_crowd] = tensors[Keys.groundtruth_is_crowd] != 0
        tensors[Keys.groundtruth_weights] = _default_if_empty(
            tensors[Keys.groundtruth_weights], ones
        )
        if self._ids:
            for key, name in _CLASS_TEXT_FEATURES.items():
                ids_from_texts = self._class_ids(read(name, tf.string))
                tensors[key] = _default_if_empty(ids_from_texts, tensors[key])
        if self._mask_type is not None:
            if self._mask_type == input_reader_pb2.PNG_MASKS:
                pngs = read("object/mask", tf.string)
                spec = tf.TensorSpec([None, None, 1], tf.uint8)
                masks = tf.map_fn(lambda x: tf.io.decode_png(x, 1), pngs, fn_output_signature=spec)
            else:
                masks = read("object/mask", tf.float32)
            masks = tf.reshape(masks > 0, [-1, size[0], size[1]])
            tensors[Keys.groundtruth_instance_masks] = tf.cast(masks, tf.float32)
            weights = read("object/mask/weight", tf.float32)
            tensors[Keys.groundtruth_instance_mask_weights] = _default_if_empty(weights, ones)
        count = self._num_keypoints
        if count:
            points = tf.stack([read(f"object/keypoint/{axis}", tf.float32) for axis in "yx"], 1)
            flags = read("object/keypoint/visibility", tf.int64) > 0
            is_visible = _default_if_empty(flags, tf.ones_like(points[:, 0], tf.bool))
            points = tf.where(is_visible[:, tf.newaxis], points, math.nan)
            tensors[Keys.groundtruth_keypoints] = tf.reshape(points, [-1, count, 2])
            tensors[Keys.groundtruth_keypoint_visibilities] = tf.reshape(is_visible, [-1, count])
        return tensors

    def _decode_image(self, encoded: tf.Tensor) -> tf.Tensor:
        image = tf.cond(
            tf.io.is_jpeg(encoded),
            lambda: tf.io.decode_jpeg(encoded, 3, dct_method=self._dct_method),
            lambda: tf.io.decode_image(encoded, 3, expand_animations=False),
        )
        return tf.ensure_shape(image, [None, None, 3])

    def _class_ids(self, texts: tf.Tensor) -> tf.Tensor:
        """Returns the label map's id for each class text in `texts` [N], or -1 if it is unknown."""
        assert self._ids is not None
        names, ids = self._ids
        is_match = tf.equal(texts[:, tf.newaxis], names)
        return tf.reduce_max(tf.where(is_match, tf.cast(ids, tf.int64), -1), 1)


def _default_if_empty(values: tf.Tensor, default: tf.Tensor) -> tf.Tensor:
    return tf.cond(tf.size(values) > 0, lambda: values, lambda: default)

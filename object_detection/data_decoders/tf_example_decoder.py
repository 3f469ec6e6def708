"""Decodes records with TensorFlow's own ops. Unlike the trainer, it checks and mends nothing."""

import math
import os
from typing import Any

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.base.standard_fields import InputDataFields as Keys
from object_detection._src.config.label_map import read_label_map
from object_detection.protos import input_reader_pb2

_TEXTS = {Keys.source_id: "source_id", Keys.key: "key/sha256", Keys.filename: "filename"}
_LISTS = {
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
_CLASS_TEXTS = {
    Keys.groundtruth_classes: "object/class/text",
    Keys.groundtruth_image_classes: "class/text",
}


class TfExampleDecoder:
    """Turns a serialized `tf.train.Example` into tensors, under `InputDataFields`' keys.

    With a label map, a class's text counts before its number, and unknown text gives -1. Both its
    names and its display names are looked up, whatever `use_display_name`.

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
        if names := [name for name, value in others.items() if value]:
            raise UserError(f"{', '.join(names)}: this is not supported. Leave it out.")
        self._mask_type = instance_mask_type if load_instance_masks else None
        self._dct_method, self._num_keypoints, self._ids = dct_method, num_keypoints, None
        if label_map_proto_file:
            ids = read_label_map(os.fspath(label_map_proto_file)).ids_by_text()
            self._ids = list(ids), list(ids.values())

    @tf.autograph.experimental.do_not_convert
    def decode(self, tf_example_string_tensor: tf.Tensor) -> dict[str, tf.Tensor]:
        """Gives a uint8 image [H, W, 3], and boxes [N, 4] as fractions of it."""
        record = tf.reshape(tf_example_string_tensor, [])

        def read(name: str, dtype: tf.DType | None = None) -> tf.Tensor:
            """A list of a type, or without one a text."""
            kind = tf.io.VarLenFeature(dtype) if dtype else tf.io.FixedLenFeature([], tf.string, "")
            (value,) = tf.io.parse_single_example(record, {f"image/{name}": kind}).values()
            return value.values if dtype else value

        found = {key: read(name) for key, name in _TEXTS.items()}
        found |= {key: read(*feature) for key, feature in _LISTS.items()}
        found[Keys.image] = image = self._image(read("encoded"))
        found[Keys.original_image_spatial_shape] = size = tf.shape(image)[:2]
        edges = [read(f"object/bbox/{x}", tf.float32) for x in ("ymin", "xmin", "ymax", "xmax")]
        found[Keys.groundtruth_boxes], ones = tf.stack(edges, axis=1), tf.ones_like(edges[0])
        found[Keys.groundtruth_is_crowd] = found[Keys.groundtruth_is_crowd] != 0
        found[Keys.groundtruth_weights] = _either(found[Keys.groundtruth_weights], ones)
        for key, name in _CLASS_TEXTS.items() if self._ids else ():
            found[key] = _either(self._ids_of(read(name, tf.string)), found[key])
        if self._mask_type is not None:
            if self._mask_type == input_reader_pb2.PNG_MASKS:
                pngs, spec = (
                    read("object/mask", tf.string),
                    tf.TensorSpec([None, None, 1], tf.uint8),
                )
                masks = tf.map_fn(lambda x: tf.io.decode_png(x, 1), pngs, fn_output_signature=spec)
            else:
                masks = read("object/mask", tf.float32)
            masks = tf.reshape(masks > 0, [-1, size[0], size[1]])
            found[Keys.groundtruth_instance_masks] = tf.cast(masks, tf.float32)
            weights = read("object/mask/weight", tf.float32)
            found[Keys.groundtruth_instance_mask_weights] = _either(weights, ones)
        if count := self._num_keypoints:
            points = tf.stack([read(f"object/keypoint/{axis}", tf.float32) for axis in "yx"], 1)
            flags = read("object/keypoint/visibility", tf.int64) > 0
            is_visible = _either(flags, tf.ones_like(points[:, 0], tf.bool))
            points = tf.where(is_visible[:, tf.newaxis], points, math.nan)
            found[Keys.groundtruth_keypoints] = tf.reshape(points, [-1, count, 2])
            found[Keys.groundtruth_keypoint_visibilities] = tf.reshape(is_visible, [-1, count])
        return found

    def _image(self, encoded: tf.Tensor) -> tf.Tensor:
        image = tf.cond(
            tf.io.is_jpeg(encoded),
            lambda: tf.io.decode_jpeg(encoded, 3, dct_method=self._dct_method),
            lambda: tf.io.decode_image(encoded, 3, expand_animations=False),
        )
        return tf.ensure_shape(image, [None, None, 3])

    def _ids_of(self, texts: tf.Tensor) -> tf.Tensor:
        assert self._ids is not None
        names, ids = self._ids
        return tf.reduce_max(
            tf.where(tf.equal(texts[:, tf.newaxis], names), tf.cast(ids, tf.int64), -1), 1
        )


def _either(values: tf.Tensor, default: tf.Tensor) -> tf.Tensor:
    return tf.cond(tf.size(values) > 0, lambda: values, lambda: default)

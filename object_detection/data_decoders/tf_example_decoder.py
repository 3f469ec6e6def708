"""Decodes `tf.train.Example` records with TensorFlow ops.

Unlike the trainer's input pipeline, this decoder neither validates nor repairs the records.
"""

import os

import tensorflow as tf

from object_detection._src.base.errors import UserError
from object_detection._src.compat.inputs import features
from object_detection._src.compat.inputs.features import Record, Tensors
from object_detection._src.compat.inputs.hierarchy import expand_labels
from object_detection._src.config.label_map import LabelMap, read_label_map
from object_detection._src.structures.standard_fields import InputDataFields as Keys
from object_detection.protos import input_reader_pb2

# These tables map each output key to the name of its feature, without the prefix "image/".
_STRING_FEATURES = {Keys.source_id: "source_id", Keys.key: "key/sha256", Keys.filename: "filename"}
_LIST_FEATURES = {
    Keys.groundtruth_area: ("object/area", tf.float32),
    Keys.groundtruth_difficult: ("object/difficult", tf.int64),
    Keys.groundtruth_image_confidences: ("class/confidence", tf.float32),
    Keys.groundtruth_verified_neg_classes: ("neg_category_ids", tf.int64),
    Keys.groundtruth_not_exhaustive_classes: ("not_exhaustive_category_ids", tf.int64),
}
_FLAG_FEATURES = {
    Keys.groundtruth_is_crowd: "object/is_crowd",
    Keys.groundtruth_group_of: "object/group_of",
}
_CLASS_FEATURES = {
    Keys.groundtruth_classes: "object/class",
    Keys.groundtruth_image_classes: "class",
}


class TfExampleDecoder:
    """Decodes a serialized `tf.train.Example` to a dict of tensors keyed by `InputDataFields`.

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
        load_multiclass_scores: bool = False,
        load_context_features: bool = False,
        expand_hierarchy_labels: bool = False,
        load_dense_pose: bool = False,
        load_track_id: bool = False,
        load_keypoint_depth_features: bool = False,
        use_keypoint_label_map: bool = False,
    ) -> None:
        """Creates a decoder. The image, boxes and classes are always decoded; the rest is opt-in.

        Args:
            load_instance_masks: Adds the instance masks and their weights.
            instance_mask_type: How masks are stored: `NUMERICAL_MASKS` or `PNG_MASKS`.
            label_map_proto_file: A label map. Class ids are then looked up from a record's class
                texts if it has any, and an unknown text gives -1.
            use_display_name: Has no effect, because both `name` and `display_name` are matched.
            dct_method: The JPEG decoder's method: "", "INTEGER_FAST" or "INTEGER_ACCURATE".
            num_keypoints: The number of keypoints of each object, or 0 to leave keypoints out.
            num_additional_channels: The number of channels that are stored beside the RGB image.
            load_multiclass_scores: Adds every object's scores for all classes, as one vector.
            load_context_features: Adds Context R-CNN's feature vectors.
            expand_hierarchy_labels: Adds the labels that the label map's `ancestor_ids` and
                `descendant_ids` imply.
            load_dense_pose: Adds the DensePose points.
            load_track_id: Adds each object's track id.
            load_keypoint_depth_features: Adds the keypoints' depths and the depths' weights.
            use_keypoint_label_map: Looks up each keypoint's name in the label map, and uses the id
                there as the keypoint's index.
        """
        if (expand_hierarchy_labels or use_keypoint_label_map) and not label_map_proto_file:
            raise UserError(
                "expand_hierarchy_labels and use_keypoint_label_map need a label map. Pass "
                "label_map_proto_file, or set the input reader's label_map_path."
            )
        self._label_map: LabelMap | None = None
        self._class_ids: dict[str, int] = {}
        self._keypoint_ids: dict[str, int] | None = None
        if label_map_proto_file:
            self._label_map = read_label_map(os.fspath(label_map_proto_file))
            self._class_ids = self._label_map.ids_by_text()
            if use_keypoint_label_map and num_keypoints:
                self._keypoint_ids = _keypoint_ids(self._label_map, num_keypoints)
        self._loads_masks = load_instance_masks
        self._has_png_masks = instance_mask_type == input_reader_pb2.PNG_MASKS
        self._dct_method = dct_method
        self._num_keypoints = num_keypoints
        self._num_additional_channels = num_additional_channels
        self._loads_multiclass_scores = load_multiclass_scores
        self._loads_context_features = load_context_features
        self._expands_labels = expand_hierarchy_labels
        self._loads_dense_pose = load_dense_pose
        self._loads_track_ids = load_track_id
        self._loads_keypoint_depths = load_keypoint_depth_features

    @tf.autograph.experimental.do_not_convert
    def decode(self, tf_example_string_tensor: tf.Tensor) -> Tensors:
        """Decodes one serialized record to a dict of tensors keyed by `InputDataFields`.

        The image is uint8 [H, W, 3], and the boxes are [N, 4] in normalized ymin, xmin, ymax, xmax.
        If requested, masks are float32 [N, H, W] at their stored size, and keypoints are [N, K, 2]
        in normalized y and x, with NaN where the visibility is 0. A list feature that is missing
        from the record gives an empty tensor, except that missing weights default to 1.
        """
        record = Record(tf_example_string_tensor)
        tensors = self._basic_tensors(record)
        tensors |= self._optional_tensors(record, tensors)
        if self._label_map and self._expands_labels:
            return expand_labels(tensors, self._label_map.message)
        return tensors

    def _basic_tensors(self, record: Record) -> Tensors:
        """Returns the tensors that are always decoded, such as the image, boxes and classes."""
        tensors = {
            key: record.scalar(name, tf.string, "") for key, name in _STRING_FEATURES.items()
        }
        tensors |= {key: record.vector(*feature) for key, feature in _LIST_FEATURES.items()}
        for key, name in _FLAG_FEATURES.items():
            tensors[key] = tf.cast(record.vector(name, tf.int64), tf.bool)
        for key, name in _CLASS_FEATURES.items():
            tensors[key] = features.class_ids(record, name, self._class_ids)
        image = features.decode_image(record.scalar("encoded", tf.string, ""), 3, self._dct_method)
        boxes = record.boxes()
        weights = record.vector("object/weight", tf.float32)
        return tensors | {
            Keys.image: image,
            Keys.original_image_spatial_shape: tf.shape(image)[:2],
            Keys.groundtruth_boxes: boxes,
            Keys.groundtruth_weights: features.default_if_empty(weights, tf.ones_like(boxes[:, 0])),
        }

    def _optional_tensors(self, record: Record, basic: Tensors) -> Tensors:
        """Decodes the optional features that the constructor enabled, such as masks.

        `basic` is the result of `_basic_tensors` for the same record.
        """
        num_objects = tf.size(basic[Keys.groundtruth_weights], tf.int64)
        tensors: Tensors = {}
        if self._loads_masks:
            image_size = basic[Keys.original_image_spatial_shape]
            tensors |= features.masks(record, image_size, is_png=self._has_png_masks)
        if self._num_keypoints:
            tensors |= features.keypoints(
                record,
                num_objects,
                self._num_keypoints,
                self._keypoint_ids,
                with_depths=self._loads_keypoint_depths,
            )
        if self._num_additional_channels:
            tensors[Keys.image_additional_channels] = features.additional_channels(
                record, self._num_additional_channels, self._dct_method
            )
        if self._loads_multiclass_scores:
            scores = record.vector("object/class/multiclass_scores", tf.float32)
            tensors[Keys.multiclass_scores] = scores
        if self._loads_track_ids:
            track_ids = record.vector("object/track/label", tf.int64)
            tensors[Keys.groundtruth_track_ids] = tf.cast(track_ids, tf.int32)
        if self._loads_context_features:
            tensors |= features.context_features(record)
        if self._loads_dense_pose:
            tensors |= features.dense_pose(record, num_objects)
        return tensors


def _keypoint_ids(label_map: LabelMap, num_keypoints: int) -> dict[str, int]:
    """Returns the id of every keypoint in a label map, by the keypoint's name."""
    ids: dict[str, int] = {}
    for item in label_map.message.item:
        for point in item.keypoints:
            if ids.setdefault(point.label, point.id) != point.id:
                raise UserError(
                    f"In the label map {label_map.path}, the keypoint {point.label!r} has both "
                    f"the ids {ids[point.label]} and {point.id}. Records name keypoints by label, "
                    "so give each keypoint its own label."
                )
    for name, id_ in ids.items():
        if not 0 <= id_ < num_keypoints:
            raise UserError(
                f"In the label map {label_map.path}, the keypoint {name!r} has id {id_}, but "
                f"num_keypoints is {num_keypoints}. Number the keypoints from 0, or raise "
                "num_keypoints."
            )
    return ids

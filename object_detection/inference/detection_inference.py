"""Runs a frozen detection graph on TFRecords, inside a `tf.compat.v1.Session`."""

import os
from collections.abc import Sequence

import tensorflow as tf

from object_detection._src.base import files
from object_detection._src.structures.standard_fields import DetectionResultFields as Keys
from object_detection._src.structures.standard_fields import TfExampleFields as Stored


def build_input(tfrecord_paths: Sequence[str]) -> tuple[tf.Tensor, tf.Tensor]:
    """Builds the graph ops that read the records of `tfrecord_paths`, one per session run.

    Returns:
        The serialized record, and its decoded image as uint8 [1, H, W, 3]. After the last record,
        running these tensors raises `tf.errors.OutOfRangeError`.
    """
    records = tf.data.TFRecordDataset(list(map(os.fspath, tfrecord_paths)))
    record = tf.compat.v1.data.make_one_shot_iterator(records).get_next()
    features = {Stored.image_encoded: tf.io.FixedLenFeature([], tf.string)}
    encoded = tf.io.parse_single_example(record, features)[Stored.image_encoded]
    image = tf.io.decode_image(encoded, channels=3, expand_animations=False)
    return record, tf.ensure_shape(image, [None, None, 3])[tf.newaxis]


def build_inference_graph(
    image_tensor: tf.Tensor, inference_graph_path: str
) -> tuple[tf.Tensor, tf.Tensor, tf.Tensor]:
    """Imports a frozen graph into the default graph, with `image_tensor` [1, H, W, 3] as input.

    Returns:
        The boxes [N, 4] in normalized ymin, xmin, ymax, xmax, the scores [N], and the int64
        classes [N].
    """
    keys = Keys.num_detections, Keys.detection_boxes, Keys.detection_scores, Keys.detection_classes
    count, boxes, scores, classes = tf.graph_util.import_graph_def(
        tf.compat.v1.GraphDef.FromString(files.read(os.fspath(inference_graph_path))),
        input_map={"image_tensor": image_tensor},
        return_elements=[f"{key}:0" for key in keys],
        name="",
    )
    count = tf.cast(count[0], tf.int32)
    return boxes[0, :count], scores[0, :count], tf.cast(classes[0, :count], tf.int64)


def infer_detections_and_add_to_example(
    serialized_example_tensor: tf.Tensor,
    detected_boxes_tensor: tf.Tensor,
    detected_scores_tensor: tf.Tensor,
    detected_labels_tensor: tf.Tensor,
    discard_image_pixels: bool,
) -> tf.train.Example:
    """Runs the default session on the next record, and returns the record with its detections.

    The tensors are the results of `build_input` and `build_inference_graph`. The detections are
    stored under `image/detection/`. `discard_image_pixels` removes the encoded image.
    """
    record, boxes, scores, classes = tf.compat.v1.get_default_session().run(
        [
            serialized_example_tensor,
            detected_boxes_tensor,
            detected_scores_tensor,
            detected_labels_tensor,
        ]
    )
    example = tf.train.Example.FromString(record)
    features = example.features.feature
    for edge, values in zip(("ymin", "xmin", "ymax", "xmax"), boxes.T, strict=True):
        features[f"image/detection/bbox/{edge}"].float_list.value[:] = values
    features[Stored.detection_score].float_list.value[:] = scores
    features[Stored.detection_class_label].int64_list.value[:] = classes
    if discard_image_pixels:
        del features[Stored.image_encoded]
    return example

"""Expands an image's labels along the class hierarchy of a label map, as Open Images requires."""

import tensorflow as tf

from object_detection._src.compat.inputs.features import Tensors
from object_detection._src.structures.standard_fields import InputDataFields as Keys
from object_detection.protos.string_int_label_map_pb2 import StringIntLabelMap

# The fields that have one row for each object, unless they are empty.
_PER_OBJECT = (
    Keys.groundtruth_boxes,
    Keys.groundtruth_weights,
    Keys.groundtruth_area,
    Keys.groundtruth_is_crowd,
    Keys.groundtruth_difficult,
    Keys.groundtruth_group_of,
    Keys.groundtruth_instance_masks,
    Keys.groundtruth_instance_mask_weights,
    Keys.groundtruth_keypoints,
    Keys.groundtruth_keypoint_visibilities,
    Keys.groundtruth_keypoint_depths,
    Keys.groundtruth_keypoint_depth_weights,
    Keys.groundtruth_track_ids,
    Keys.groundtruth_dp_num_points,
    Keys.groundtruth_dp_part_ids,
    Keys.groundtruth_dp_surface_coords,
)


def expand_labels(tensors: Tensors, label_map: StringIntLabelMap) -> Tensors:
    """Returns a record's decoded tensors, with the labels that the class hierarchy implies.

    Each object is repeated for every ancestor of its class. An image-level label that is present
    (confidence 1) adds its ancestors. One that is absent (confidence 0) adds its descendants.
    """
    expanded = dict(tensors)
    classes = tensors[Keys.groundtruth_classes]
    rows, expanded[Keys.groundtruth_classes] = _relatives(classes, label_map, "ancestor_ids")
    for key in _PER_OBJECT:
        if key in tensors:
            expanded[key] = _repeat_rows(tensors[key], rows)

    image_classes = tensors[Keys.groundtruth_image_classes]
    confidences = tensors[Keys.groundtruth_image_confidences]

    def implied(confidence: float, relation: str) -> tf.Tensor:
        """Returns the class ids that are implied by the image-level labels with `confidence`.

        These are the labels' own ids, plus their ancestors or descendants in the hierarchy.
        `relation` selects which: "ancestor_ids" or "descendant_ids". The result is sorted and has
        no repeats.
        """
        chosen = tf.gather(image_classes, tf.where(tf.equal(confidences, confidence))[:, 0])
        _, ids = _relatives(chosen, label_map, relation)
        return tf.unique(tf.sort(ids)).y

    present = implied(1.0, "ancestor_ids")
    absent = implied(0.0, "descendant_ids")
    expanded[Keys.groundtruth_image_classes] = tf.concat([present, absent], 0)
    expanded[Keys.groundtruth_image_confidences] = tf.concat(
        [tf.ones_like(present, tf.float32), tf.zeros_like(absent, tf.float32)], 0
    )
    return expanded


def _relatives(
    classes: tf.Tensor, label_map: StringIntLabelMap, relation: str
) -> tuple[tf.Tensor, tf.Tensor]:
    """Expands each of `classes` [N] to itself and its ancestors or descendants, sorted by id.

    Args:
        classes: int64 class ids. An id that the label map lacks has no relatives.
        label_map: The label map with the hierarchy.
        relation: "ancestor_ids" or "descendant_ids": the label map field that lists the relatives.

    Returns:
        (rows, ids), both int64 [M]. `ids` is the expanded list, and `rows[i]` is the index in
        `classes` that `ids[i]` came from.
    """
    pairs = {
        (item.id, id_) for item in label_map.item for id_ in (item.id, *getattr(item, relation))
    }
    owners, relatives = tf.unstack(tf.constant(sorted(pairs), tf.int64), axis=1)
    is_match = tf.equal(classes[:, tf.newaxis], owners)
    is_unknown = ~tf.reduce_any(is_match, 1)
    # An unknown class matches the first pair, only so that the class keeps one row.
    is_first_pair = tf.equal(tf.range(len(pairs)), 0)
    matches = tf.where(is_match | (is_unknown[:, tf.newaxis] & is_first_pair))
    rows = matches[:, 0]
    ids = tf.gather(relatives, matches[:, 1])
    return rows, tf.where(tf.gather(is_unknown, rows), tf.gather(classes, rows), ids)


def _repeat_rows(values: tf.Tensor, rows: tf.Tensor) -> tf.Tensor:
    """Returns `values[rows]`, or `values` itself if it is empty because the record lacks it."""
    return tf.cond(tf.shape(values)[0] > 0, lambda: tf.gather(values, rows), lambda: values)

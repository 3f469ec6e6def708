"""Decodes the features of a `tf.train.Example` to upstream's tensors, with TensorFlow ops only."""

import math
import unicodedata
from collections.abc import Mapping

import tensorflow as tf

from object_detection._src.structures.standard_fields import InputDataFields as Keys

Tensors = dict[str, tf.Tensor]

_EDGES = ("ymin", "xmin", "ymax", "xmax")


class Record:
    """Parses the features of one serialized `tf.train.Example`.

    The methods take a feature's name without the "image/" prefix, such as "height".
    """

    def __init__(self, serialized: tf.Tensor) -> None:
        self._serialized = tf.reshape(serialized, [])

    def scalar(self, name: str, dtype: tf.DType, default: str | int) -> tf.Tensor:
        """Returns a feature that holds one value, or `default` if the record lacks the feature."""
        return self._parse(name, tf.io.FixedLenFeature([], dtype, default))

    def vector(self, name: str, dtype: tf.DType) -> tf.Tensor:
        """Returns a variable-length feature as a 1-D tensor, empty if the feature is absent.

        As in upstream, the tensor has a static length if the serialized record is a graph constant.
        """
        return tf.sparse.to_dense(self._parse(name, tf.io.VarLenFeature(dtype)))

    def boxes(self) -> tf.Tensor:
        """Returns the boxes [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image."""
        feature = tf.io.VarLenFeature(tf.float32)
        return tf.stack([self._parse(f"object/bbox/{edge}", feature).values for edge in _EDGES], 1)

    def _parse(self, name: str, feature: tf.io.FixedLenFeature | tf.io.VarLenFeature) -> tf.Tensor:
        key = f"image/{name}"
        return tf.io.parse_single_example(self._serialized, {key: feature})[key]


def default_if_empty(values: tf.Tensor, default: tf.Tensor) -> tf.Tensor:
    return tf.cond(tf.size(values) > 0, lambda: values, lambda: default)


def decode_image(encoded: tf.Tensor, channels: int, dct_method: str = "") -> tf.Tensor:
    """Decodes a JPEG, PNG, BMP or GIF to uint8 [H, W, channels]."""
    image = tf.cond(
        tf.io.is_jpeg(encoded),
        lambda: tf.io.decode_jpeg(encoded, channels, dct_method=dct_method),
        lambda: tf.io.decode_image(encoded, channels, expand_animations=False),
    )
    return tf.ensure_shape(image, [None, None, channels])


def additional_channels(record: Record, count: int, dct_method: str) -> tf.Tensor:
    """Returns uint8 [H, W, count]: the channels beyond RGB, each stored as a grayscale image."""
    encoded = tf.ensure_shape(record.vector("additional_channels/encoded", tf.string), [count])
    return tf.concat([decode_image(channel, 1, dct_method) for channel in tf.unstack(encoded)], 2)


def look_up(texts: tf.Tensor, ids_by_text: Mapping[str, int]) -> tf.Tensor:
    """Maps strings [N] to their int64 ids in `ids_by_text`. An unknown string gives -1."""
    # A graph cannot normalize Unicode, so a text is matched in both of the usual forms.
    spellings = {
        unicodedata.normalize(form, text): id_
        for text, id_ in ids_by_text.items()
        for form in ("NFC", "NFD")
    }
    is_match = tf.equal(texts[:, tf.newaxis], tf.constant(list(spellings), tf.string))
    ids = tf.constant(list(spellings.values()), tf.int64)
    return tf.maximum(tf.reduce_max(tf.where(is_match, ids, -1), 1), -1)


def class_ids(record: Record, name: str, ids_by_text: Mapping[str, int]) -> tf.Tensor:
    """Returns a record's int64 class ids, from its class names if possible.

    The names in the feature `<name>/text` are looked up in `ids_by_text`. If there are no names, or
    `ids_by_text` is empty, the ids in `<name>/label` are returned.
    """
    labels = record.vector(f"{name}/label", tf.int64)
    if not ids_by_text:
        return labels
    texts = record.vector(f"{name}/text", tf.string)
    has_texts = tf.reduce_any(tf.strings.length(texts) > 0)
    return tf.cond(has_texts, lambda: look_up(texts, ids_by_text), lambda: labels)


def masks(record: Record, image_size: tf.Tensor, *, is_png: bool) -> Tensors:
    """Returns the instance masks, float32 [N, H, W] of 0 and 1, and their weights [N].

    A PNG mask keeps its own size. Masks that are stored as floats are reshaped to the record's
    `image/height` and `image/width`, or to `image_size` if those features are absent.
    """
    size = _declared_size(record, default=image_size)
    if is_png:
        pixels = _decode_png_masks(record.vector("object/mask", tf.string), size)
    else:
        pixels = tf.reshape(record.vector("object/mask", tf.float32), [-1, size[0], size[1]])
    weights = record.vector("object/mask/weight", tf.float32)
    return {
        Keys.groundtruth_instance_masks: tf.cast(pixels > 0, tf.float32),
        Keys.groundtruth_instance_mask_weights: default_if_empty(
            weights, tf.ones(tf.shape(pixels)[:1])
        ),
    }


def _declared_size(record: Record, default: tf.Tensor) -> tf.Tensor:
    """Returns int32 [2]: the record's `image/height` and `image/width`, or else `default`."""
    sides = [record.scalar(side, tf.int64, 0) for side in ("height", "width")]
    declared = tf.cast(sides, tf.int32)
    if not tf.executing_eagerly():
        # Shape inference parses a record that is a constant, but cannot decode the record's image.
        # A size without `default` in it therefore gives static shapes, as upstream's are.
        static_size = tf.broadcast_to(False, declared).shape.as_list()
        if all(static_size):
            return tf.constant(static_size)
    return tf.where(declared > 0, declared, default)


def _decode_png_masks(pngs: tf.Tensor, empty_size: tf.Tensor) -> tf.Tensor:
    """Decodes N equally sized PNGs to uint8 [N, H, W]. If N is 0, H and W are `empty_size`."""

    def decode_all() -> tf.Tensor:
        spec = tf.TensorSpec([None, None], tf.uint8)
        return tf.map_fn(lambda png: decode_image(png, 1)[..., 0], pngs, fn_output_signature=spec)

    def no_masks() -> tf.Tensor:
        return tf.zeros([0, empty_size[0], empty_size[1]], tf.uint8)

    return tf.cond(tf.size(pngs) > 0, decode_all, no_masks)


def keypoints(
    record: Record,
    num_objects: tf.Tensor,
    count: int,
    ids_by_name: Mapping[str, int] | None,
    *,
    with_depths: bool,
) -> Tensors:
    """Returns the keypoints [N, K, 2] as normalized y and x, and their visibilities [N, K].

    A keypoint that is not visible is NaN.

    Args:
        record: The record to decode.
        num_objects: N, as an int64 scalar.
        count: K, the number of keypoints of each object in the result.
        ids_by_name: Maps a keypoint's name in the record to its index in the result. If None, the
            record holds K keypoints for each object, in order.
        with_depths: Whether to add the keypoints' depths and the depths' weights, both [N, K].
    """
    ys = record.vector("object/keypoint/y", tf.float32)
    xs = record.vector("object/keypoint/x", tf.float32)
    flags = record.vector("object/keypoint/visibility", tf.int64)
    flat = {
        Keys.groundtruth_keypoints: tf.stack([ys, xs], 1),
        Keys.groundtruth_keypoint_visibilities: _like(ys, flags, default=1) > 0,
    }
    if with_depths:
        depths = record.vector("object/keypoint/z", tf.float32)
        weights = record.vector("object/keypoint/z/weights", tf.float32)
        flat[Keys.groundtruth_keypoint_depths] = _like(ys, depths, default=0)
        flat[Keys.groundtruth_keypoint_depth_weights] = _like(ys, weights, default=0)
    if ids_by_name is None:
        tensors = {key: tf.reshape(x, [-1, count, *x.shape[1:]]) for key, x in flat.items()}
    else:
        names = record.vector("object/keypoint/text", tf.string)
        tensors = _placed_by_id(flat, look_up(names, ids_by_name), num_objects, count)
    is_visible = tensors[Keys.groundtruth_keypoint_visibilities][..., tf.newaxis]
    points = tensors[Keys.groundtruth_keypoints]
    return tensors | {Keys.groundtruth_keypoints: tf.where(is_visible, points, math.nan)}


def _like(vector: tf.Tensor, values: tf.Tensor, *, default: int) -> tf.Tensor:
    """Returns `values` reshaped to the shape of `vector`, or a default if `values` is empty.

    The default is a tensor with the shape of `vector`, filled with `default`.
    """
    shape = tf.shape(vector)
    defaults = tf.fill(shape, tf.constant(default, values.dtype))
    return tf.reshape(default_if_empty(values, defaults), shape)


def _placed_by_id(flat: Tensors, ids: tf.Tensor, num_objects: tf.Tensor, count: int) -> Tensors:
    """Reshapes a record's flat keypoint tensors, putting each keypoint at the index of its id.

    The record holds M keypoints for each of its N objects. Each tensor in `flat` is [N * M, ...],
    and becomes [N, count, ...]. `ids` [N * M] gives each keypoint's index on the second axis.
    Keypoints with the id -1 are dropped, and unused indices are filled with zeros.
    """
    num_stored = tf.size(ids, tf.int64)
    objects = tf.range(num_stored) * num_objects // tf.maximum(num_stored, 1)
    is_known = ids >= 0
    places = tf.boolean_mask(tf.stack([objects, ids], 1), is_known)
    placed = {}
    for key, values in flat.items():
        zeros = tf.zeros([num_objects, count, *values.shape[1:]], values.dtype)
        placed[key] = tf.tensor_scatter_nd_update(zeros, places, tf.boolean_mask(values, is_known))
    return placed


def context_features(record: Record) -> Tensors:
    """Returns a record's M context features for Context R-CNN, [M, D], and the scalar D."""
    length = record.scalar("context_feature_length", tf.int64, 0)
    values = record.vector("context_features", tf.float32)
    return {
        Keys.context_features: tf.reshape(values, [-1, length]),
        Keys.context_feature_length: length,
    }


def dense_pose(record: Record, num_objects: tf.Tensor) -> Tensors:
    """Returns each object's DensePose points, zero-padded to the largest point count, P.

    The results are the numbers of points [N], the body part ids [N, P], and the surface
    coordinates [N, P, 4] as y, x, v, u.
    """
    counts = record.vector("object/densepose/num", tf.int64)
    counts = default_if_empty(counts, tf.zeros([num_objects], tf.int64))
    part_ids = tf.cast(record.vector("object/densepose/part_index", tf.int64), tf.int32)
    coordinates = [record.vector(f"object/densepose/{axis}", tf.float32) for axis in "yxvu"]

    def by_object(values: tf.Tensor) -> tf.Tensor:
        return tf.RaggedTensor.from_row_lengths(values, counts).to_tensor()

    return {
        Keys.groundtruth_dp_num_points: tf.cast(counts, tf.int32),
        Keys.groundtruth_dp_part_ids: by_object(part_ids),
        Keys.groundtruth_dp_surface_coords: by_object(tf.stack(coordinates, 1)),
    }

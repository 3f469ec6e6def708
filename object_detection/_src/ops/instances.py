"""Holds the ground-truth objects of an image or a batch as tensors.

`structures/instances.py` is the counterpart for NumPy arrays.
"""

import math
from collections.abc import Callable, Collection, Sequence
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops.ignored_regions import IgnoredRegions
from object_detection._src.structures.transform import BOX_CORNERS, Transform

NO_CLASS = 0  # The class id of a row that is no object: padding, or an ignored crowd.


class TensorInstances(NamedTuple):
    """The ground-truth objects of an image or a batch.

    `ignored` holds the regions, such as crowd boxes, in which the loss ignores some classes. Every
    other field has one row for each object, or is None.

    The comments on the fields give the shapes for one image. In a batch, the shape of each
    per-object field starts with [B, N], and images with fewer objects are padded with zeros. Code
    that handles a batch refers to this class by its alias `Labels`.
    """

    boxes: tf.Tensor  # float32 [N, 4]: ymin, xmin, ymax, xmax, as fractions of the image.
    classes: tf.Tensor  # int32 [N], from 1. In a batch, one-hot float32 [B, N, C].
    weights: tf.Tensor  # float32 [N]: each object's weight in the loss.
    present: tf.Tensor = None  # Only in a batch: bool [B, N], false for a row of `NO_CLASS`.
    masks: tf.Tensor | None = None  # uint8 [N, H, W] of 0 and 1, at the image's size.
    keypoints: tf.Tensor | None = None  # float32 [N, K, 2]: y, x as fractions. NaN if not in view.
    ignored: IgnoredRegions | None = None  # Regions where false positives are not penalized.

    @staticmethod
    def spec(
        annotations: Collection[str] = (), image_size: Sequence[int | None] = (None, None)
    ) -> "TensorInstances":
        """Returns the `tf.TensorSpec`s of one image's objects.

        Args:
            annotations: The names of the optional fields to include: "masks", "keypoints", both or
                neither.
            image_size: The masks' height and width, with None for a side that varies.
        """
        optional = {
            "masks": tf.TensorSpec([None, *image_size], tf.uint8),
            "keypoints": tf.TensorSpec([None, None, 2], tf.float32),
        }
        return TensorInstances(
            boxes=tf.TensorSpec([None, 4], tf.float32),
            classes=tf.TensorSpec([None], tf.int32),
            weights=tf.TensorSpec([None], tf.float32),
            **{name: optional[name] for name in annotations},
        )

    @property
    def has_only_boxes(self) -> bool:
        """Whether the objects have neither masks nor keypoints."""
        return self.masks is None and self.keypoints is None

    def as_dict(self) -> dict[str, tf.Tensor]:
        """Returns the per-object fields that are not None, by name."""
        fields = self._replace(ignored=None)._asdict()
        return {name: values for name, values in fields.items() if values is not None}

    def map(self, function: Callable[[tf.Tensor], tf.Tensor]) -> "TensorInstances":
        """Returns a copy with `function` applied to every tensor, including those in `ignored`."""
        return tf.nest.map_structure(lambda x: None if x is None else function(x), self)

    def _map_objects(self, function: Callable[[tf.Tensor], tf.Tensor]) -> "TensorInstances":
        """Returns a copy with `function` applied to every tensor, except those in `ignored`."""
        return self._replace(**{name: function(values) for name, values in self.as_dict().items()})

    def select(self, wanted: tf.Tensor) -> "TensorInstances":
        """Returns the objects of one image for which `wanted`, a bool [N], is true."""
        rows = tf.where(wanted)[:, 0]
        return self._map_objects(lambda values: tf.gather(values, rows))

    @staticmethod
    def concatenate(parts: Sequence["TensorInstances"]) -> "TensorInstances":
        """Concatenates the objects of several unbatched `TensorInstances`.

        An optional field, such as `masks`, must be set in all of `parts` or in none.
        """

        def concatenate_field(*values: tf.Tensor | None) -> tf.Tensor | None:
            if values[0] is None:
                return None
            return tf.concat(values, 0)

        return tf.nest.map_structure(concatenate_field, *parts)

    def padded(self, extra_rows: int | tf.Tensor) -> "TensorInstances":
        """Returns a batch's ground truth with `extra_rows` all-zero objects added to each image."""
        return self._map_objects(lambda values: pad_rows(values, extra_rows))

    def ignored_at(self, points: tf.Tensor) -> tf.Tensor | None:
        """Returns bool [B, A, C]: whether the loss ignores each class at each of A points.

        A class is ignored inside the regions of `self.ignored`, such as crowd boxes. `points` are
        (y, x), as [A, 2] or [B, A, 2]. The result is None if `self.ignored` is None.
        """
        if self.ignored is None:
            return None
        return self.ignored.classes_at(points)

    def transformed(self, transform: Transform) -> "TensorInstances":
        """Applies an image's geometric transform to its boxes, masks, keypoints and `ignored`.

        The objects' boxes are neither clipped nor dropped. Keypoints that end up outside the
        visible part of the image (`transform.window`) become NaN.
        """
        moved = {}
        if transform.points is not None:
            corners = transform.points(tf.gather(self.boxes, BOX_CORNERS, axis=-1))
            moved["boxes"] = tf.concat([tf.reduce_min(corners, -2), tf.reduce_max(corners, -2)], -1)
            if self.keypoints is not None:
                points = transform.points(self.keypoints)
                inside = (points >= transform.window[:2]) & (points <= transform.window[2:])
                is_in_view = tf.reduce_all(inside, axis=-1, keepdims=True)
                moved["keypoints"] = tf.where(is_in_view, points, math.nan)
        if transform.pixels is not None and self.masks is not None:
            moved["masks"] = tf.squeeze(transform.pixels(tf.expand_dims(self.masks, -1)), -1)
        if self.ignored is not None:
            moved["ignored"] = self.ignored.transformed(transform)
        return self._replace(**moved)


def pad_rows(values: tf.Tensor, extra_rows: int | tf.Tensor) -> tf.Tensor:
    """Appends rows of zeros to the second axis of [B, N, ...]."""
    unpadded_axes = [[0, 0]] * (values.shape.rank - 2)
    result = tf.pad(values, [[0, 0], [0, extra_rows], *unpadded_axes])
    result.set_shape([values.shape[0], None, *values.shape[2:]])
    return result

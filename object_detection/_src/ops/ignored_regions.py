"""Describes the parts of an image in which the loss ignores some classes.

In such a region, a prediction of an ignored class counts as neither object nor background. A crowd
box is a region for every class. An image that was labelled for only some classes is a region for
the other classes. A region moves with the pixels, so each quarter of a mosaic keeps its own ignored
classes.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.datasets.transform import BOX_CORNERS, Transform
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.graphs import is_compiling


class IgnoredRegions(NamedTuple):
    """An image's R ignored regions: their boxes, and the classes that may be unlabelled in each.

    The fields' shapes are given for one image. In a batch, both fields start with [B, R], and
    images with fewer regions are padded with rows that ignore no class.
    """

    boxes: tf.Tensor  # float32 [R, 4]: ymin, xmin, ymax, xmax, in the unit of the objects' boxes.
    classes: tf.Tensor  # bool [R, C]. Column 0 is the class with the id 1.

    @staticmethod
    def spec(num_classes: int) -> "IgnoredRegions":
        """Returns the `tf.TensorSpec`s of one image's regions."""
        return IgnoredRegions(
            boxes=tf.TensorSpec([None, 4], tf.float32),
            classes=tf.TensorSpec([None, num_classes], tf.bool),
        )

    def transformed(self, transform: Transform) -> "IgnoredRegions":
        """Applies an image's geometric transform to its regions, and clips them to the new image.

        A region is kept while any part of it is in view. A region that is wholly out of view keeps
        its row, but no longer ignores any class.
        """
        if transform.points is None:
            return self
        corners = transform.points(tf.gather(self.boxes, BOX_CORNERS, axis=-1))
        boxes = tf.concat([tf.reduce_min(corners, -2), tf.reduce_max(corners, -2)], -1)
        boxes = tf.clip_by_value(boxes, 0.0, 1.0)
        is_in_view = box_ops.area(boxes) > 0
        return IgnoredRegions(boxes, self.classes & is_in_view[..., tf.newaxis])

    def enlarged_to(self, min_sizes: tf.Tensor) -> "IgnoredRegions":
        """Grows the regions about their centres to at least `min_sizes`, a height and a width."""
        _, sizes = box_ops.to_centers(self.boxes)
        margins = tf.nn.relu(min_sizes - sizes) / 2
        return self._replace(boxes=self.boxes + tf.concat([-margins, margins], axis=-1))

    def classes_at(self, points: tf.Tensor) -> tf.Tensor:
        """Returns bool [B, A, C]: the classes that a batch's regions ignore at each point.

        Args:
            points: y and x, [A, 2] or [B, A, 2]. A prediction's point is its box's centre, which
                lies in the region whenever half of the box does.
        """
        y, x = tf.unstack(tf.stop_gradient(points)[..., tf.newaxis, :], axis=-1, num=2)
        top, left, bottom, right = tf.unstack(self.boxes[:, tf.newaxis], axis=-1, num=4)
        is_inside = (top <= y) & (y <= bottom) & (left <= x) & (x <= right)  # [B, A, R].
        return tf.matmul(tf.cast(is_inside, tf.float32), tf.cast(self.classes, tf.float32)) > 0


def skipping_empty(
    regions: IgnoredRegions | None, loss: Callable[[IgnoredRegions | None], tf.Tensor]
) -> tf.Tensor:
    """Returns `loss(regions)`, or the quicker `loss(None)` if no region ignores any class.

    The shortcut pays on a CPU, where masking the logits of many anchors and classes takes 5% of a
    small model's step. It is not taken under XLA, which fuses the masks into the loss, and where a
    branch would make the device wait for the host.
    """
    if regions is None or is_compiling():
        return loss(regions)
    return tf.cond(tf.reduce_any(regions.classes), lambda: loss(regions), lambda: loss(None))

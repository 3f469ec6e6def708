"""Parts of an image in which some classes are neither objects nor background.

A crowd is such a region for every class. An image that was labelled for only some classes is one
for the others. A region moves with the pixels, so each quarter of a mosaic keeps its own classes.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.datasets.transform import BOX_CORNERS, Transform
from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.graphs import is_compiling


class IgnoredRegions(NamedTuple):
    """R boxes, and the classes whose objects may lie in each without a label.

    The shapes are one image's. In a batch, both fields start with [B, R], and images with fewer
    regions are padded with rows that have no class.
    """

    boxes: tf.Tensor  # float32 [R, 4]: ymin, xmin, ymax, xmax, in the unit of the objects' boxes.
    classes: tf.Tensor  # bool [R, C]. Column 0 is the class with the id 1.

    @staticmethod
    def spec(num_classes: int) -> "IgnoredRegions":
        """Returns one image's `tf.TensorSpec`s."""
        return IgnoredRegions(
            boxes=tf.TensorSpec([None, 4], tf.float32),
            classes=tf.TensorSpec([None, num_classes], tf.bool),
        )

    def transformed(self, transform: Transform) -> "IgnoredRegions":
        """Moves the regions as their image moves, and clips them to the result.

        A region is never dropped while any of it is in view. One that is out of view loses its
        classes.
        """
        if transform.points is None:
            return self
        corners = transform.points(tf.gather(self.boxes, BOX_CORNERS, axis=-1))
        boxes = tf.concat([tf.reduce_min(corners, -2), tf.reduce_max(corners, -2)], -1)
        boxes = tf.clip_by_value(boxes, 0.0, 1.0)
        is_in_view = box_ops.area(boxes) > 0
        return IgnoredRegions(boxes, self.classes & is_in_view[..., tf.newaxis])

    def enlarged_to(self, min_sizes: tf.Tensor) -> "IgnoredRegions":
        """Grows the regions about their centres to at least a height and width [2]."""
        margins = tf.nn.relu(min_sizes - box_ops.to_centers(self.boxes)[1]) / 2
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
    """Returns `loss(regions)`, or the quicker `loss(None)` for a batch that ignores nothing.

    Masking the logits of many anchors and classes takes a twentieth of a small model's step on a
    CPU. XLA fuses the masks into the loss, and a branch would make it wait for the host.
    """
    if regions is None or is_compiling():
        return loss(regions)
    return tf.cond(tf.reduce_any(regions.classes), lambda: loss(regions), lambda: loss(None))

"""Describes the parts of an image in which the loss ignores some classes.

In such a region, a prediction of an ignored class is trained neither as an object nor as
background. A crowd box is a region that ignores every class. If the objects of only some classes
were annotated in an image, the whole image is a region that ignores the remaining classes.

Augmentation moves regions along with the image. So when mosaic augmentation combines four images
into one, each of the four parts keeps its own ignored classes.
"""

from collections.abc import Callable
from typing import NamedTuple

import tensorflow as tf

from object_detection._src.ops import boxes as box_ops
from object_detection._src.ops.graphs import is_compiling
from object_detection._src.structures.transform import BOX_CORNERS, Transform


class IgnoredRegions(NamedTuple):
    """The regions of an image, such as crowd boxes, in which the loss ignores some classes.

    Each of the R regions has a row in `boxes` and a row in `classes`. The row in `classes` is true
    for the classes to ignore, because their objects may be unlabelled in that region.

    The comments on the fields give the shapes for one image. In a batch, both shapes start with
    [B, R], and images with fewer regions are padded with rows that ignore no class.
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

        No region is removed from the tensors. A region that ends up wholly outside the image has
        all of its `classes` set to false, so that it has no effect.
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
        """Returns which classes the loss ignores at each of A points, as bool [B, A, C].

        A class is ignored at a point if the point lies in a region that ignores the class.

        Args:
            points: y and x, as [A, 2] or [B, A, 2]. To test a predicted box, pass its centre. The
                centre lies in a region whenever at least half of the box's area does.
        """
        y, x = tf.unstack(tf.stop_gradient(points)[..., tf.newaxis, :], axis=-1, num=2)
        top, left, bottom, right = tf.unstack(self.boxes[:, tf.newaxis], axis=-1, num=4)
        is_inside = (top <= y) & (y <= bottom) & (left <= x) & (x <= right)  # [B, A, R].
        return tf.matmul(tf.cast(is_inside, tf.float32), tf.cast(self.classes, tf.float32)) > 0


def skipping_empty(
    regions: IgnoredRegions | None, loss: Callable[[IgnoredRegions | None], tf.Tensor]
) -> tf.Tensor:
    """Returns `loss(regions)`, or the faster `loss(None)` if no region ignores any class.

    The shortcut saves time on a CPU, where masking the logits of many anchors and classes takes 5%
    of a small model's training step. Under XLA, `loss(regions)` is always used, because XLA fuses
    the masking into the loss, and a conditional would force a device-to-host synchronization.
    """
    if regions is None or is_compiling():
        return loss(regions)
    return tf.cond(tf.reduce_any(regions.classes), lambda: loss(regions), lambda: loss(None))

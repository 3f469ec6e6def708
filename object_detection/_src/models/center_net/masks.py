"""CenterNet's masks: a semantic segmentation, of which each detection takes its class and box."""

from dataclasses import dataclass

import tensorflow as tf

from object_detection._src.models.center_net import maps
from object_detection._src.models.center_net.loss import Objects, Sums, ignored_cells
from object_detection._src.models.center_net.maps import STRIDE, CenterNetOutputs
from object_detection._src.ops import losses
from object_detection._src.ops.regions import box_samplers
from object_detection._src.ops.structures import shape_of

HEAD = "segmentation/heatmap"


@dataclass(frozen=True)
class MaskTask:
    """The loss and the decoding of the segmentation's logits [B, h, w, C]."""

    loss_function: losses.Loss
    weight: float
    size: tuple[int, int]
    threshold: float

    def loss(self, outputs: CenterNetOutputs, objects: Objects) -> Sums:
        logits, masks = outputs.others[HEAD], objects.labels.masks
        if masks is None:
            return {}
        batch, height, width, _ = shape_of(logits)
        planes = tf.image.resize(tf.reshape(masks, [-1, *shape_of(masks)[2:], 1]), [height, width])
        planes = tf.reshape(planes, [batch, -1, height, width])
        targets = maps.highest_by_class(planes, objects.labels.classes)
        is_ignored = ignored_cells(objects.labels.ignored, outputs)
        errors = losses.class_losses(self.loss_function, logits, targets, is_ignored)
        inside = tf.cast(outputs.inside, tf.float32)
        total, count = (tf.reduce_sum(x, [1, 2, 3]) for x in (errors * inside, inside))
        return {HEAD: (self.weight * total, count)}

    def masks(self, outputs: CenterNetOutputs, classes: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        """Takes classes [B, M] and boxes [B, M, 4] in cells. Returns [B, M, *size].

        They are probabilities, shifted so that the config's threshold comes to 0.5.
        """
        logits = outputs.others[HEAD]
        (batch, height, width, count), rows = shape_of(logits), shape_of(classes)[1]
        planes = tf.reshape(tf.transpose(tf.sigmoid(logits), [0, 3, 1, 2]), [-1, height, width])
        own = tf.gather(planes, tf.reshape(classes + count * tf.range(batch)[:, tf.newaxis], [-1]))
        # Upstream puts the image's edges at the centres of the outermost cells.
        cells = tf.cast([height, width] * 2, tf.float32)
        fractions = (
            tf.reshape(boxes, [-1, 4])
            * STRIDE
            / tf.cast(tf.tile(outputs.image_size, [2]), tf.float32)
        )
        down, across = box_samplers(
            (fractions * (cells - 1) + 0.5) / cells, (height, width), self.size
        )
        crops = tf.reshape(
            tf.matmul(down @ own, across, transpose_b=True), [batch, rows, *self.size]
        )
        return tf.clip_by_value(crops + (0.5 - self.threshold), 0.0, 1.0)

"""CenterNet's instance masks, which are cropped from a semantic segmentation of the image.

A detection's mask is the segmentation of the detection's class within the detection's box.
"""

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
    """Computes CenterNet's segmentation loss, and crops instance masks from the segmentation."""

    loss_function: losses.Loss
    weight: float  # The weight of the loss.
    size: tuple[int, int]  # The height and width of a detection's mask.
    threshold: float  # The probability above which a pixel belongs to the mask.

    def loss(self, outputs: CenterNetOutputs, objects: Objects) -> Sums:
        """Returns a dict from the segmentation head's name to a pair: (loss sum, cell count).

        Both tensors are [B], with one value per image. The dict is empty if the ground truth has no
        masks.
        """
        logits = outputs.others[HEAD]
        masks = objects.labels.masks
        if masks is None:
            return {}
        batch, height, width, _ = shape_of(logits)
        flat_masks = tf.reshape(masks, [-1, *shape_of(masks)[2:], 1])
        resized = tf.image.resize(flat_masks, [height, width])
        resized = tf.reshape(resized, [batch, -1, height, width])
        targets = maps.highest_by_class(resized, objects.labels.classes)
        is_ignored = ignored_cells(objects.labels.ignored, outputs)
        cell_losses = losses.class_losses(self.loss_function, logits, targets, is_ignored)
        inside = tf.cast(outputs.inside, tf.float32)
        total = tf.reduce_sum(cell_losses * inside, [1, 2, 3])
        count = tf.reduce_sum(inside, [1, 2, 3])
        return {HEAD: (self.weight * total, count)}

    def masks(self, outputs: CenterNetOutputs, classes: tf.Tensor, boxes: tf.Tensor) -> tf.Tensor:
        """Crops each detection's mask from the segmentation of the detection's class.

        Args:
            outputs: The network's outputs.
            classes: int32 [B, M]: each detection's class index, counted from 0.
            boxes: [B, M, 4]: ymin, xmin, ymax, xmax, in cells.

        Returns:
            Mask probabilities [B, M, *size]. They are shifted by a constant, so that thresholding
            them at 0.5 equals thresholding the unshifted probabilities at the config's
            `score_threshold`.
        """
        logits = outputs.others[HEAD]
        batch, height, width, num_classes = shape_of(logits)
        num_detections = shape_of(classes)[1]
        probabilities = tf.transpose(tf.sigmoid(logits), [0, 3, 1, 2])
        class_maps = tf.reshape(probabilities, [-1, height, width])
        map_indices = classes + num_classes * tf.range(batch)[:, tf.newaxis]
        detection_maps = tf.gather(class_maps, tf.reshape(map_indices, [-1]))
        map_frame = tf.cast([height, width] * 2, tf.float32)
        pixel_boxes = tf.reshape(boxes, [-1, 4]) * STRIDE
        fractions = pixel_boxes / tf.cast(tf.tile(outputs.image_size, [2]), tf.float32)
        # Upstream puts the image's edges at the centres of the outermost cells.
        aligned_boxes = (fractions * (map_frame - 1) + 0.5) / map_frame
        row_sampler, column_sampler = box_samplers(aligned_boxes, (height, width), self.size)
        crops = tf.matmul(row_sampler @ detection_maps, column_sampler, transpose_b=True)
        crops = tf.reshape(crops, [batch, num_detections, *self.size])
        return tf.clip_by_value(crops + (0.5 - self.threshold), 0.0, 1.0)

"""SSD (Liu et al. 2016) and its descendants, RetinaNet and EfficientDet."""

import tensorflow as tf

from object_detection._src.models.parts.dense import DenseNetwork, DenseOutputs
from object_detection._src.ops.structures import Labels
from slim.mode import Mode


class Ssd(DenseNetwork):
    """A one-stage detector that is trained by matching ground-truth boxes to anchors by overlap."""

    evaluates_loss_by_image = True

    def anchor_boxes(self, outputs: DenseOutputs) -> tf.Tensor:
        return outputs.anchors

    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> DenseOutputs:
        if self.quantizer is not None:
            mode = self.quantizer.for_one_pass(mode)
        return super().predict(images, true_sizes, mode)

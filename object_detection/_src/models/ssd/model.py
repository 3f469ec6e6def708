"""SSD (Liu et al. 2016) and its descendants, RetinaNet and EfficientDet."""

import tensorflow as tf

from object_detection._src.models.dense import DenseNetwork, DenseOutputs


class Ssd(DenseNetwork):
    """A dense detector whose objects are matched to the anchors that they overlap."""

    def anchor_boxes(self, outputs: DenseOutputs) -> tf.Tensor:
        return outputs.anchors

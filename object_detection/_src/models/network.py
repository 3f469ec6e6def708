"""What every detector offers to training and evaluation."""

import abc
from typing import Generic, TypeVar

import tensorflow as tf

from object_detection._src.ops.structures import DetectionBatch, Labels, Losses
from slim.backbone import Backbone
from slim.mode import Mode

Outputs = TypeVar("Outputs")


class DetectionNetwork(tf.Module, abc.ABC, Generic[Outputs]):
    backbone: Backbone
    num_classes: int
    max_detections: int
    has_masks = False

    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        """Maps resized RGB images from 0 to 255 to what `predict` takes."""
        return self.backbone.normalize(images)

    @abc.abstractmethod
    def predict(
        self, images: tf.Tensor, true_sizes: tf.Tensor, mode: Mode, labels: Labels | None = None
    ) -> Outputs:
        """Runs the network on normalized images [B, H, W, 3].

        `true_sizes` is int32 [B, 2]: each image's height and width without its padding. In
        training, a two-stage detector needs the labels to choose its regions.
        """

    @abc.abstractmethod
    def loss(self, outputs: Outputs, labels: Labels) -> Losses:
        """Returns the losses, without regularization."""

    def anchor_boxes(self, outputs: Outputs) -> tf.Tensor | None:
        """Returns the anchors [A, 4] as fractions of the padded image, if targets depend on any."""
        return None

    @abc.abstractmethod
    def postprocess(self, outputs: Outputs) -> DetectionBatch: ...

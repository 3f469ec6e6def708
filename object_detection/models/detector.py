"""What every detector offers to training and evaluation."""

import abc
from typing import Generic, TypeVar

import tensorflow as tf

from object_detection.core.structures import DetectionBatch, Labels, Losses
from slim.backbone import Backbone
from slim.mode import Mode

Outputs = TypeVar("Outputs")


class Detector(tf.Module, abc.ABC, Generic[Outputs]):
    backbone: Backbone
    num_classes: int

    @abc.abstractmethod
    def predict(self, images: tf.Tensor, mode: Mode) -> Outputs:
        """Runs the network on [B, H, W, 3], resized and passed through `backbone.normalize`."""

    @abc.abstractmethod
    def loss(self, outputs: Outputs, labels: Labels) -> Losses:
        """Returns the losses, without regularization."""

    @abc.abstractmethod
    def postprocess(self, outputs: Outputs, true_sizes: tf.Tensor) -> DetectionBatch:
        """`true_sizes` is int32 [B, 2]: each image's height and width without its padding."""

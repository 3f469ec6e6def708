"""What every backbone offers to a detector."""

import abc

import tensorflow as tf

from slim.mode import Mode


class Backbone(tf.Module, abc.ABC):
    """A network that gives feature maps by level. Level n has a stride of 2^n pixels."""

    channels: dict[int, int]  # Of each level's feature map.

    @abc.abstractmethod
    def normalize(self, images: tf.Tensor) -> tf.Tensor:
        """Maps RGB values from 0 to 255 to the range that the network expects."""

    @abc.abstractmethod
    def __call__(self, images: tf.Tensor, mode: Mode) -> dict[int, tf.Tensor]:
        """Returns the feature maps of normalized images."""

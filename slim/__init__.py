"""Layers and backbones as `tf.Module`s. Tensors are [batch, height, width, channels]."""

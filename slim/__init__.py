"""Layers and backbones as `tf.Module`s. Tensors are float32 [batch, height, width, channels]."""

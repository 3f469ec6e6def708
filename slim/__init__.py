"""Layers and backbones as plain `tf.Module`s. Tensors are float32 [batch, height, width, channels]."""

"""Supports users' own backbones: Keras 3 models and `tf.Module`s that are registered by name."""

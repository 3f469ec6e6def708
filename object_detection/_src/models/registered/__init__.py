"""Backbones that users bring: Keras 3 models and `tf.Module`s, registered by name."""

"""The pretrained models that can be asked for by name."""

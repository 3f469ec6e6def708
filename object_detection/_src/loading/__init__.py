"""Opens a model from any stored format, or by its pretrained name, as a `Runner` for inference."""

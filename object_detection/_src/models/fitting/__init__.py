"""Adapts a model's config, such as its input size, to the training data and the time budget."""

"""Data augmentations. Each takes a `Sample`, a `Random` and its settings, and returns a sample."""

"""Evaluates a model during training, and writes the run's report."""

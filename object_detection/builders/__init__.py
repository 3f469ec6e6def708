"""Builds models, data sets and optimizers from config messages, at upstream's import paths."""

"""Runs a `RunSpec`: the training loop, its callbacks, and evaluation. It reads no config."""

"""Trains and evaluates a model, with the training loop and its callbacks.

The engine reads no config. Its input is a `RunSpec`, which holds the built model and data.
"""

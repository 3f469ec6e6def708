"""Caches the outputs of a model's frozen layers, so that each step runs only the other layers."""

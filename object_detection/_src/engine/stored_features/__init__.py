"""Caches the outputs of a model's frozen layers, so that only the trained layers run again."""

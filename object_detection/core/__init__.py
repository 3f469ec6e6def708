"""Augmentations, standard dict keys and the parser base class, at upstream's import paths."""

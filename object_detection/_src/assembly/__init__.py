"""Resolves a config into the checked model, inputs and weights that the engine runs."""

"""Checks of the config, data, weights and hardware that run before the first training step.

They report problems, and do not change the user's config or data.
"""

"""Chooses a model and its settings from the data, the user's options and the machine."""

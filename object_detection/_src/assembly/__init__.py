"""Builds and checks the model, inputs and initial weights that a config describes."""

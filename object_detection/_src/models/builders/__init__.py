"""Builds detectors, and the components that their architectures share, from config messages."""

"""Reads, repairs and overrides pipeline configs and label maps. Imports no TensorFlow."""

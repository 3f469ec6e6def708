"""Helps a `Detector` predict: its choice of classes, and its calls that read and write files."""

"""Builds detectors, and the parts that detector families share, from config messages."""

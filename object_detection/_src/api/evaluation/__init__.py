"""Implements `Detector.evaluate`: loads the data, maps its classes, and computes the metrics."""

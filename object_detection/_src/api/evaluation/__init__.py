"""Implements `Detector.evaluate`: opens the data with the model's classes, and scores the model."""

"""Reads images and videos, runs exported models and draws detections, without TensorFlow."""

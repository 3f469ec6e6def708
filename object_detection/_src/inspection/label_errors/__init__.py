"""Compares labels with a model's detections, to rank likely label errors and images to label."""

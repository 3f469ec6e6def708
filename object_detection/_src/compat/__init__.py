"""Implements the public modules that mirror the TensorFlow Object Detection API."""

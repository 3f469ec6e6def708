"""COCO and PASCAL evaluators. Imports no TensorFlow."""

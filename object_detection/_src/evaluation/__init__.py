"""Computes COCO and PASCAL VOC metrics, and analyses errors. Imports no TensorFlow."""

"""Tensor operations for detection: boxes, anchors, matching, losses and NMS."""

"""Tensor operations for detection: boxes, anchors, matching, losses, NMS and optimizers."""

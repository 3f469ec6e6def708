"""Boxes, anchors, matching, losses, NMS and update rules, on tensors."""

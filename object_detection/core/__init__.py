"""Boxes, anchors, matching, losses and NMS, with the types and errors that all layers share."""

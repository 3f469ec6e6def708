"""Helpers for configs, label maps, boxes, metrics and drawing, at upstream's import paths."""

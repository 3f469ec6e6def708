"""Decodes and encodes images and masks."""

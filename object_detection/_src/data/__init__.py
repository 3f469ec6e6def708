"""Reads annotated images in any supported format, and writes and reads TFRecord files."""

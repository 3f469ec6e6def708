"""Reads and writes PASCAL VOC XML, and its instance masks."""

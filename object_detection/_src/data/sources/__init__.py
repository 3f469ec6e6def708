"""Reads data sources (paths or in-memory images), renames and selects classes, and joins them."""

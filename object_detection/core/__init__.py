"""Upstream's `core` modules, under their own names."""

"""Upstream's helper modules, under their own names."""

"""Upstream's builders, under their own names."""

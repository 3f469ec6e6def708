"""Upstream's decoder of records, under its own name."""
